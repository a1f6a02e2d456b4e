"""By-key operations for packed numeric keys. They sort positions with NumPy, and need no table or object for a key.

Each gives the records that the general operation would, in the same order. Import this only if `arrays.numpy_pays`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from emberline.records.chunks import Chunk, Rows
from emberline.records.groups import ResultIterable
from emberline.records.ordering import equal_runs, ordinals, stable_order
from emberline.records.packed import Vector, as_column, concatenate, take

_MOST_MATCHES_PER_RECORD = 2
_WORTH_AN_ARRAY = 256  # a shorter list is quicker to pickle


def deal(numbers: Sequence[Sequence[int]], chunks: Sequence[Chunk]) -> Iterator[tuple[int, Chunk]]:
    """Each bucket's number, and its records. `numbers` has a bucket for each record of each chunk."""
    buckets = np.concatenate([np.asarray(memoryview(each) if type(each) is bytes else each) for each in numbers])
    sizes = np.bincount(buckets)
    dealt = take(concatenate(chunks), stable_order(buckets), unpacked=sizes.max() < _WORTH_AN_ARRAY)
    for number, (start, end) in enumerate(pairwise([0, *sizes.cumsum().tolist()])):
        if start < end:
            yield number, dealt[start:end]


def ranges_of(keys: Chunk, bounds: Chunk, ascending: bool) -> Chunk | None:
    """The partition of a sort for each key."""
    numbers = ordinals(concatenate([bounds, keys]))
    if numbers is None:
        return None
    ranks = np.searchsorted(numbers[: len(bounds)], numbers[len(bounds) :])
    return as_column(ranks if ascending else len(bounds) - ranks, (0, len(bounds)))


def sort(pairs: Rows, numbers: Vector, ascending: bool, length: int) -> Iterator[Chunk]:
    order = stable_order(numbers) if ascending else len(numbers) - 1 - stable_order(numbers[::-1])[::-1]
    return _taken(pairs, order, length)


def distinct(records: Chunk, numbers: Vector, length: int) -> Iterator[Chunk]:
    order, starts, _ = equal_runs(numbers)
    return _taken(records, order[starts], length)


def group(pairs: Rows, numbers: Vector, length: int) -> Iterator[Chunk]:
    """A piece has about `length` values, or one group."""
    order, starts, ends = equal_runs(numbers)
    keys, values = take(pairs.columns[0], order[starts]), take(pairs.columns[1], order)
    values = list(values) if isinstance(values, Rows) else values
    [cuts] = np.diff((ends - starts).cumsum() // length).nonzero()
    for first, last in pairwise([0, *(cuts + 1).tolist(), len(starts)]):
        spans = map(slice, starts[first:last].tolist(), ends[first:last].tolist())
        yield Rows(keys[first:last], list(map(ResultIterable, map(values.__getitem__, spans))))


def join(left: Rows, right: Rows, keep_left: bool, keep_right: bool, length: int) -> Iterator[Chunk] | None:
    """A row for each match, in the form that `CrossValues` takes. `keep_left` keeps left records that have none.

    None if the keys have no ordinals, or if there are too many matches to list at once.
    """
    keys = concatenate([left.columns[0], right.columns[0]])
    numbers = ordinals(keys)
    if numbers is None:
        return None
    order, starts, ends = equal_runs(numbers)
    lefts_before = np.concatenate([[0], (order < len(left)).cumsum()])
    lefts = lefts_before[ends] - lefts_before[starts]  # A run has its left records first.
    rights = ends - starts - lefts
    across = np.maximum(rights, int(keep_left))
    matches = np.maximum(lefts, int(keep_right)) * across
    if matches.sum() > _MOST_MATCHES_PER_RECORD * len(keys):
        return None
    run = np.arange(len(starts)).repeat(matches)
    down, along = np.divmod(np.arange(len(run)) - (matches.cumsum() - matches)[run], across[run])
    first = starts[run]
    return _matches(
        keys,
        order[first],
        _side(left, order[first + down], lefts[run]),
        _side(right, order.take(first + lefts[run] + along, mode="clip") - len(left), rights[run]),
        length,
    )


class _Side(NamedTuple):
    values: Chunk
    positions: Vector


def _side(pairs: Rows, positions: Vector, present: Vector) -> _Side:
    if present.all():
        return _Side(pairs.columns[1], positions)
    return _Side([*pairs.columns[1], None], np.where(present, positions, len(pairs)))


def _matches(keys: Chunk, positions: Vector, left: _Side, right: _Side, length: int) -> Iterator[Chunk]:
    columns = _taken(keys, positions, length), _taken(*left, length), _taken(*right, length)
    return (Rows(key, Rows(lefts), Rows(rights)) for key, lefts, rights in zip(*columns, strict=True))


def _taken(chunk: Chunk, positions: Vector, length: int) -> Iterator[Chunk]:
    return (take(chunk, positions[start : start + length]) for start in range(0, len(positions), length))
