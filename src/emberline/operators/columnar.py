"""Distinct, groups, joins and sorts of what is in memory, with no Python object for a record.

Each gives just what the tables would, or None if Python must compare the keys. Importing this loads the compiler.
"""

from __future__ import annotations

from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

from emberline.compiler.kernels.comparable import comparable
from emberline.compiler.kernels.matching import Numbering, match, number
from emberline.compiler.kernels.moving import Partition, concatenate, partition, split_lines, take, widest
from emberline.records.batch import Batch, Lists, Nulls, Objects, Structs
from emberline.records.conform import LARGE_BYTES, typed_if_plain
from emberline.records.result_iterable import ResultIterable
from emberline.records.tuples import columns_of, tuples
from emberline.records.types import is_mutable


def without_repeats(keys: Batch) -> Batch | None:
    found = _numbered(keys)
    return found and take(found[0], found[1].firsts)


def counted(keys: Batch) -> dict[Any, int] | None:
    if (found := _numbered(split_lines(keys))) is None:
        return None
    keys, (ids, firsts) = found
    offsets = partition(ids, len(firsts)).offsets
    return dict(zip(take(keys, firsts), map(int.__sub__, offsets[1:], offsets), strict=True))


def distinct(sides: Sequence[Structs], length: int) -> Iterator[Batch] | None:
    found = _numbered(sides[0].columns[0])
    return found and in_order(found[0], found[1].firsts, length)


def group(sides: Sequence[Structs], length: int) -> Iterator[Batch] | None:
    batches = cogroup(sides, length)
    return batches and (tuples(batch.columns[0], *batch.columns[1].columns) for batch in batches)


def cogroup(sides: Sequence[Structs], length: int) -> Iterator[Any] | None:
    found = _gathered(sides)
    return found and _groups(*found, [side.columns[1] for side in sides], length)


def join(keep_left: bool, keep_right: bool, sides: Sequence[Structs], length: int) -> Iterator[Batch] | None:
    if (found := _gathered(sides)) is None:
        return None
    keys, (left, right) = found
    keys = _shared(keys) if left.longest > 1 and right.longest > 1 else keys
    lefts = _for_matching(sides[0].columns[1], may_repeat=right.longest > 1, may_lack=keep_right)
    rights = _for_matching(sides[1].columns[1], may_repeat=left.longest > 1, may_lack=keep_left)
    return (
        tuples(take(keys, ids), tuples(take(lefts, at_left), take(rights, at_right)))
        for ids, at_left, at_right in match(left, right, keep_left, keep_right, length)
    )


def in_order(records: Batch, positions: array[int], length: int) -> Iterator[Batch]:
    return (take(records, positions[start : start + length]) for start in range(0, len(positions), length))


def _numbered(keys: Batch) -> tuple[Batch, Numbering] | None:
    found = comparable(keys)
    return found and (keys, number(found))


def _gathered(sides: Sequence[Structs]) -> tuple[Batch, list[Partition]] | None:
    """Each key once, and where its records are in each side."""
    if (found := _numbered(concatenate([side.columns[0] for side in sides]))) is None:
        return None
    keys, (ids, firsts) = found
    partitions, start = [], 0
    for side in sides:
        partitions.append(partition(ids[start : start + len(side)] if len(sides) > 1 else ids, len(firsts)))
        start += len(side)
    return take(keys, firsts), partitions


def _groups(keys: Batch, sides: list[Partition], values: list[Batch], length: int) -> Iterator[Batch]:
    start = 0
    while start < len(keys):  # a batch has up to `length` values of each side, or one key
        stop = max(start + 1, min([bisect_right(side.offsets, side.offsets[start] + length) - 1 for side in sides]))
        groups = [
            Lists(offsets[start : stop + 1], take(own, positions[offsets[start] : offsets[stop]]), ResultIterable)
            for (positions, offsets, _), own in zip(sides, values, strict=True)
        ]
        yield tuples(keys.slice(start, stop), Structs(groups))
        start = stop


def _for_matching(values: Batch, *, may_repeat: bool, may_lack: bool) -> Batch:
    if may_repeat:
        values = _shared(typed_if_plain(values))
    return concatenate([values, Nulls(1)]) if may_lack else values


def _shared(values: Batch) -> Batch:
    """In Python, a value with several matches is one object in all its rows. That matters if it is mutable or big."""
    if columns := columns_of(values):
        return Structs(list(map(_shared, columns)))
    stays = isinstance(values, Objects) or (not is_mutable(values.type) and widest(values) <= LARGE_BYTES)
    return values if stays else Objects(list(values))
