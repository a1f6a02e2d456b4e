"""Actions: the methods that run a job and bring its result to the driver."""

from __future__ import annotations

import functools
import heapq
import math
import operator
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

from emberline.api.helpers import fail_on_stopiteration
from emberline.api.rdd_base import T_co
from emberline.api.rdd_transformations import Transformations
from emberline.lineage.flow import Consume
from emberline.operators import summaries
from emberline.records.frozen import copier

U = TypeVar("U")

_MOST_GROWTH = 4


class Actions(Transformations[T_co]):
    def collect(self) -> list[T_co]:
        """All the records, in order."""
        return self.ctx._jobs.collect(self._dataset)

    def collectWithJobGroup(self, groupId: str, description: str, interruptOnCancel: bool = False) -> list[T_co]:
        """`setJobGroup`, then `collect`."""
        warnings.warn("Call sc.setJobGroup() and then collect().", FutureWarning, stacklevel=2)
        self.ctx.setJobGroup(groupId, description, interruptOnCancel)
        return self.collect()

    def toLocalIterator(self, prefetchPartitions: bool = False) -> Iterator[T_co]:
        """The records in order, a job for each partition, so that the driver holds only one (two, with prefetch)."""
        return self.ctx._jobs.one_by_one(self._dataset, prefetchPartitions)

    def foreach(self, f: Callable[[T_co], object]) -> None:
        """Call `f` on each record, in the executors."""
        self.map(f).count()

    def foreachPartition(self, f: Callable[[Iterator[T_co]], object]) -> None:
        """Call `f` on an iterator over each partition, in the executors."""
        self._summaries(summaries.visit, f)

    def count(self) -> int:
        """How many records there are."""
        return sum(self._summaries(summaries.count))

    def sum(self) -> Any:
        """The records added up; 0 if there are none."""
        return functools.reduce(operator.add, self._summaries(summaries.total), 0)

    def reduce(self, f: Callable[[T_co, T_co], Any]) -> T_co:
        """Combine the records with an associative, commutative function."""
        result: T_co = _combine(f, _some(self._summaries(summaries.reduce, f)))
        return result

    def fold(self, zeroValue: U, op: Callable[[Any, Any], Any]) -> U:
        """As `reduce`, but each partition, and then the driver, starts from its own copy of `zeroValue`."""
        return self.aggregate(zeroValue, op, op)

    def aggregate(self, zeroValue: U, seqOp: Callable[[U, T_co], U], combOp: Callable[[U, U], U]) -> U:
        """Fold each partition with `seqOp`, then fold the results with `combOp`. Both may work in place."""
        zero: U = copier(zeroValue)()
        partials: list[U] = self._summaries(summaries.fold, zeroValue, seqOp)
        return _combine(combOp, [zero, *partials])

    def treeReduce(self, f: Callable[[T_co, T_co], Any], depth: int = 2) -> T_co:
        """As `reduce`, with partial results combined in the executors, in up to `depth` rounds."""
        result: T_co = _combine(f, _some(_up_a_tree(self._consumed(summaries.reduce, f), f, depth)))
        return result

    def treeAggregate(
        self, zeroValue: U, seqOp: Callable[[U, T_co], U], combOp: Callable[[U, U], U], depth: int = 2
    ) -> U:
        """As `aggregate`, with partial results combined in the executors, in up to `depth` rounds."""
        partials = _up_a_tree(self._consumed(summaries.fold, zeroValue, seqOp), combOp, depth)
        result: U = _combine(combOp, partials or [zeroValue])
        return result

    def max(self, key: Callable[[T_co], Any] | None = None) -> T_co:
        """The largest record; of equals, the first."""
        largest: T_co = max(_some(self._summaries(summaries.extreme, max, key)), key=key)
        return largest

    def min(self, key: Callable[[T_co], Any] | None = None) -> T_co:
        """The smallest record; of equals, the first."""
        smallest: T_co = min(_some(self._summaries(summaries.extreme, min, key)), key=key)
        return smallest

    def top(self, num: int, key: Callable[[T_co], Any] | None = None) -> list[T_co]:
        """The `num` largest records, largest first."""
        return heapq.nlargest(num, self._summaries(summaries.best, num, key, True), key=key)

    def takeOrdered(self, num: int, key: Callable[[T_co], Any] | None = None) -> list[T_co]:
        """The `num` smallest records, smallest first."""
        if num < 0:
            raise ValueError(f"The number of records to take cannot be negative, and is {num}.")
        return heapq.nsmallest(num, self._summaries(summaries.best, num, key, False), key=key) if num else []

    def countByValue(self) -> dict[T_co, int]:
        """How often each distinct record occurs."""
        totals: dict[T_co, int] = defaultdict(int)
        for counts in self._summaries(summaries.tally):
            for record, count in counts.items():
                totals[record] += count
        return totals

    def take(self, num: int) -> list[T_co]:
        """The first `num` records. It tries one partition, then as many more as seem to be needed."""
        taken: list[T_co] = []
        scanned, total = 0, self.getNumPartitions()
        while len(taken) < num and scanned < total:
            likely = int(1.5 * num * scanned / len(taken)) - scanned if taken else _MOST_GROWTH * scanned
            end = min(total, scanned + max(1, min(likely, _MOST_GROWTH * scanned)))
            head = self._capture(Consume(partial(summaries.head, num - len(taken))))
            taken += self.ctx._jobs.collect(head, range(scanned, end))
            scanned = end
        return taken[:num]

    def first(self) -> T_co:
        """The first record."""
        for record in self.take(1):
            return record
        raise ValueError("RDD is empty, so it has no first record. Test with isEmpty(), or use take(1).")

    def isEmpty(self) -> bool:
        """Whether there are no records."""
        return not self.take(1)


def _combine(function: Callable[[Any, Any], U], partials: list[U]) -> U:
    return functools.reduce(fail_on_stopiteration(function), partials)


def _some(partials: list[Any]) -> list[Any]:
    if not partials:
        raise ValueError("Can not reduce() empty RDD. Use fold() with a starting value, or test with isEmpty().")
    return partials


def _up_a_tree(partials: Any, combine: Callable[[Any, Any], Any], depth: int) -> list[Any]:
    """Shrinks an RDD of one result a partition by shuffles, for as long as a round saves the driver work."""
    if depth < 1:
        raise ValueError(f"The depth of a tree cannot be smaller than 1, and is {depth}.")
    width = partials.getNumPartitions()
    fan_in = max(2, math.ceil(width ** (1 / depth)))
    while width > fan_in + width / fan_in:
        width /= fan_in
        keyed = partials.mapPartitionsWithIndex(partial(_key_by_partition, int(width)))
        partials = keyed.reduceByKey(combine, int(width)).values()
    results: list[Any] = partials.collect()
    return results


def _key_by_partition(keys: int, index: int, records: Iterator[Any]) -> Iterator[tuple[int, Any]]:
    return ((index % keys, record) for record in records)
