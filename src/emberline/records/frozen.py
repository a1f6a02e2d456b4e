"""Chunks as the cache holds them: as cheap to read again as they can be, with no task able to change them.

Each column takes the first form that fits. Numbers are packed into arrays. Other deeply immutable values stay as live
objects, and strings that repeat become one object. Flat lists, sets and dicts and NumPy's arrays stay live too,
and every reader gets copies. The rest is encoded.
"""

from __future__ import annotations

import sys
from array import array
from collections.abc import Callable
from copy import deepcopy
from functools import cache, partial
from itertools import chain, cycle
from operator import is_, itemgetter
from typing import Any, NamedTuple, TypeVar

from emberline.records import arrays, codec
from emberline.records.chunks import SMALL_RECORDS, Chunk, Rows, picker
from emberline.records.groups import ResultIterable
from emberline.records.shapes import immutable_size, only_type, pack, transpose

T = TypeVar("T")

_COPIERS: dict[type | None, Callable[[Any], Any]] = {
    list: list.copy,
    dict: dict.copy,
    set: set.copy,
    ResultIterable: ResultIterable,
}
_SAMPLED_STRINGS = 512
_MAX_DEPTH = 8


class Frozen(NamedTuple):
    """`thaw()` gives records that are safe to hand to a task; `size` is the memory held, in bytes."""

    thaw: Callable[[], Chunk]
    size: int
    count: int  # type: ignore[assignment]
    data: bytes | None = None

    def encoded(self) -> bytes:
        return codec.dumps(self.thaw()) if self.data is None else self.data


def freeze(chunk: Chunk) -> Frozen:
    return _keep_live(chunk, 0) or freeze_encoded(chunk)


def freeze_encoded(chunk: Chunk) -> Frozen:
    """For a chunk that is on its way to disk, or that has no live form."""
    return encoded(codec.dumps(chunk), len(chunk))


def encoded(data: bytes, records: int) -> Frozen:
    """A chunk that stays encoded, and is decoded by each reader."""
    return Frozen(partial(codec.loads, data), len(data), records, data)


def from_encoded(data: bytes) -> Frozen:
    return freeze(codec.loads(data))


def copier(value: T) -> Callable[[], T]:
    """The cheapest function that gives an independent copy of `value` each time."""
    if immutable_size([value]) is not None:
        return partial(itemgetter(0), (value,))
    if type(value) in _COPIERS and not value:
        return type(value)
    return partial(deepcopy, value)


def _keep_live(column: Chunk, depth: int) -> Frozen | None:
    if isinstance(column, range | array) or not column:
        return _shared(column, sys.getsizeof(column))
    kind = only_type(column)
    if packed := pack(column, kind):
        # Reading an array makes an object of each number above 256. For a loop, pointers to short ones are quicker.
        short = packed.typecode == "H" and len(column) > SMALL_RECORDS and not arrays.is_installed()
        numbers = picker(column)(_short_integers()) if short else packed
        return _shared(numbers, sys.getsizeof(numbers))
    if kind is tuple and depth < _MAX_DEPTH and (columns := transpose(column)):
        parts = [_keep_live(part, depth + 1) or freeze_encoded(part) for part in columns]
        return Frozen(partial(_thaw_rows, parts), sum(part.size for part in parts), len(column))
    if kind is str and (kept := _keep_each_once(column)):
        return kept
    if kind in _COPIERS:
        return _keep_copies(column, _COPIERS[kind], _size_in_dicts if kind is dict else _size_in_collections)
    if arrays.is_array(kind):
        return _keep_copies(column, arrays.copy_array, arrays.size_of_arrays)
    size = immutable_size(column)
    return None if size is None else _shared(tuple(column), size)


def _keep_each_once(strings: Chunk) -> Frozen | None:
    sample = strings[:_SAMPLED_STRINGS]
    if 2 * len(set(sample)) > len(sample):
        return None
    distinct: dict[str, str] = {}
    shared = tuple(map(distinct.setdefault, strings, strings))
    return _shared(shared, sys.getsizeof(shared) + sum(map(sys.getsizeof, distinct)))


def _keep_copies(column: Chunk, copy: Callable[[Any], Any], measure: Callable[[Chunk], int | None]) -> Frozen | None:
    size = measure(column)
    if size is None:
        return None
    kept = tuple(map(copy, column))
    size += len(kept) * (8 + sys.getsizeof(kept[-1]) - getattr(kept[-1], "nbytes", 0))
    return Frozen(lambda: list(map(copy, kept)), size, len(kept))


def _size_in_collections(column: Chunk) -> int | None:
    return immutable_size(list(chain.from_iterable(column)))


def _size_in_dicts(column: Chunk) -> int | None:
    # Keys go by identity: they are mostly the same few objects, and equal keys need not be of one type.
    keys, values = list(column[0]), list(chain.from_iterable(map(dict.values, column)))
    if 0 < len(keys) <= len(column) and all(map(is_, chain.from_iterable(column), cycle(keys))):
        parts = [keys, *[values[index :: len(keys)] for index in range(len(keys))]]
    else:
        keys = list(chain.from_iterable(column))
        parts = [list(dict(zip(map(id, keys), keys, strict=True)).values()), values]
    sizes = list(map(immutable_size, parts))
    return None if None in sizes else sum(filter(None, sizes))


def _shared(column: Chunk, size: int) -> Frozen:
    return Frozen(lambda: column, size, len(column))


def _thaw_rows(parts: list[Frozen]) -> Rows:
    return Rows(*[part.thaw() for part in parts])


@cache
def _short_integers() -> tuple[int, ...]:
    return tuple(range(1 << 16))
