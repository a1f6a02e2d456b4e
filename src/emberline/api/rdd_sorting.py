"""Sorting."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from emberline.api.partitioner import Partitioner
from emberline.api.rdd_base import T_co
from emberline.api.rdd_by_key import ByKey, PartitionFunction
from emberline.events.values import Level
from emberline.fusion.steps import Pair
from emberline.operators import map_side, sorting
from emberline.shuffle.hashing import portable_hash

if TYPE_CHECKING:
    from emberline.api.rdd import RDD

K = TypeVar("K")
V = TypeVar("V")

_ON_DISK = Level(use_disk=True, use_memory=False)


def _itself(key: Any) -> Any:
    return key


def _each_in_order(placed: RDD[Any], key: sorting.KeyFunction, ascending: bool) -> RDD[Any]:
    ordered = placed._consumed(sorting.sort_pairs, key, ascending, keeps=True)
    ordered._same_sizes_as = placed
    return ordered


class Sorting(ByKey[T_co]):
    def sortByKey(
        self: Sorting[tuple[K, V]],
        ascending: bool | None = True,
        numPartitions: int | None = None,
        keyfunc: Callable[[K], Any] = _itself,
    ) -> RDD[tuple[K, V]]:
        """Order the pairs by `keyfunc(key)`. With several partitions, this runs a job to sample the keys."""
        key, ascending = None if keyfunc is _itself else keyfunc, bool(ascending)
        count = self._partitioner_for(numPartitions, portable_hash).numPartitions
        if count <= 1:
            merged = self.coalesce(1) if self.getNumPartitions() > 1 else self
            keyed = merged._consumed(sorting.by_first_item, keeps=True)._consumed(sorting.sort_pairs, key, ascending)
            ordered = keyed.values()
            ordered.partitioner = merged.partitioner
            return ordered
        pairs = self._computed_once()
        surveys = pairs._summaries(sorting.survey, count)
        if not any(size for size, _ in surveys):
            return self  # type: ignore[return-value]
        ranges = sorting.RangePartition(sorting.choose_bounds(surveys, count, key), key, ascending)
        placed = pairs._placed(Partitioner(count, ranges), map_side.write_ranges, ordered=True)
        return _each_in_order(placed, key, ascending)

    def sortBy(
        self, keyfunc: Callable[[T_co], Any], ascending: bool = True, numPartitions: int | None = None
    ) -> RDD[T_co]:
        """Order the records by `keyfunc(record)`."""
        keyed: Sorting[tuple[Any, Any]] = self.keyBy(keyfunc)
        pairs = keyed.sortByKey(ascending, numPartitions)
        ordered = pairs.values()
        ordered._same_sizes_as = pairs._same_sizes_as
        return ordered

    def repartitionAndSortWithinPartitions(
        self: Sorting[tuple[K, V]],
        numPartitions: int | None = None,
        partitionFunc: PartitionFunction = portable_hash,
        ascending: bool = True,
        keyfunc: Callable[[K], Any] = _itself,
    ) -> RDD[tuple[K, V]]:
        """`partitionBy`, then order each partition by `keyfunc(key)`."""
        placed = self.partitionBy(numPartitions, partitionFunc)
        return _each_in_order(placed, None if keyfunc is _itself else keyfunc, ascending)

    def _computed_once(self) -> Sorting[Any]:
        """These records for a sort's two passes. Unless they are at hand anyway, the first pass leaves them on disk."""
        if self._parent is None or (self._made is not None and self._made.level is not None):
            return self
        dataset = self._capture(Pair())
        dataset.node.name += " (input of a sort)"
        self.ctx._persist(dataset, _ON_DISK)
        return self.ctx._rdd(dataset)
