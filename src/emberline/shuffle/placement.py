"""Which reducer a key goes to. `reducer_of` is the definition, and every quicker form is tested against it.

`reducers_of` places a whole column by `portable_hash`, mostly at C speed. A tuple's hash is arithmetic on its items'
hashes. That is done for all the keys at once, in one huge integer that has a *lane* of bytes for each key, wide enough
that no product spills into the next.
"""

from __future__ import annotations

import struct
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from emberline.records.shapes import has_nan, transpose, types_of
from emberline.shuffle.hashing import STABLE_TYPES, TUPLE_FACTOR, TUPLE_SEED, portable_hash

_WORTH_LANES = 32
_WORD = 8


def reducer_of(function: Callable[[Any], int], count: int, key: Any) -> int:
    result = function(key)
    try:
        return result.__index__() % count
    except AttributeError:
        raise TypeError(f"A partition function must return an integer, but gave {result!r} for {key!r}.") from None


def reducers_of(keys: Sequence[Any], count: int) -> Sequence[int]:
    if 256 % count or len(keys) < _WORTH_LANES:
        return [number % count for number in hashes_of(keys)]
    # The remainder is in the lowest byte, and low bits depend only on low bits.
    kinds = types_of(keys)
    low = _Lanes(len(keys), 1).hashes(keys, kinds)[::2] if kinds == {tuple} else _words(keys, kinds)[::_WORD]
    return low.translate(_remainders(count))


def hashes_of(keys: Sequence[Any]) -> Iterable[int]:
    if len(keys) < _WORTH_LANES:
        return [portable_hash(key) for key in keys]
    kinds = types_of(keys)
    if kinds == {tuple}:
        return struct.unpack(f"<{2 * len(keys)}q", _Lanes(len(keys), _WORD).hashes(keys, kinds))[::2]
    return _hashes(keys, kinds)


class _Lanes:
    """Each lane has `kept` bytes of a hash, and as many again to spare."""

    def __init__(self, count: int, kept: int) -> None:
        self._kept = kept
        self._size = 2 * kept * count
        self._mask = min((1 << 8 * kept) - 1, sys.maxsize)
        self._ones = int.from_bytes((1).to_bytes(2 * kept, "little") * count, "little")

    def hashes(self, keys: Sequence[Any], kinds: set[type]) -> bytes:
        return self._fill(keys, kinds).to_bytes(self._size, "little")

    def _fill(self, keys: Sequence[Any], kinds: set[type]) -> int:
        columns = transpose(keys) if kinds == {tuple} else None
        if columns is None:
            words, lanes = _words(keys, kinds), bytearray(self._size)
            for byte in range(self._kept):
                lanes[byte :: 2 * self._kept] = words[byte::_WORD]
            return int.from_bytes(lanes, "little")
        masks, factor = self._mask * self._ones, TUPLE_FACTOR & self._mask
        state = (TUPLE_SEED & self._mask) * self._ones
        for column in columns:
            state = (state ^ self._fill(column, types_of(column))) * factor & masks
        return state ^ (len(columns) & self._mask) * self._ones


def _words(keys: Sequence[Any], kinds: set[type]) -> bytes:
    """The hashes, as little-endian words."""
    if kinds == {int}:
        with suppress(struct.error):
            words = struct.pack(f"<{len(keys)}q", *keys)
            if words[_WORD - 1 :: _WORD].count(0) == len(keys):  # from 0 to 2**56, an integer is its own hash
                return words
    return struct.pack(f"<{len(keys)}q", *_hashes(keys, kinds))


def _hashes(keys: Sequence[Any], kinds: set[type]) -> Iterable[int]:
    if kinds <= STABLE_TYPES or (kinds == {float} and not has_nan(keys)):
        return map(hash, keys)
    return [portable_hash(key) for key in keys]


@cache
def _remainders(count: int) -> bytes:
    return bytes([byte % count for byte in range(256)])
