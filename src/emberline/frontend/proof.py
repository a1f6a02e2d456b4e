"""Finds a function's syntax tree in its file, and proves that it is the code that would run.

The text may be stale, rewritten by a tool, or hold several lambdas on one line. So a node counts only if compiling it
gives the function's own code object again: the same instructions, constants, names and positions.
"""

from __future__ import annotations
import __future__

import ast
import warnings
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import lru_cache
from inspect import CO_NESTED
from types import CodeType

from emberline.frontend.equivalents import equivalent_text

Definition = ast.Lambda | ast.FunctionDef
SourceText = Callable[[str], str | None]
"""Gives the text of the file that a function's `co_filename` names."""

_PLACE_FLAGS = CO_NESTED | 0x8000000
"""These say only where a function was defined. The second is `CO_METHOD`, from Python 3.14."""
_NAME_FIELDS = {ast.Name: "id", ast.Attribute: "attr", ast.arg: "arg", ast.ExceptHandler: "name"}
_MOST_DEFINITIONS = 4096

_definitions: dict[tuple[CodeType, str, bytes], Definition | None] = {}


def definition_of(code: CodeType, source_text: SourceText) -> Definition | None:
    """The `lambda` or `def` that compiles to this code, or None if its source is missing or has changed.

    Functions are unpickled afresh for each task, so the answer is kept by code: equal code gets the same tree, which
    nobody may change. Inside a class, private names are spelled as they run: `self.__n` is `self._Counter__n`.
    """
    key = (code, code.co_filename, code.co_linetable)  # Equal code can come from elsewhere.
    if key not in _definitions:
        text = equivalent_text(code) or source_text(code.co_filename)
        if text is None:
            return None
        if len(_definitions) >= _MOST_DEFINITIONS:
            _definitions.clear()
        try:
            _definitions[key] = _proven(code, text)
        except RecursionError:
            return None
    return _definitions.get(key)


def compile_quietly(module: ast.Module, filename: str, flags: int = 0) -> CodeType:
    """The user has seen any SyntaxWarning already, when the code was first compiled."""
    with warnings.catch_warnings(action="ignore"):
        code: CodeType = compile(module, filename, "exec", flags, dont_inherit=True)
    return code


def inner_codes(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _proven(code: CodeType, text: str) -> Definition | None:
    module = _parse(text)
    if module is None:
        return None
    # A method call on an imported name compiles differently, unless a notebook compiled the import on its own.
    preludes = ["".join(f"import {name}\n" for name in _imported(module)), ""]
    for node in _starting_at(module, code.co_firstlineno):
        if any(_same(twin, code) for prelude in preludes for twin in _recompiled(node, code, prelude)):
            return node
    return None


@lru_cache(maxsize=16)
def _parse(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError):
        return None


def _starting_at(parent: ast.AST, line: int, class_name: str = "") -> Iterator[Definition]:
    for node in ast.iter_child_nodes(parent):
        first = min(getattr(part, "lineno", line) for part in [node, *getattr(node, "decorator_list", ())])
        if first <= line <= getattr(node, "end_lineno", line):
            owner = parent.name.lstrip("_") if isinstance(parent, ast.ClassDef) and node in parent.body else class_name
            if first == line and isinstance(node, Definition):
                yield _mangled(node, owner) if owner else node
            yield from _starting_at(node, line, owner)


def _mangled(definition: Definition, class_name: str) -> Definition:
    """A copy with the private names that Python gives it inside the class."""
    definition = deepcopy(definition)
    for node in ast.walk(definition):
        field = _NAME_FIELDS.get(type(node), "")
        name = getattr(node, field, None) or ""
        if name.startswith("__") and not name.endswith("__"):
            setattr(node, field, f"_{class_name}{name}")
    return definition


def _imported(parent: ast.AST) -> Iterator[str]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.alias) and node.name != "*":
            yield node.asname or node.name.partition(".")[0]
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.expr):
            yield from _imported(node)


def _recompiled(node: Definition, code: CodeType, prelude: str) -> list[CodeType]:
    """Compiles the node inside a function that supplies its free variables."""
    own_name_is_global = isinstance(node, ast.FunctionDef) and node.name not in code.co_freevars
    scope = f"global {code.co_name}" if own_name_is_global else "pass"
    try:
        module = ast.parse(f"{prelude}def outer({', '.join(code.co_freevars)}): {scope}")
        outer = module.body[-1]
        assert isinstance(outer, ast.FunctionDef)
        outer.body.append(node if isinstance(node, ast.FunctionDef) else ast.copy_location(ast.Expr(node), node))
        flags = code.co_flags & __future__.annotations.compiler_flag
        return inner_codes(inner_codes(compile_quietly(module, code.co_filename, flags))[0])
    except SyntaxError:
        return []


def _same(twin: CodeType, code: CodeType) -> bool:
    return (
        twin.co_flags | _PLACE_FLAGS == code.co_flags | _PLACE_FLAGS
        and twin.replace(co_flags=code.co_flags) == code
        and list(twin.co_positions()) == list(code.co_positions())
    )
