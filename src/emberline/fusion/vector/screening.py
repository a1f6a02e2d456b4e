"""Decides from their syntax whether functions might run on columns, before NumPy is imported for them."""

from __future__ import annotations

import ast
import math
from functools import lru_cache
from types import BuiltinFunctionType, FunctionType
from typing import Any, NamedTuple

from emberline.fusion.inline.bodies import SourceText, dotted_name, look_up, template_of
from emberline.fusion.inline.templates import Template
from emberline.records.types import is_named_tuple

BUILTINS = (abs, float, int, round, math.ceil, math.floor, math.sqrt)

_OPERATIONS = (ast.BinOp, ast.Compare, ast.UnaryOp)
_SYNTAX = (
    *_OPERATIONS,
    *(ast.Assign, ast.AugAssign, ast.If, ast.Pass, ast.Return, ast.Attribute, ast.BoolOp, ast.Call, ast.Constant),
    *(ast.Dict, ast.FormattedValue, ast.IfExp, ast.JoinedStr, ast.List, ast.Name, ast.Subscript, ast.Tuple),
    *(ast.expr_context, ast.operator, ast.boolop, ast.unaryop, ast.cmpop),
)
_DEEPEST_CALL = 4


class Refused(Exception):
    """These steps, or these records, are for the loop. Nothing has happened that anyone could see."""


class Summary(NamedTuple):
    """Of a function and all that it calls."""

    operations: int
    reads_outer_names: bool


def summarise(function: Any, source_text: SourceText, depth: int = 0) -> Summary:
    """Raises `Refused` unless the function only computes its result: it stores nothing, and calls only its like."""
    if is_builtin(function) or fields_of(function):
        return Summary(int(is_builtin(function)), False)
    template = template_of(function, source_text)
    outline = _outline(template) if template else None
    if template is None or outline is None or depth > _DEEPEST_CALL:
        raise Refused
    operations, callees = outline
    operations += sum(summarise(look_up(function, *name), source_text, depth + 1).operations for name in callees)
    return Summary(operations, bool(template.global_names or template.free))


def is_builtin(function: Any) -> bool:
    return type(function) in (BuiltinFunctionType, type) and function in BUILTINS


def fields_of(kind: Any) -> tuple[str, ...]:
    """The fields of a namedtuple class, if calling it does no more than to fill them."""
    if type(kind) is not type or not is_named_tuple(kind):
        return ()
    new, fields = kind.__new__, kind._fields  # type: ignore[attr-defined]
    plain = type(new) is FunctionType and new.__code__.co_names == ("_tuple_new",)
    others = ("__init__", "__getattribute__", "__getitem__")
    untouched = all(getattr(kind, name) is getattr(tuple, name) for name in others) and not hasattr(kind, "__bool__")
    getters = all(type(getattr(kind, field, None)).__name__ == "_tuplegetter" for field in fields)
    return tuple(fields) if plain and untouched and getters else ()


@lru_cache(maxsize=512)
def _outline(template: Template) -> tuple[int, list[tuple[str, ...]]] | None:
    """How many operations the body has, and the dotted names that it calls."""
    operations, callees = 0, []
    for node in (node for statement in template.body for node in ast.walk(statement)):
        if not isinstance(node, _SYNTAX):
            return None
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            return None
        if isinstance(node, ast.Call):
            name = dotted_name(node.func)
            if not name or name[0] not in (*template.global_names, *template.free):
                return None
            callees.append(name)
        operations += isinstance(node, _OPERATIONS)
    return operations, callees
