"""Tells whether a copy of some steps can serve task after task, because running it cannot change it."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import partial
from opcode import opmap
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

from msgspec import Struct, structs

from emberline.records.shapes import ATOMS

_REBINDING = {opmap[f"{verb}_{place}"] for verb in ("STORE", "DELETE") for place in ("GLOBAL", "DEREF")}
_WAYS_TO_GLOBALS = {"globals", "exec", "eval", "__globals__", "f_globals"}


def is_stateless(part: Any) -> bool:
    """`part` is a step, or something in one that only the engine has a reference to."""
    if isinstance(part, Struct | tuple) and _is_the_engines(type(part)):
        return all(map(is_stateless, part if isinstance(part, tuple) else structs.astuple(part)))
    if type(part) is partial:
        is_safe = is_stateless if _is_the_engines(part.func) else _is_constant
        return is_stateless(part.func) and all(map(is_safe, (*part.args, *part.keywords.values())))
    return _is_constant(part) or (type(part) is FunctionType and _keeps_nothing(part))


def _is_the_engines(definition: object) -> bool:
    return str(getattr(definition, "__module__", "")).startswith("emberline.")


def _keeps_nothing(function: FunctionType) -> bool:
    codes = list(_with_inner_codes(function.__code__))
    names = {name for code in codes for name in code.co_names}
    if names & _WAYS_TO_GLOBALS or any(_REBINDING.intersection(code.co_code[::2]) for code in codes):
        return False
    try:
        reached = [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:  # an empty cell
        return False
    reached += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    return all(map(_is_constant, [*reached, *map(function.__globals__.get, names)]))


def _is_constant(value: Any) -> bool:
    """Whether a fresh copy would be no different: it is immutable, or is imported and so is never copied."""
    kind = type(value)
    if kind is tuple:
        return all(map(_is_constant, value))
    if kind is ModuleType:
        return sys.modules.get(value.__name__) is value
    if kind is FunctionType or kind is BuiltinFunctionType:
        return (
            value.__module__ != "__main__" and getattr(sys.modules.get(value.__module__), value.__name__, None) is value
        )
    return kind in ATOMS or kind is range


def _with_inner_codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner_codes(constant)
