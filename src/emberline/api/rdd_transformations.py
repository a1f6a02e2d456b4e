"""Transformations that need no keys."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any, TypeVar

from emberline.api.call_site import call_site
from emberline.api.partitioner import partition_count
from emberline.api.rdd_base import RDDBase, T_co
from emberline.fusion.steps import Filter, FlatMap, KeyBy, Map, MapPartition
from emberline.lineage.combinations import Cartesian, Coalesced, Zipped
from emberline.operators import map_side, numbering, summaries
from emberline.scheduler.graph import Determinism

if TYPE_CHECKING:
    from emberline.api.rdd import RDD

U = TypeVar("U")


class Transformations(RDDBase[T_co]):
    _same_sizes_as: RDDBase[Any] | None = None
    """An RDD that is cheaper to count, and has as many records in each partition."""

    def map(self, f: Callable[[T_co], U], preservesPartitioning: bool = False) -> RDD[U]:
        """Replace each record with `f(record)`."""
        return self._then(Map(f), preservesPartitioning)

    def flatMap(self, f: Callable[[T_co], Iterable[U]], preservesPartitioning: bool = False) -> RDD[U]:
        """Replace each record with all the items of `f(record)`."""
        return self._then(FlatMap(f), preservesPartitioning)

    def filter(self, f: Callable[[T_co], Any]) -> RDD[T_co]:
        """Keep the records for which `f` is true."""
        return self._then(Filter(f), True)

    def keyBy(self, f: Callable[[T_co], U]) -> RDD[tuple[U, T_co]]:
        """Make each record the pair `(f(record), record)`."""
        return self._then(KeyBy(f))

    def mapPartitions(self, f: Callable[[Iterator[T_co]], Iterable[U]], preservesPartitioning: bool = False) -> RDD[U]:
        """Replace each partition with what `f` makes of an iterator over it."""
        return self._then(MapPartition(partial(numbering.without_index, f)), preservesPartitioning)

    def mapPartitionsWithIndex(
        self, f: Callable[[int, Iterator[T_co]], Iterable[U]], preservesPartitioning: bool = False
    ) -> RDD[U]:
        """As `mapPartitions`, with the partition's number as the first argument."""
        return self._then(MapPartition(f), preservesPartitioning)

    def mapPartitionsWithSplit(
        self, f: Callable[[int, Iterator[T_co]], Iterable[U]], preservesPartitioning: bool = False
    ) -> RDD[U]:
        """The old name of `mapPartitionsWithIndex`."""
        warnings.warn("Use mapPartitionsWithIndex, the newer name of this method.", FutureWarning, stacklevel=2)
        return self.mapPartitionsWithIndex(f, preservesPartitioning)

    def glom(self) -> RDD[list[T_co]]:
        """Make each partition a single record: the list of its records."""
        return self._consumed(summaries.whole)

    def pipe(self, command: str, env: Mapping[str, str] | None = None, checkCode: bool = False) -> RDD[str]:
        """Write each partition to a command's input, a line for each record, and take the lines that it prints.

        The command is split as a shell would split it, but no shell runs. `env` is its whole environment.
        """
        from emberline.operators.pipe import pipe

        return self._consumed(pipe, command, dict(env or {}), checkCode)

    def union(self, other: RDDBase[U]) -> RDD[T_co | U]:
        """The records of both RDDs, duplicates included."""
        return self.ctx.union([self, other])

    def __add__(self, other: RDDBase[U]) -> RDD[T_co | U]:
        if not isinstance(other, RDDBase):
            raise TypeError(f"Only an RDD can be added to an RDD, not {type(other).__name__}.")
        return self.union(other)

    def cartesian(self, other: RDDBase[U]) -> RDD[tuple[T_co, U]]:
        """Every pair of a record from this RDD and one from the other."""
        return self.ctx._rdd(Cartesian(self.ctx._new_rdd_id(), call_site(), *self.ctx._datasets(self, other)))

    def zip(self, other: RDDBase[U]) -> RDD[tuple[T_co, U]]:
        """Pair records by position. Both RDDs need as many partitions, and as many records in each."""
        left, right = self.ctx._datasets(self, other)
        if left.num_partitions != right.num_partitions:
            raise ValueError(
                f"Can only zip RDDs with the same number of partitions, not {left.num_partitions} and "
                f"{right.num_partitions}. To pair records by position, join on zipWithIndex()."
            )
        return self.ctx._rdd(Zipped(self.ctx._new_rdd_id(), call_site(), left, right))

    def zipWithIndex(self) -> RDD[tuple[T_co, int]]:
        """Pair each record with its position, from 0. With several partitions, this runs a job to count them."""
        counted = self._same_sizes_as if self._same_sizes_as is not None and self._made is None else self
        sizes = counted._summaries(summaries.count) if self.getNumPartitions() > 1 else []
        return self._consumed(numbering.number, list(accumulate(sizes, initial=0)), 1)

    def zipWithUniqueId(self) -> RDD[tuple[T_co, int]]:
        """Pair each record with a distinct number, without running a job. Of n partitions, the kth uses k, k+n, ..."""
        count = self.getNumPartitions()
        return self._consumed(numbering.number, range(count), count)

    def repartition(self, numPartitions: int) -> RDD[T_co]:
        """Spread the records evenly over a new number of partitions, by a shuffle."""
        return self.coalesce(numPartitions, shuffle=True)

    def coalesce(self, numPartitions: int, shuffle: bool = False) -> RDD[T_co]:
        """Merge neighbouring partitions. Only with `shuffle` can their number grow."""
        count = partition_count(numPartitions)
        if not shuffle:
            return self.ctx._rdd(Coalesced(self.ctx._new_rdd_id(), call_site(), self._dataset, count))
        write = partial(map_side.write_evenly, num_maps=self.getNumPartitions())
        shuffled = self.ctx._shuffle(self, write, count)
        # A record's reducer depends on its position, so a rerun over another order deals the records differently.
        (writer,) = shuffled.upstream()
        if writer.node.determinism is not Determinism.DETERMINATE:
            writer.node.determinism = shuffled.node.determinism = Determinism.INDETERMINATE
        return self.ctx._rdd(shuffled)
