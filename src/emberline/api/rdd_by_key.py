"""Operations on one RDD of (key, value) pairs, and those that group plain records."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from emberline.api.helpers import fail_on_stopiteration
from emberline.api.partitioner import Partitioner, partition_count
from emberline.api.rdd_actions import Actions
from emberline.api.rdd_base import T_co
from emberline.config.execution import DEFAULT_PARALLELISM
from emberline.fusion.steps import FlatMapValues, Function, Item, MapValues
from emberline.operators import map_side, reduce_side, summaries
from emberline.records.frozen import copier
from emberline.records.groups import ResultIterable
from emberline.shuffle.hashing import portable_hash

if TYPE_CHECKING:
    from emberline.api.rdd import RDD

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
U = TypeVar("U")

PartitionFunction = Callable[[Any], int]


class ByKey(Actions[T_co]):
    def keys(self: ByKey[tuple[K, V]]) -> RDD[K]:
        """The key of each pair."""
        return self._then(Item(0))

    def values(self: ByKey[tuple[K, V]]) -> RDD[V]:
        """The value of each pair."""
        return self._then(Item(1))

    def mapValues(self: ByKey[tuple[K, V]], f: Callable[[V], U]) -> RDD[tuple[K, U]]:
        """Replace each value with `f(value)`. The keys stay where they are."""
        return self._then(MapValues(f), True)

    def flatMapValues(self: ByKey[tuple[K, V]], f: Callable[[V], Iterable[U]]) -> RDD[tuple[K, U]]:
        """Pair each key with every item of `f(value)`. The keys stay where they are."""
        return self._then(FlatMapValues(f), True)

    def partitionBy(
        self: ByKey[tuple[K, V]], numPartitions: int | None, partitionFunc: PartitionFunction = portable_hash
    ) -> RDD[tuple[K, V]]:
        """Put each pair in partition `partitionFunc(key) % numPartitions`."""
        return self._placed(self._partitioner_for(numPartitions, partitionFunc), map_side.write_pairs, ordered=True)

    def combineByKey(
        self: ByKey[tuple[K, V]],
        createCombiner: Callable[[V], U],
        mergeValue: Callable[[U, V], U],
        mergeCombiners: Callable[[U, U], U],
        numPartitions: int | None = None,
        partitionFunc: PartitionFunction = portable_hash,
    ) -> RDD[tuple[K, U]]:
        """Combine each key's values into one result, which may be of another type.

        A partition's first value for a key goes to `createCombiner` and the others to `mergeValue`; `mergeCombiners`
        then joins the partitions' results. Both merges may change and return their first argument.
        """
        return self._combined(createCombiner, mergeValue, mergeCombiners, numPartitions, partitionFunc)

    def reduceByKey(
        self: ByKey[tuple[K, V]],
        func: Callable[[V, V], V],
        numPartitions: int | None = None,
        partitionFunc: PartitionFunction = portable_hash,
    ) -> RDD[tuple[K, V]]:
        """Combine each key's values with an associative, commutative function."""
        return self._combined(None, func, func, numPartitions, partitionFunc)

    def aggregateByKey(
        self: ByKey[tuple[K, V]],
        zeroValue: U,
        seqFunc: Callable[[U, V], U],
        combFunc: Callable[[U, U], U],
        numPartitions: int | None = None,
        partitionFunc: PartitionFunction = portable_hash,
    ) -> RDD[tuple[K, U]]:
        """`aggregate` for each key, starting from the key's own copy of `zeroValue`."""
        create = partial(reduce_side.start_from, copier(zeroValue), seqFunc)
        return self._combined(create, seqFunc, combFunc, numPartitions, partitionFunc)

    def foldByKey(
        self: ByKey[tuple[K, V]],
        zeroValue: V,
        func: Callable[[V, V], V],
        numPartitions: int | None = None,
        partitionFunc: PartitionFunction = portable_hash,
    ) -> RDD[tuple[K, V]]:
        """`fold` for each key, starting from the key's own copy of `zeroValue`."""
        return self.aggregateByKey(zeroValue, func, func, numPartitions, partitionFunc)

    def groupByKey(
        self: ByKey[tuple[K, V]], numPartitions: int | None = None, partitionFunc: PartitionFunction = portable_hash
    ) -> RDD[tuple[K, ResultIterable[V]]]:
        """Pair each key with all its values. To sum or count them, `reduceByKey` moves far less data."""
        write = partial(map_side.write_groups, exact=True)
        return self._placed(self._partitioner_for(numPartitions, partitionFunc), write)._consumed(
            reduce_side.group, keeps=True
        )

    def groupBy(
        self, f: Callable[[T_co], K], numPartitions: int | None = None, partitionFunc: PartitionFunction = portable_hash
    ) -> RDD[tuple[K, ResultIterable[T_co]]]:
        """Group the records by `f(record)`."""
        keyed: ByKey[tuple[K, Any]] = self.keyBy(f)
        return keyed.groupByKey(numPartitions, partitionFunc)

    def distinct(self, numPartitions: int | None = None) -> RDD[T_co]:
        """The records without duplicates."""
        count = self._partitioner_for(numPartitions, portable_hash).numPartitions
        shuffled = self.ctx._shuffle(self, map_side.write_distinct, count, ordered=False)
        return self.ctx._rdd(shuffled)._consumed(reduce_side.distinct)

    def collectAsMap(self: ByKey[tuple[K, V]]) -> dict[K, V]:
        """The pairs as a dict on the driver. Of a repeated key, the last value stays."""
        return dict(self.collect())

    def countByKey(self: ByKey[tuple[K, V]]) -> dict[K, int]:
        """How many pairs each key has."""
        return self.keys().countByValue()

    def reduceByKeyLocally(self: ByKey[tuple[K, V]], func: Callable[[V, V], V]) -> dict[K, V]:
        """As `reduceByKey`, but with no shuffle: the partitions' results are merged into a dict on the driver."""
        merged: dict[K, V] = {}
        merge = fail_on_stopiteration(func)
        for table in self._summaries(summaries.reduce_by_key, func):
            for key, value in table.items():
                merged[key] = merge(merged[key], value) if key in merged else value
        return merged

    def lookup(self: ByKey[tuple[K, V]], key: K) -> list[V]:
        """The values of one key. If the RDD has a partitioner, only the key's partition is read."""
        matches = self.filter(lambda pair: pair[0] == key).values()
        if self.partitioner is None:
            return matches.collect()
        # Only an executor can tell the partition: the driver's hash seed is not theirs.
        partitions = self.ctx.parallelize([key], 1).map(self.partitioner).collect()
        return self.ctx._jobs.collect(matches._dataset, partitions)

    def _partitioner_for(self, numPartitions: int | None, function: PartitionFunction) -> Partitioner:
        if numPartitions is None:
            # An RDD with no partitions stays so; any other has its count checked.
            return Partitioner(self.ctx._settings[DEFAULT_PARALLELISM] or self.getNumPartitions(), function)
        return Partitioner(partition_count(numPartitions), function)

    def _placed(self, partitioner: Partitioner, write: Function, ordered: bool = False) -> RDD[Any]:
        """This RDD if it already has the partitioner; else what `write` sends through a shuffle."""
        if self.partitioner == partitioner:
            return self  # type: ignore[return-value]
        shuffled = self.ctx._shuffle(self, write, partitioner.numPartitions, partitioner.partitionFunc, ordered)
        return self.ctx._rdd(shuffled, partitioner)

    def _combined(
        self,
        create: Function | None,
        merge: Function,
        merge_combiners: Function,
        numPartitions: int | None,
        partitionFunc: PartitionFunction,
    ) -> RDD[Any]:
        write = partial(map_side.write_combined, create=create, merge=merge)
        placed = self._placed(self._partitioner_for(numPartitions, partitionFunc), write)
        if placed is not self:  # the map tasks have already made combiners
            create, merge = None, merge_combiners
        return placed._consumed(reduce_side.combine, create, merge, merge_combiners, keeps=True)
