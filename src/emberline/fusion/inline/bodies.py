"""Finds a function's body, and what its outer names mean.

Functions are unpickled afresh for each task, so what is learnt from source is kept by code object.
"""

from __future__ import annotations

import ast
import operator
from functools import lru_cache
from types import BuiltinFunctionType, FunctionType
from typing import Any

from emberline.frontend import Definition, SourceText, definition_of, dotted_name, look_up
from emberline.fusion.inline.templates import NotInlinable, Template
from emberline.fusion.steps import Function
from emberline.fusion.tracebacks import is_engine_file

__all__ = ["SourceText", "dotted_name", "look_up", "template_of"]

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


def template_of(function: Any, source_text: SourceText, largest: int = _LARGEST_BYTECODE) -> Template | None:
    """None if the function has to be called, or has more than `largest` bytes of code."""
    if type(function) is not FunctionType:
        text = _equivalent(function)
        return _template_of_text(text) if text else None
    code = function.__code__
    if len(code.co_code) > largest:
        return None
    node = definition_of(code, source_text)
    return _template(node, code.co_filename, code.co_freevars) if node else None


@lru_cache(maxsize=4096)
def _template(node: Definition, filename: str, free: tuple[str, ...]) -> Template | None:
    try:
        return Template(node, None if is_engine_file(filename) else filename, free)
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
