"""Whether functions that stay in Python keep to themselves, so that a kernel may run ahead of them unseen."""

from __future__ import annotations

import dis
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

from emberline.frontend import look_up, outer_names
from emberline.frontend.callables import unwrapped
from emberline.frontend.proof import inner_codes
from emberline.fusion.plan import Sink
from emberline.fusion.sinks import FromZero
from emberline.records.types import SCALARS, is_named_tuple, is_row

_QUIET_MODULES = {
    *("builtins", "bisect", "collections", "datetime", "decimal", "fractions", "functools", "heapq", "itertools"),
    *("json", "math", "operator", "re", "statistics", "string"),
}
_LOUD_BUILTINS = {"print", "open", "input", "eval", "exec", "globals", "vars", "setattr", "delattr", "__import__"}
_MOST_OBJECTS = 200


def is_harmless(sink: Sink) -> bool:
    """Whether nothing that it does can touch the ops before it."""
    return not sink.runs_user_code or (bool(sink.functions) and keep_to_themselves(sink.functions))


def keep_to_themselves(functions: Iterable[Any]) -> bool:
    """True if they can neither change nor watch anything but their arguments."""
    found, seen = list(functions), set[int]()
    for value in found:
        if id(value) not in seen:
            seen.add(id(value))
            if len(seen) > _MOST_OBJECTS or (reached := _reached_from(value)) is None:
                return False
            found += reached
    return True


def _reached_from(value: Any) -> Iterable[Any] | None:
    kind = type(value)
    if kind in SCALARS or (kind.__name__ == "Broadcast" and kind.__module__.startswith("emberline.")):
        return ()
    if kind is FromZero:
        return (value.merge,)
    if kind in (tuple, frozenset):
        return list(value)
    if kind is ModuleType:
        return () if value.__name__ != "builtins" and _is_quiet(value.__name__) else None
    if isinstance(value, type):
        return () if _is_quiet(value.__module__) or is_named_tuple(value) or is_row(value) else None
    if kind is FunctionType:
        return () if _is_quiet(value.__module__) else _reached_by_code(value)
    if kind is BuiltinFunctionType:
        owner = value.__self__
        is_quiet = _is_quiet(owner.__name__) if type(owner) is ModuleType else type(owner) in SCALARS
        return () if is_quiet and value.__name__ not in _LOUD_BUILTINS else None
    function, arguments, keywords = unwrapped(value)
    if function is not value:
        return [function, *arguments, *keywords.values()] if all(each is not value for each in arguments) else None
    return () if kind.__module__ in ("operator", "re", "datetime") or hasattr(kind, "__objclass__") else None


def _is_quiet(module: str | None) -> bool:
    return (module or "").lstrip("_").partition(".")[0] in _QUIET_MODULES


def _reached_by_code(function: FunctionType) -> Iterable[Any] | None:
    if _reaches_out(function.__code__):
        return None
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    return [*defaults, *[look_up(function, name) for name in outer_names(function.__code__)]]


@lru_cache(maxsize=1024)
def _reaches_out(code: CodeType) -> bool:
    """Whether it imports, or rebinds a name that is not its own."""
    return any(
        each.opname in ("STORE_GLOBAL", "DELETE_GLOBAL", "IMPORT_NAME", "STORE_ATTR")
        or (each.opname in ("STORE_DEREF", "DELETE_DEREF") and each.argval in code.co_freevars)
        for each in _instructions(code)
    )


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in inner_codes(code):
        yield from _instructions(inner)
