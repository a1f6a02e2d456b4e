"""Looks at one task's functions, and says which can be inlined together.

Functions are unpickled afresh for each task. What is learnt from source is therefore kept by code object, and all that
belongs to a function object (globals, cells, defaults, the helpers that its names lead to) is looked at every time.
"""

from __future__ import annotations

import ast
import builtins
import operator
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any, NamedTuple

from emberline.fusion.inline.floats import with_float_literals
from emberline.fusion.inline.proof import proven_definition
from emberline.fusion.inline.repeats import without_repeats
from emberline.fusion.inline.templates import FRAME_ACCESS, NotInlinable, Template
from emberline.fusion.steps import Function
from emberline.fusion.tracebacks import is_engine_file

_BINARY = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "matmul": "@",
    "and_": "&",
    "or_": "|",
    "xor": "^",
    "lshift": "<<",
    "rshift": ">>",
    "lt": "<",
    "le": "<=",
    "eq": "==",
    "ne": "!=",
    "ge": ">=",
    "gt": ">",
}
_EQUIVALENTS: dict[Function, str] = {
    **{getattr(operator, name): f"lambda a, b: a {symbol} b" for name, symbol in _BINARY.items()},
    **{getattr(operator, f"i{name}"): f"def f(a, b): a {_BINARY[name]}= b; return a" for name in ("add", "mul")},
    operator.ior: "def f(a, b): a |= b; return a",
    operator.neg: "lambda a: -a",
    operator.not_: "lambda a: not a",
    max: "lambda a, b: b if b > a else a",
    min: "lambda a, b: b if b < a else a",
}
_FRAME_READERS = (locals, vars, dir, eval, exec, sys._getframe)
_HELPER_LEVELS = 2
_LARGEST_BYTECODE = 4000
_LARGEST_HELPER_BYTECODE = 600
_MOST_TEMPLATES = 4096

_templates: dict[tuple[CodeType, str, int, bytes], Template | None] = {}


class Callee(NamedTuple):
    """All that the generated code assumes about a function. It is part of the key that loops are kept under."""

    template: Template
    number: int
    """The function's place in `Survey.functions`."""
    defaults: int
    helpers: tuple[tuple[str, Callee], ...]
    aliases: tuple[tuple[str, int], ...] = ()
    """Names that the template has for some of `Survey.functions`, with their places."""

    def accepts(self, arguments: int) -> bool:
        return 0 <= len(self.template.positional) - arguments <= self.defaults


class Survey:
    """A loop has one file name and one globals dict. Functions that need another are left as calls."""

    def __init__(self, functions: Sequence[Function], source_text: Callable[[str], str | None]) -> None:
        self._source_text = source_text
        self.functions: list[Any] = list(functions)
        """The pipeline's functions by slot, then the helpers that they call."""
        templates = [self._template(function, _LARGEST_BYTECODE) for function in functions]
        own = [(f, t) for f, t in zip(self.functions, templates, strict=True) if t and t.filename]
        files = [template.filename for _, template in own]
        self.filename = max(files, key=files.count, default=None)
        scopes = [f.__globals__ for f, t in own if t.filename == self.filename and t.global_names]
        self.globals: dict[str, Any] = max(scopes, key=lambda s: sum(s is other for other in scopes), default={})
        self.callees = tuple(self._callee(slot, template, _HELPER_LEVELS) for slot, template in enumerate(templates))

    def _callee(self, number: int, template: Template | None, levels: int) -> Callee | None:
        function = self.functions[number]
        if template is None or type(function) is not FunctionType:
            return Callee(template, number, 0, ()) if template else None
        if not self._fits(function, template):
            return None
        try:
            cells = {n: cell.cell_contents for n, cell in zip(template.free, function.__closure__ or (), strict=True)}
        except ValueError:  # An empty cell: the error that reading it raises would show the loop's name for it.
            return None
        defaults = len(function.__defaults__ or ())

        def look_up(name: str) -> Any:
            return cells[name] if name in cells else self.globals.get(name, vars(builtins).get(name))

        if levels == _HELPER_LEVELS and (quicker := with_float_literals(template, look_up)):
            return Callee(quicker[0], number, defaults, (), self._aliases(quicker[1]))
        helpers = []
        for name in template.called:
            value = look_up(name)
            if _reads_caller_frame(value):
                return None
            if levels and (body := self._template(value, _LARGEST_HELPER_BYTECODE)) and not body.yields:
                self.functions.append(value)
                if helper := self._callee(len(self.functions) - 1, body, levels - 1):
                    helpers.append((name, helper))
        known = {name: (helper.template, self.functions[helper.number]) for name, helper in helpers}
        if levels == _HELPER_LEVELS and (quicker := without_repeats(template, known)):
            return Callee(quicker[0], number, defaults, tuple(helpers), self._aliases(quicker[1]))
        return Callee(template, number, defaults, tuple(helpers))

    def _aliases(self, objects: dict[str, Any]) -> tuple[tuple[str, int], ...]:
        first = len(self.functions)
        self.functions += objects.values()
        return tuple([(alias, place) for place, alias in enumerate(objects, first)])

    def _fits(self, function: FunctionType, template: Template) -> bool:
        return (
            (template.filename == self.filename if template.filename else not template.has_comprehension)
            and (not template.global_names or function.__globals__ is self.globals)
            and all(name in (function.__kwdefaults__ or ()) for name in template.keyword_only)
        )

    def _template(self, function: Any, largest: int) -> Template | None:
        if type(function) is not FunctionType:
            text = _equivalent(function)
            return _template_of_text(text) if text else None
        code = function.__code__
        if len(code.co_code) > largest:
            return None
        key = (code, code.co_filename, code.co_firstlineno, code.co_linetable)  # Equal code can come from elsewhere.
        if key not in _templates:
            text = self._source_text(code.co_filename)
            if text is None:
                return None
            if len(_templates) >= _MOST_TEMPLATES:
                _templates.clear()
            _templates[key] = _template_of_code(code, text)
        return _templates[key]


def _template_of_code(code: CodeType, text: str) -> Template | None:
    try:
        node = proven_definition(code, text)
        filename = None if is_engine_file(code.co_filename) else code.co_filename
        return Template(node, filename, code.co_freevars) if node else None
    except (NotInlinable, RecursionError):
        return None


@lru_cache(maxsize=512)
def _template_of_text(text: str) -> Template:
    [statement] = ast.parse(text).body
    node = statement.value if isinstance(statement, ast.Expr) else statement
    assert isinstance(node, ast.Lambda | ast.FunctionDef)
    return Template(node, None)


def _equivalent(function: Any) -> str | None:
    """Python source that does what a well-known C function does."""
    if type(function) is BuiltinFunctionType:
        return _EQUIVALENTS.get(function)
    if type(function) is operator.itemgetter:
        keys = function.__reduce__()[1]
        if all(type(key) in (int, str) for key in keys):
            return f"lambda record: ({', '.join(f'record[{key!r}]' for key in keys)})"
    return None


def _reads_caller_frame(value: Any) -> bool:
    if type(value) is FunctionType:
        return not FRAME_ACCESS.isdisjoint(value.__code__.co_names)
    return any(value is reader for reader in _FRAME_READERS)
