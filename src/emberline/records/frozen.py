"""Batches as the cache holds them: as cheap to read again as they can be, with no task able to change them.

Each column takes the first form that fits. Typed columns stay as they are, and numbers become one. Other deeply
immutable values stay as live objects, and strings that repeat become one object. Flat lists, sets and dicts and
NumPy's arrays stay live too, and every reader gets copies. The rest is encoded.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy, deepcopy
from functools import partial
from itertools import chain, cycle
from operator import is_, itemgetter
from typing import Any, NamedTuple, TypeVar

from emberline.records import arrays, codec
from emberline.records.batch import Batch, Lists, Nullables, Nulls, Objects, Structs, batch_of
from emberline.records.convert import Misfit, typed
from emberline.records.lines import TextLines
from emberline.records.result_iterable import ResultIterable
from emberline.records.shapes import immutable_size, only_type, transpose
from emberline.records.tuples import tuples

T = TypeVar("T")

_COPIERS: dict[type | None, Callable[[Any], Any]] = {
    list: list.copy,
    dict: dict.copy,
    set: set.copy,
    ResultIterable: ResultIterable,
}
_SAMPLED_STRINGS = 512
_BATCH_BYTES = 48
_MAX_DEPTH = 8


class Frozen(NamedTuple):
    """`thaw()` gives records that are safe to hand to a task; `size` is the memory held, in bytes."""

    thaw: Callable[[], Batch]
    size: int
    count: int  # type: ignore[assignment]
    data: bytes | None = None

    def encoded(self) -> bytes:
        return codec.dumps(self.thaw()) if self.data is None else self.data


def freeze(batch: Sequence[Any]) -> Frozen:
    return _keep(batch_of(batch), 0)


def freeze_encoded(batch: Sequence[Any]) -> Frozen:
    """For a batch that is on its way to disk, or that has no live form."""
    return encoded(codec.dumps(batch), len(batch))


def encoded(data: bytes, records: int) -> Frozen:
    """A batch that stays encoded, and is decoded by each reader."""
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


def _keep_live(batch: Batch, depth: int) -> Frozen | None:
    if isinstance(batch, Structs):
        parts = [_keep(column, depth + 1) for column in batch.columns]
        thaw = partial(_thaw_structs, parts, batch.kind, batch.names)
        return Frozen(thaw, sum(part.size for part in parts), len(batch))
    if isinstance(batch, Lists | Nullables):
        items, outline = _keep(batch.items, depth + 1), copy(batch)
        outline.items = Nulls(0)
        return Frozen(partial(_thaw_around, outline, items), outline.nbytes + items.size, len(batch))
    if isinstance(batch, TextLines):  # each reader splits a copy of its own
        return Frozen(partial(TextLines, batch.data, batch.delimiter, len(batch)), batch.nbytes, len(batch))
    if not isinstance(batch, Objects) or not batch:
        return _shared(batch, _BATCH_BYTES + batch.nbytes)
    column = batch.items
    kind = only_type(column)
    if kind is int or kind is float:
        with suppress(Misfit):
            return _keep_live(typed(column, kind), depth)
    if kind is tuple and depth < _MAX_DEPTH and (columns := transpose(column)):
        return _keep_live(tuples(*columns), depth)
    if kind is str and (kept := _keep_each_once(column)):
        return kept
    if kind in _COPIERS:
        return _keep_copies(column, _COPIERS[kind], _size_in_dicts if kind is dict else _size_in_collections)
    if arrays.is_array(kind):
        return _keep_copies(column, arrays.copy_array, arrays.size_of_arrays)
    size = immutable_size(column)
    return None if size is None else _shared(Objects(tuple(column)), size)


def _keep(batch: Batch, depth: int) -> Frozen:
    return _keep_live(batch, depth) or freeze_encoded(batch)


def _keep_each_once(strings: Sequence[Any]) -> Frozen | None:
    sample = strings[:_SAMPLED_STRINGS]
    if 2 * len(set(sample)) > len(sample):
        return None
    distinct: dict[str, str] = {}
    shared = tuple(map(distinct.setdefault, strings, strings))
    return _shared(Objects(shared), sys.getsizeof(shared) + sum(map(sys.getsizeof, distinct)))


def _keep_copies(
    column: Sequence[Any], copy: Callable[[Any], Any], measure: Callable[[Sequence[Any]], int | None]
) -> Frozen | None:
    size = measure(column)
    if size is None:
        return None
    kept = tuple(map(copy, column))
    size += len(kept) * (8 + sys.getsizeof(kept[-1]) - getattr(kept[-1], "nbytes", 0))
    return Frozen(lambda: Objects(list(map(copy, kept))), size, len(kept))


def _size_in_collections(column: Sequence[Any]) -> int | None:
    return immutable_size(list(chain.from_iterable(column)))


def _size_in_dicts(column: Sequence[Any]) -> int | None:
    # Keys go by identity: they are mostly the same few objects, and equal keys need not be of one type.
    keys, values = list(column[0]), list(chain.from_iterable(map(dict.values, column)))
    if 0 < len(keys) <= len(column) and all(map(is_, chain.from_iterable(column), cycle(keys))):
        parts = [keys, *[values[index :: len(keys)] for index in range(len(keys))]]
    else:
        keys = list(chain.from_iterable(column))
        parts = [list(dict(zip(map(id, keys), keys, strict=True)).values()), values]
    sizes = list(map(immutable_size, parts))
    return None if None in sizes else sum(filter(None, sizes))


def _shared(batch: Batch, size: int) -> Frozen:
    return Frozen(lambda: batch, size, len(batch))


def _thaw_structs(parts: list[Frozen], kind: type, names: tuple[str, ...]) -> Batch:
    return Structs([part.thaw() for part in parts], kind, names)


def _thaw_around(outline: Lists | Nullables, items: Frozen) -> Batch:
    batch = copy(outline)
    batch.items = items.thaw()
    return batch
