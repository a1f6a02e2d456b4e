"""Key hashes that are the same in every executor, and the same as PySpark's wherever those are.

Executors run with `PYTHONHASHSEED=0`, which settles strings. What is left are hashes made from an address: `None`
before Python 3.12, NaN, classes and functions, alone or deep inside a key. Those get fixed stand-ins.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import lru_cache
from types import FunctionType
from typing import Any

STABLE_TYPES = frozenset({int, str, bytes, bool})
TUPLE_SEED = 0x345678
TUPLE_FACTOR = 1000003
_NONE_HASH = 0xFCA86420  # hash(None) from Python 3.12 on


def portable_hash(x: Any) -> int:
    """The hash that places key `x` in a partition."""
    if type(x) in STABLE_TYPES:
        return hash(x)
    if x is None:
        return 0
    if isinstance(x, tuple):
        state = TUPLE_SEED
        for item in x:
            state = (state ^ portable_hash(item)) * TUPLE_FACTOR & sys.maxsize
        return state ^ len(x)
    return _stable_hash(x)


def _stable_hash(value: Any) -> int:
    return hash(_stand_in(value))


class _Fixed:
    def __init__(self, value: int) -> None:
        self.value = value

    def __hash__(self) -> int:
        return self.value


def _stand_in(value: Any) -> Any:
    """Something that hashes as `value` does, but for the parts that would use an address."""
    kind = type(value)
    if kind in STABLE_TYPES:
        return value
    if value is None:
        return _Fixed(_NONE_HASH)
    method: Any = kind.__hash__
    if isinstance(value, float):
        return value if value == value else 0
    if method is tuple.__hash__:
        return tuple(map(_stand_in, value))
    if method is frozenset.__hash__:
        return frozenset(map(_stand_in, value))
    if isinstance(method, FunctionType):
        return _Fixed(_user_hash(method, value))
    if method is object.__hash__ or callable(value):
        return getattr(value, "__name__", kind.__name__)
    return value


def _user_hash(method: FunctionType, value: Any) -> int:
    """The result of a `__hash__` written in Python (a dataclass's, say), had `hash` meant the stable hash.

    The real method runs first and last, so that a key that remembers its hash only ever holds the real one. Such a key
    is then placed by what it remembers.
    """
    real: int = method(value)
    stable = _with_stable_hash(method)(value)
    if stable != real:
        method(value)
    return stable


class _Globals(dict[str, Any]):
    """A function's live globals, with the stable hash where the builtin would be found."""

    def __init__(self, real: dict[str, Any]) -> None:
        super().__init__(real)  # only LOAD_GLOBAL asks `__getitem__`
        self._real = real

    def __getitem__(self, name: str) -> Any:
        return _stable_hash if name == "hash" and name not in self._real else self._real[name]


@lru_cache(maxsize=256)
def _with_stable_hash(method: FunctionType) -> Callable[[Any], int]:
    copy = FunctionType(method.__code__, _Globals(method.__globals__), None, method.__defaults__, method.__closure__)
    copy.__kwdefaults__ = method.__kwdefaults__
    return copy
