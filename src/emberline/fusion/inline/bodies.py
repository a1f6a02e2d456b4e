"""Finds a function's body, and what its outer names mean.

Functions are unpickled afresh for each task, so what is learnt from source is kept by code object.
"""

from __future__ import annotations

import ast
import builtins
import operator
from collections.abc import Callable
from functools import lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

from emberline.fusion.inline.proof import proven_definition
from emberline.fusion.inline.templates import NotInlinable, Template
from emberline.fusion.steps import Function
from emberline.fusion.tracebacks import is_engine_file

SourceText = Callable[[str], str | None]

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
_LARGEST_BYTECODE = 4000
_MOST_TEMPLATES = 4096

_templates: dict[tuple[CodeType, str, int, bytes], Template | None] = {}


def template_of(function: Any, source_text: SourceText, largest: int = _LARGEST_BYTECODE) -> Template | None:
    """None if the function has to be called, or has more than `largest` bytes of code."""
    if type(function) is not FunctionType:
        text = _equivalent(function)
        return _template_of_text(text) if text else None
    code = function.__code__
    if len(code.co_code) > largest:
        return None
    key = (code, code.co_filename, code.co_firstlineno, code.co_linetable)  # Equal code can come from elsewhere.
    if key not in _templates:
        text = source_text(code.co_filename)
        if text is None:
            return None
        if len(_templates) >= _MOST_TEMPLATES:
            _templates.clear()
        _templates[key] = _template_of_code(code, text)
    return _templates[key]


def dotted_name(node: ast.expr) -> tuple[str, ...]:
    """The parts of `a.b.c`, or `()` for any other expression."""
    if isinstance(node, ast.Attribute) and (start := dotted_name(node.value)):
        return (*start, node.attr)
    return (node.id,) if isinstance(node, ast.Name) else ()


def look_up(function: FunctionType, name: str, *attributes: str) -> Any:
    """What a name that is not the function's own means just now, and then its attributes while they are of modules.

    It runs no user code. `NotImplemented` stands for anything that is unset or out of reach.
    """
    free = function.__code__.co_freevars
    if name in free:
        try:
            value = (function.__closure__ or ())[free.index(name)].cell_contents
        except ValueError:  # an empty cell
            return NotImplemented
    else:
        value = function.__globals__.get(name, vars(builtins).get(name, NotImplemented))
    for attribute in attributes:
        value = vars(value).get(attribute, NotImplemented) if type(value) is ModuleType else NotImplemented
    return value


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
