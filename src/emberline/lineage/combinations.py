"""Datasets that put their parents' partitions together without a shuffle."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, zip_longest
from typing import Any

from emberline.events.values import CallSite
from emberline.lineage.dataset import Dataset
from emberline.lineage.flow import Flow
from emberline.lineage.task import Task
from emberline.scheduler.graph import Axis, NarrowDependency, Offset, Runs


class Union(Dataset):
    """The parents' partitions, one after another."""

    def __init__(self, rdd_id: int, call_site: CallSite, parents: Sequence[Dataset]) -> None:
        self._starts = list(accumulate((parent.num_partitions for parent in parents), initial=0))
        super().__init__(rdd_id, "union", call_site, self._starts[-1], parents)
        self.node.dependencies = tuple(
            NarrowDependency(parent.node, Offset(start, parent.num_partitions))
            for parent, start in zip(parents, self._starts, strict=False)
        )

    def compute(self, split: int, task: Task) -> Flow:
        index = bisect_right(self._starts, split) - 1
        return self.parents[index].flow(split - self._starts[index], task)


class AlignedUnion(Dataset):
    """A union of parents with one partitioner: partition i is all their partitions i."""

    def __init__(self, rdd_id: int, call_site: CallSite, parents: Sequence[Dataset]) -> None:
        super().__init__(rdd_id, "union", call_site, parents[0].num_partitions, parents)

    def compute(self, split: int, task: Task) -> Iterable[Any]:
        return _concatenate(parent.flow(split, task) for parent in self.parents)


class Coalesced(Dataset):
    """Each partition is a run of the parent's."""

    def __init__(self, rdd_id: int, call_site: CallSite, parent: Dataset, num_partitions: int) -> None:
        super().__init__(rdd_id, "coalesce", call_site, min(num_partitions, parent.num_partitions), [parent])
        self._run = Runs(parent.num_partitions, self.num_partitions)
        self.node.dependencies = (NarrowDependency(parent.node, self._run),)

    def compute(self, split: int, task: Task) -> Iterable[Any]:
        run = self._run(split)
        if len(run) == 1:
            return self.parents[0].flow(run[0], task)
        return _concatenate(self.parents[0].flow(index, task) for index in run)


class Zipped(Dataset):
    def __init__(self, rdd_id: int, call_site: CallSite, left: Dataset, right: Dataset) -> None:
        super().__init__(rdd_id, "zip", call_site, left.num_partitions, [left, right])

    def compute(self, split: int, task: Task) -> Iterator[tuple[Any, Any]]:
        missing = object()
        left, right = self.parents
        for pair in zip_longest(left.flow(split, task), right.flow(split, task), fillvalue=missing):
            if pair[0] is missing or pair[1] is missing:
                raise ValueError(
                    "Can only zip RDDs with the same number of records in each partition, and partition "
                    f"{split} differs. To pair records by position, join on zipWithIndex()."
                )
            yield pair


class Cartesian(Dataset):
    def __init__(self, rdd_id: int, call_site: CallSite, left: Dataset, right: Dataset) -> None:
        width = right.num_partitions
        super().__init__(rdd_id, "cartesian", call_site, left.num_partitions * width, [left, right])
        self.node.dependencies = (
            NarrowDependency(left.node, Axis(width, left.num_partitions)),
            NarrowDependency(right.node, Axis(1, width)),
        )

    def compute(self, split: int, task: Task) -> Iterator[tuple[Any, Any]]:
        left, right = self.parents
        row, column = divmod(split, right.num_partitions)
        rights = list(right.flow(column, task))
        return ((first, second) for first in left.flow(row, task) for second in rights)


def _concatenate(flows: Iterable[Flow]) -> Iterator[Any]:
    for flow in flows:
        yield from flow
