"""Finds the variable that keeps a closure from being pickled."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from types import CodeType, FunctionType, MethodType
from typing import Any

import cloudpickle
from msgspec import Struct, structs

_MAX_DEPTH = 40
_MAX_PARTS = 1000


def explain(value: object, error: Exception) -> str:
    """Follows the parts that will not pickle down to the smallest, and says how the user's code reaches it."""
    function: FunctionType | None = None
    path, seen = "", {id(value)}
    for _ in range(_MAX_DEPTH):
        failing = ((name, part) for name, part in _parts(value) if id(part) not in seen and not _pickles(part))
        name, part = next(failing, ("", None))
        if part is None:
            break
        if isinstance(value, FunctionType) and not (value.__module__ or "").startswith("emberline."):
            function, path = value, name
        elif isinstance(value, MethodType) and name == "self":
            function, path = getattr(value, "__func__", None), name
        else:
            path += name
        value = part
        seen.add(id(value))

    culprit = f"a {type(value).__name__} object"
    if isinstance(function, FunctionType):
        code = function.__code__
        where = f"{function.__qualname__} at {code.co_filename}:{code.co_firstlineno}"
        culprit = f"`{path}`, {culprit} captured by {where}"
    advice = (
        ""
        if "SPARK-5063" in str(error)
        else "\nCreate it inside the function (once per partition, with mapPartitions), or copy just the values that "
        "the function needs into local variables."
    )
    return f"Could not serialize {culprit}. {type(error).__name__}: {error}{advice}"


def _pickles(value: object) -> bool:
    try:
        cloudpickle.dumps(value)
    except Exception:
        return False
    return True


def _parts(value: Any) -> Iterator[tuple[str, object]]:
    if isinstance(value, FunctionType):
        yield from _captured(value)
    elif isinstance(value, MethodType):
        yield from (("self", value.__self__), ("", value.__func__))
    elif isinstance(value, partial):
        yield from (("", part) for part in (value.func, *value.args, *value.keywords.values()))
    elif isinstance(value, Struct):
        yield from (("", part) for part in structs.astuple(value))
    elif isinstance(value, dict):
        yield from ((f"[{key!r}]", part) for key, part in islice(value.items(), _MAX_PARTS))
    elif isinstance(value, list | tuple):
        yield from ((f"[{index}]", part) for index, part in enumerate(value[:_MAX_PARTS]))
    elif not type(value).__module__.startswith("emberline."):  # an RDD or a context is itself the answer
        yield from ((f".{name}", part) for name, part in getattr(value, "__dict__", {}).items())


def _captured(function: FunctionType) -> Iterator[tuple[str, object]]:
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            yield name, cell.cell_contents
    yield from ((name, function.__globals__[name]) for name in _names(code) if name in function.__globals__)
    yield from zip(code.co_varnames[: code.co_argcount][::-1], (function.__defaults__ or ())[::-1], strict=False)
    yield from (function.__kwdefaults__ or {}).items()


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
