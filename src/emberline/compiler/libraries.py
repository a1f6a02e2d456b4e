"""Says when each module of primitives is imported. Every first kernel waits for those that it loads."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

_BUILTINS = "numbers syntax structs own_dicts lists iteration tables sorting strings splitting letters parsing"
"""The order is that in which overloads are tried."""

_LIBRARIES: dict[str, str] = {
    # A module of primitives: the libraries, classes or single callables that it is loaded for.
    "regex.functions": "re",
    "json.loading": "json.loads",
    "json.dumping": "json.dumps",
    "accumulators": "emberline.accumulate operator.iadd",
    "randomness": "random",
    "digits": "builtins.round builtins.hex builtins.oct builtins.bin",
    "showing": "builtins.str builtins.repr builtins.ascii",
    "formatting": "builtins.format builtins.str.format operator.mod",
    "padding": "builtins.str.ljust builtins.str.rjust builtins.str.center builtins.str.zfill",
    "translating": "builtins.str.translate builtins.str.maketrans",
    "csv_rows": "csv",
    "streams": "io.StringIO",
    "dates": "datetime",
    "date_writing": "datetime",
    "date_reading": "datetime",
    "dicts": "builtins.dict operator.delitem",
    "sets": "builtins.set builtins.frozenset operator.ior operator.iand operator.isub",
    "counting": "collections.Counter collections.defaultdict",
    "named_tuples": "collections",
    "data_classes": "dataclasses",
    "iterators": "itertools",
    "callables": "functools.partial builtins.getattr operator.itemgetter operator.attrgetter operator.concat"
    " operator.not_ operator.truth operator.is_not operator.abs",
    "heaps": "heapq",
    "bisection": "bisect",
    "exact_math": "math",
    "time_tuples": "time datetime.date.timetuple datetime.datetime.timetuple",
}

_loaded: set[str] = set()


@cache
def load_builtins() -> None:
    for module in _BUILTINS.split():
        _load(module)


def load_all() -> None:
    load_builtins()
    for module in _LIBRARIES:
        _load(module)


def load_for(*targets: object) -> bool:
    """For a callable with no primitive that fits, and the classes of its arguments. Whether there are more now."""
    names = {name for target in targets for name in _names(target)}
    wanted = [module for module, keys in _LIBRARIES.items() if module not in _loaded and names & set(keys.split())]
    for module in wanted:
        load_builtins()
        _load(module)
    return bool(wanted)


def _load(module: str) -> None:
    import_module(f"emberline.compiler.primitives.{module}")
    _loaded.add(module)


def _names(target: Any) -> tuple[str, ...]:
    """Such as `builtins`, `builtins.str` and `builtins.str.format`. It runs no code of the user's."""
    kind = type(target)
    if kind in (MethodType, property):
        return _names(target.fget if kind is property else target.__func__)
    if kind is BuiltinFunctionType and not isinstance(target.__self__, ModuleType | None):
        home = target.__self__ if issubclass(type(target.__self__), type) else type(target.__self__)
    elif kind in (FunctionType, BuiltinFunctionType) or (issubclass(kind, type) and kind.__module__ in _PLAIN):
        home = target
    elif kind.__module__ == "builtins" and hasattr(kind, "__objclass__"):
        home = target.__objclass__
    else:
        return ()
    library = str(home.__module__).lstrip("_").partition(".")[0]
    return library, f"{library}.{target.__qualname__.partition('.')[0]}", f"{library}.{target.__qualname__}"


_PLAIN = ("builtins", "abc")
"""The modules of the metaclasses that look attributes up as `type` does."""
