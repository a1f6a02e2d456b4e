"""Sorting by key: choosing the partitions' bounds, and cutting records at them."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import repeat
from typing import Any

from emberline.fusion import savings
from emberline.fusion.plan import Batches
from emberline.lineage.flow import Flow, Operator, just
from emberline.operators.draws import draws_below, seeded_generator
from emberline.operators.pairs import keys_and_values
from emberline.operators.sorter import KeyFunction as KeyFunction
from emberline.operators.sorter import Sorter, sort_keys
from emberline.records.batch import Batch, Objects
from emberline.records.convert import Misfit, typed
from emberline.records.shapes import is_totally_ordered
from emberline.records.tuples import tuples

_SAMPLES_PER_PARTITION = 20
_SAMPLE_SEED = 1  # PySpark's, so that the partitions have the same bounds


class RangePartition:
    """The partition function of a sort. `bounds` are of the sort keys, which is to say after the key function."""

    def __init__(self, bounds: list[Any], key: KeyFunction, ascending: bool) -> None:
        self._bounds: Sequence[Any] = bounds
        self._bounds_are_ordered = is_totally_ordered(bounds)
        self._key = key
        self._ascending = ascending

    def __call__(self, key: Any) -> int:
        return self._partition(bisect_left(self._bounds, key if self._key is None else self._key(key)))

    def place(self, keys: Batch) -> Sequence[int] | None:
        """The partition of each sort key, if kernels can find it."""
        from emberline.compiler.kernels.comparable import comparable
        from emberline.compiler.kernels.ordering import ranks

        if (mine := comparable(keys)) is None or not mine.is_ordered:
            return None
        try:
            bounds = comparable(typed(self._bounds, mine.keys.type))
        except Misfit:
            return None
        return bounds and ranks(mine, bounds, reverse=not self._ascending)

    def sort_keys(self, keys: Batch) -> Batch:
        return sort_keys(keys, self._key)

    def cut(self, keys: Batch) -> tuple[list[tuple[int, int, int]], list[int]]:
        """Runs and an order of the sort keys, for `Buckets.add_runs`. Equal keys keep their order."""
        bounds = self._bounds
        if is_totally_ordered(keys) and self._bounds_are_ordered:
            ranks = list(keys)
        else:  # such keys can be relied on for their partition, and no more
            ranks, bounds = list(map(bisect_left, repeat(bounds), keys)), range(len(bounds))
        key_at = ranks.__getitem__
        order = sorted(range(len(ranks)), key=key_at)
        runs, start = [], 0
        while start < len(order):
            rank = bisect_left(bounds, key_at(order[start]))
            end = bisect_right(order, bounds[rank], start, key=key_at) if rank < len(bounds) else len(order)
            runs.append((self._partition(rank), start, end))
            start = end
        return runs, order

    def _partition(self, rank: int) -> int:
        return rank if self._ascending else len(self._bounds) - rank


class SampleKeys(Operator, frozen=True):
    """Gives a partition's size, and the keys that might be in the sample, each with its draw.

    PySpark counts in one pass and then keeps the keys whose draw is below a fraction. The fraction can only fall as
    more records are seen, so one pass can keep all that will pass the final test, and get the same sample.
    """

    num_partitions: int

    def apply(self, flow: Flow) -> Batches:
        flow.expect_kernels(savings.SORTING)
        generator = seeded_generator(_SAMPLE_SEED, flow.partition)
        count, candidates = 0, list[tuple[float, Any]]()
        for batch in flow.batches():
            keys, _ = keys_and_values(batch, exact=False)
            count += len(batch)
            passed = draws_below(_fraction(self.num_partitions, count), generator, len(batch))
            candidates += [(draw, keys[index]) for index, draw in passed]
        return just((count, [pair for pair in candidates if pair[0] < _fraction(self.num_partitions, count)]))


def choose_bounds(surveys: Sequence[tuple[int, list[Any]]], num_partitions: int, key: KeyFunction) -> list[Any]:
    fraction = _fraction(num_partitions, sum(count for count, _ in surveys))
    sample = sorted(sort_keys(Objects([k for _, pairs in surveys for draw, k in pairs if draw < fraction]), key))
    return [sample[int(len(sample) * cut / num_partitions)] for cut in range(1, num_partitions)] if sample else []


class SortByKey(Operator, frozen=True):
    """A stable sort. It calls `key` only once it has gathered the records, as PySpark does."""

    key: KeyFunction
    ascending: bool

    def apply(self, flow: Flow) -> Batches:
        return flow.output(Sorter(self.key, self.ascending, flow).sort())


class KeyByFirstItem(Operator, frozen=True):
    """Pairs each record with its first item, so that it can be sorted whole."""

    def apply(self, flow: Flow) -> Batches:
        return flow.output(tuples(keys_and_values(batch, exact=False)[0], batch) for batch in flow.batches())


def _fraction(num_partitions: int, count: int) -> float:
    return min(1.0, float(_SAMPLES_PER_PARTITION * num_partitions) / max(count, 1))
