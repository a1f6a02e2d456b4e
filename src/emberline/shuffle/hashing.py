"""Key hashes that are the same in every executor, and the same as PySpark's wherever those are.

Executors run with `PYTHONHASHSEED=0`, which settles strings. What is left are hashes made from an address: `None`
before Python 3.12, NaN, classes and functions, alone or deep inside a key. Those get fixed stand-ins.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from functools import lru_cache
from types import FunctionType
from typing import Any

from emberline.records.chunks import Chunk
from emberline.records.shapes import transpose, types_of

_STABLE = frozenset({int, str, bytes, bool})
_TUPLE_SEED = 0x345678
_TUPLE_FACTOR = 1000003
_NONE_HASH = 0xFCA86420  # hash(None) from Python 3.12 on


def portable_hash(x: Any) -> int:
    """The hash that places key `x` in a partition."""
    if type(x) in _STABLE:
        return hash(x)
    if x is None:
        return 0
    if isinstance(x, tuple):
        state = _TUPLE_SEED
        for item in x:
            state = (state ^ portable_hash(item)) * _TUPLE_FACTOR & sys.maxsize
        return state ^ len(x)
    return _stable_hash(x)


def hash_column(keys: Chunk, modulus: int) -> Iterable[int]:
    """For each key, a number that equals its portable hash modulo `modulus`."""
    # Low bits depend only on low bits, so a power of two lets the arithmetic stay in small integers.
    return _hashes(keys, sys.maxsize if modulus & (modulus - 1) else modulus - 1)


def _hashes(keys: Chunk, mask: int) -> Iterable[int]:
    kinds = types_of(keys)
    if kinds <= _STABLE:
        return map(hash, keys)
    columns = transpose(keys) if kinds == {tuple} else None
    if columns is None:
        return [portable_hash(key) for key in keys]
    seed, factor, length = _TUPLE_SEED & mask, _TUPLE_FACTOR & mask, len(columns)
    *leading, last = [_hashes(column, mask) for column in columns]
    if length == 2:
        return [((seed ^ a) * factor ^ b) * factor & mask ^ 2 for a, b in zip(leading[0], last, strict=True)]
    states = [seed] * len(keys)
    for hashes in leading:
        states = [(state ^ item) * factor & mask for state, item in zip(states, hashes, strict=True)]
    return [(state ^ item) * factor & mask ^ length for state, item in zip(states, last, strict=True)]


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
    if kind in _STABLE:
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
        return _Fixed(_with_stable_hash(method)(value))
    if method is object.__hash__ or callable(value):
        return getattr(value, "__name__", kind.__name__)
    return value


@lru_cache(maxsize=256)
def _with_stable_hash(method: FunctionType) -> Callable[[Any], int]:
    """A copy of a `__hash__` written in Python (a dataclass's, say) in which `hash` means the stable hash."""
    names = {"hash": _stable_hash, **method.__globals__}
    return FunctionType(method.__code__, names, method.__name__, method.__defaults__, method.__closure__)
