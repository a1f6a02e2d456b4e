"""Sorting by key: choosing the partitions' bounds, and ordering one partition within bounded memory."""

from __future__ import annotations

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from operator import itemgetter
from typing import Any

from emberline.fusion.engines import Columns
from emberline.fusion.pacing import MOST_RECORDS
from emberline.fusion.plan import Batches
from emberline.lineage.flow import Flow, Operator, just
from emberline.lineage.task import Task
from emberline.operators.buffer import Buffer
from emberline.operators.draws import draws_below, seeded_generator
from emberline.operators.pairs import keys_and_values, part_of
from emberline.records.batch import Batch, Objects
from emberline.records.shapes import is_totally_ordered
from emberline.records.tuples import picker, tuples
from emberline.shuffle.spill import Extent

KeyFunction = Callable[[Any], Any] | None

_SAMPLES_PER_PARTITION = 20
_SAMPLE_SEED = 1  # PySpark's, so that the partitions have the same bounds
_MOST_RUNS = 64
_LEAST_BATCH_BYTES = 16 << 10
_Run = list[Extent]


class RangePartition:
    """The partition function of a sort. `bounds` are of the sort keys, which is to say after the key function."""

    def __init__(self, bounds: list[Any], key: KeyFunction, ascending: bool) -> None:
        self._bounds: Sequence[Any] = bounds
        self._bounds_are_ordered = is_totally_ordered(bounds)
        self._key = key
        self._ascending = ascending

    def __call__(self, key: Any) -> int:
        return self._partition(bisect_left(self._bounds, key if self._key is None else self._key(key)))

    def place(self, keys: Batch, columns: Columns) -> tuple[Batch, Sequence[int]] | None:
        """The keys as `columns` admits them, and the partition of each, if it can find those."""
        admitted = columns.admit(keys) if self._key is None else None
        bounds = admitted and columns.admit(Objects(self._bounds))
        if admitted and bounds and (partitions := columns.place_in_ranges(admitted, bounds, self._ascending)):
            return admitted, partitions
        return None

    def cut(self, keys: Batch) -> tuple[list[tuple[int, int, int]], list[int]]:
        """Runs and an order, for `Buckets.add_runs`. Equal keys keep their order."""
        sort_keys, bounds = _sort_keys(keys, self._key), self._bounds
        if is_totally_ordered(sort_keys) and self._bounds_are_ordered:
            sort_keys = list(sort_keys)
        else:  # such keys can be relied on for their partition, and no more
            sort_keys, bounds = list(map(bisect_left, repeat(bounds), sort_keys)), range(len(bounds))
        key_at = sort_keys.__getitem__
        order = sorted(range(len(sort_keys)), key=key_at)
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
    sample = sorted(_sort_keys([k for _, pairs in surveys for draw, k in pairs if draw < fraction], key))
    return [sample[int(len(sample) * cut / num_partitions)] for cut in range(1, num_partitions)] if sample else []


class SortByKey(Operator, frozen=True):
    """A stable sort. It calls `key` only once it has gathered the records, as PySpark does."""

    key: KeyFunction
    ascending: bool

    def apply(self, flow: Flow) -> Batches:
        return flow.output(self._sorted(flow))

    def _sorted(self, flow: Flow) -> Iterator[Batch]:
        if self.key is None:
            buffer = Buffer(flow, exact=True)
            if buffer.pairs and (order := buffer.columns.order(buffer.pairs.columns[0], self.ascending)):
                yield from buffer.take(buffer.pairs, order)
                return
            flow = buffer.flow()
        yield from _Sorter(self.key, self.ascending, flow.task).sort(flow)


class KeyByFirstItem(Operator, frozen=True):
    """Pairs each record with its first item, so that it can be sorted whole."""

    def apply(self, flow: Flow) -> Batches:
        return flow.output(tuples(keys_and_values(batch, exact=False)[0], batch) for batch in flow.batches())


class _Sorter:
    """Sorts what fits, spills that as a run, and merges the runs at the end."""

    def __init__(self, key: KeyFunction, ascending: bool, task: Task) -> None:
        self._key = key
        self._reverse = not ascending
        self._task = task
        self._spills = task.spills
        self._tracker = task.spills.tracker()
        self._keys: list[Any] = []
        self._values: list[Any] = []
        self._runs: list[_Run] = []
        self._batch_bytes = 0

    def sort(self, flow: Flow) -> Iterator[Batch]:
        for batch in flow.batches():
            keys, values = keys_and_values(batch, exact=True)
            self._keys += keys
            self._values += values
            if self._tracker.is_full(2 * len(self._keys)):  # ordering takes about as much again as an entry's minimum
                self._spill()
        if not self._runs:
            yield from self._in_order(part_of(len(self._keys), self._tracker.batch_share(), MOST_RECORDS))
            self._tracker.release()
            return
        self._spill()
        runs = self._runs
        while len(runs) > _MOST_RUNS:
            groups = [runs[start : start + _MOST_RUNS] for start in range(0, len(runs), _MOST_RUNS)]
            runs = [self._write(self._merge(group)) for group in groups]
        yield from self._merge(runs)

    def _in_order(self, batch_length: int) -> Iterator[Batch]:
        keys, values = self._keys, self._values
        self._keys, self._values = [], []
        order = sorted(range(len(keys)), key=_sort_keys(keys, self._key).__getitem__, reverse=self._reverse)
        for start in range(0, len(order), batch_length):
            pick = picker(order[start : start + batch_length])
            yield tuples(pick(keys), pick(values))

    def _spill(self) -> None:
        if self._keys:
            # A merge holds a batch of each run, and they should add up to no more than one run.
            self._batch_bytes = self._batch_bytes or max(self._tracker.used // _MOST_RUNS, _LEAST_BATCH_BYTES)
            self._runs.append(self._write(self._in_order(min(MOST_RECORDS, -(-len(self._keys) // _MOST_RUNS)))))
            self._tracker.emptied(spilled=True)

    def _merge(self, runs: list[_Run]) -> Iterator[Batch]:
        key = self._key
        merged = heapq.merge(
            *map(self._reread, runs),
            key=itemgetter(0) if key is None else lambda pair: key(pair[0]),
            reverse=self._reverse,
        )
        return Flow(merged, 0, self._task).batches()

    def _write(self, batches: Iterator[Batch]) -> _Run:
        return [extent for batch in batches for extent in self._spills.write(batch, self._batch_bytes)]

    def _reread(self, run: _Run) -> Iterator[Any]:
        for extent in run:
            yield from self._spills.read(extent)


def _sort_keys(keys: Sequence[Any], key: KeyFunction) -> Sequence[Any]:
    return keys if key is None else [key(each) for each in keys]


def _fraction(num_partitions: int, count: int) -> float:
    return min(1.0, float(_SAMPLES_PER_PARTITION * num_partitions) / max(count, 1))
