"""By-key operations for packed numeric keys. They sort positions with NumPy, and need no table or object for a key.

Each gives the records that the general operation would, in the same order. Import this only if `arrays.numpy_pays`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from emberline.records.chunks import Chunk, Rows, take_apart
from emberline.records.groups import ResultIterable
from emberline.records.packed import Vector, as_column, concatenate, take, view

_MOST_MATCHES_PER_RECORD = 2


def ordinals(keys: Chunk) -> Vector | None:
    """One number for each key, which is equal and ordered as the keys are. None if they need more than 64 bits."""
    fields: list[Chunk] = []
    take_apart(keys, fields)
    vectors = [vector for field in fields if (vector := view(field)) is not None]
    if len(vectors) < len(fields):
        return None
    if len(vectors) == 1:
        return vectors[0]
    combined, combinations = np.zeros(len(keys), np.int64), 1
    for vector in vectors:
        if vector.dtype.kind == "f":
            return None
        low = int(vector.min())
        span = int(vector.max()) - low + 1
        combinations *= span
        if combinations >> 63:
            return None
        combined = combined * span + (vector.astype(np.int64) - low)
    return combined


def stable_order(numbers: Vector) -> Vector:
    """The positions in order of their numbers, and in their own order where those are equal."""
    if numbers.dtype.kind != "f" and numbers.itemsize > 2:  # NumPy sorts shorter integers by radix
        low, bits = int(numbers.min()), len(numbers).bit_length()
        if (int(numbers.max()) - low).bit_length() + bits < 64:
            # With its position in its low bits no number is there twice, so the quick unstable sort will do.
            marked: Vector = numbers.astype(np.int64) - low << bits | np.arange(len(numbers))
            marked.sort()
            return marked & (1 << bits) - 1
    return np.argsort(numbers, kind="stable")


def deal(numbers: Sequence[Sequence[int]], chunks: Sequence[Chunk]) -> Iterator[tuple[int, Chunk]]:
    """Each bucket's number, and its records. `numbers` has a bucket for each record of each chunk."""
    buckets = np.concatenate([np.asarray(memoryview(each) if type(each) is bytes else each) for each in numbers])
    dealt = take(concatenate(chunks), stable_order(buckets))
    for number, (start, end) in enumerate(pairwise([0, *np.bincount(buckets).cumsum().tolist()])):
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
    order, starts, _ = _runs(numbers)
    return _taken(records, order[starts], length)


def group(pairs: Rows, numbers: Vector, length: int) -> Iterator[Chunk]:
    """A piece has about `length` values, or one group."""
    order, starts, ends = _runs(numbers)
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
    order, starts, ends = _runs(numbers)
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


def _runs(numbers: Vector) -> tuple[Vector, Vector, Vector]:
    """A stable order, and the start and end in it of each run of equal numbers. Runs go by first appearance."""
    order = stable_order(numbers)
    ordered = numbers[order]
    [changes] = (ordered[1:] != ordered[:-1]).nonzero()
    edges: Any = np.concatenate([[0], changes + 1, [len(order)]])
    by_appearance = stable_order(order[edges[:-1]])
    return order, edges[by_appearance], edges[by_appearance + 1]


def _taken(chunk: Chunk, positions: Vector, length: int) -> Iterator[Chunk]:
    return (take(chunk, positions[start : start + length]) for start in range(0, len(positions), length))
