"""RDD: PySpark's names and signatures, over a `LazyDataset`."""

from __future__ import annotations

import functools
import operator
import os
import random
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from importlib import import_module
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Self, TypeVar

from emberline.api.engine import actions, labels, shuffles, sources
from emberline.api.engine.call_site import call_site
from emberline.api.engine.checkpoints import with_disk
from emberline.api.engine.lazy import LazyDataset
from emberline.api.engine.shuffles import PartitionFunction
from emberline.api.helpers import fail_on_stopiteration
from emberline.api.values import histogram, samplers
from emberline.api.values.approximate import BoundedFloat, estimate_mean, estimate_sum
from emberline.api.values.partitioner import Partitioner, partition_count
from emberline.api.values.samplers import RDDRangeSampler, RDDSampler, RDDStratifiedSampler
from emberline.api.values.stat_counter import StatCounter
from emberline.api.values.storage_level import StorageLevel
from emberline.errors import IllegalArgumentException, JobFailedError, Py4JJavaError, PySparkRuntimeError
from emberline.errors.scope import UnsupportedAttributeError, outside_core
from emberline.fusion.steps import Filter, FlatMap, FlatMapValues, Item, KeyBy, Map, MapPartition, MapValues
from emberline.operators import numbering, summaries
from emberline.records.frozen import copier
from emberline.records.result_iterable import ResultIterable
from emberline.shuffle.hashing import portable_hash

if TYPE_CHECKING:
    from emberline.lineage.dataset import Dataset
    from emberline.lineage.flow import AnyStep

T_co = TypeVar("T_co", covariant=True)
K = TypeVar("K", bound=Hashable)
U = TypeVar("U")
V = TypeVar("V")
W = TypeVar("W")

Path = str | os.PathLike[str]

_LEAST_RELATIVE_ERROR = 0.000017


def _itself(key: Any) -> Any:
    return key


class RDD(Generic[T_co]):
    """A partitioned collection that is computed on demand, and computed again if part of it is lost.

    Transformations give a new RDD and run nothing. Actions run a job.
    """

    is_checkpointed = False
    _resource_profile: Any = None
    _jrdd_deserializer: Any = None

    def __init__(self, jrdd: Callable[[], Dataset], ctx: Any, jrdd_deserializer: Any = None) -> None:
        """`jrdd` makes the dataset when it is first needed. Another RDD's `_jrdd` will do. `ctx` is a SparkContext."""
        self.ctx = ctx
        self._lazy = LazyDataset(ctx.engine, jrdd)

    @property
    def partitioner(self) -> Partitioner | None:
        """How the keys are known to be placed."""
        return self._lazy.partitioner

    @partitioner.setter
    def partitioner(self, partitioner: Partitioner | None) -> None:
        self._lazy.partitioner = partitioner

    @property
    def context(self) -> Any:
        """The context that made this RDD."""
        return self.ctx

    def id(self) -> int:
        """A number that no other RDD of this context has."""
        return self._lazy.dataset.id

    def getNumPartitions(self) -> int:
        """How many partitions there are."""
        return self._lazy.num_partitions

    def __repr__(self) -> str:
        return labels.label(self._lazy.dataset)

    def __getnewargs__(self) -> NoReturn:
        raise PySparkRuntimeError(
            "An RDD is used inside a task, or is being broadcast. Only the driver can transform an RDD or run an "
            "action on it (SPARK-5063). Join the two RDDs, or collect this one first and broadcast the result.",
            errorClass="RDD_TRANSFORM_ONLY_VALID_ON_DRIVER",
        )

    # Transformations that need no keys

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
        return self._then(MapPartition(f, indexed=False), preservesPartitioning)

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
        return self._derived(self._lazy.then(summaries.Glom()))

    def pipe(self, command: str, env: Mapping[str, str] | None = None, checkCode: bool = False) -> RDD[str]:
        """Write each partition to a command's input, a line for each record, and take the lines that it prints.

        The command is split as a shell would split it, but no shell runs. `env` is its whole environment.
        """
        from emberline.operators.pipe import Pipe

        return self._derived(self._lazy.then(Pipe(command, dict(env or {}), checkCode)))

    def union(self, other: RDD[U]) -> RDD[T_co | U]:
        """The records of both RDDs, duplicates included."""
        return self._derived(sources.union(self._lazy.engine, self._with(other)))

    def __add__(self, other: RDD[U]) -> RDD[T_co | U]:
        if not isinstance(other, RDD):
            raise TypeError(f"Only an RDD can be added to an RDD, not {type(other).__name__}.")
        return self.union(other)

    def cartesian(self, other: RDD[U]) -> RDD[tuple[T_co, U]]:
        """Every pair of a record from this RDD and one from the other."""
        return self._derived(sources.cartesian(*self._with(other)))

    def zip(self, other: RDD[U]) -> RDD[tuple[T_co, U]]:
        """Pair records by position. Both RDDs need as many partitions, and as many records in each."""
        return self._derived(sources.zipped(*self._with(other)))

    def zipWithIndex(self) -> RDD[tuple[T_co, int]]:
        """Pair each record with its position, from 0. With several partitions, this runs a job to count them."""
        lazy = self._lazy
        counted = lazy.same_sizes_as if lazy.same_sizes_as is not None and lazy.made is None else lazy
        sizes = counted.summarize(summaries.Count()) if lazy.num_partitions > 1 else []
        return self._derived(lazy.then(numbering.Number(list(accumulate(sizes, initial=0)), 1)))

    def zipWithUniqueId(self) -> RDD[tuple[T_co, int]]:
        """Pair each record with a distinct number, without running a job. Of n partitions, the kth uses k, k+n, ..."""
        count = self.getNumPartitions()
        return self._derived(self._lazy.then(numbering.Number(range(count), count)))

    def repartition(self, numPartitions: int) -> RDD[T_co]:
        """Spread the records evenly over a new number of partitions, by a shuffle."""
        return self.coalesce(numPartitions, shuffle=True)

    def coalesce(self, numPartitions: int, shuffle: bool = False) -> RDD[T_co]:
        """Merge neighbouring partitions. Only with `shuffle` can their number grow."""
        merge = shuffles.repartition if shuffle else sources.coalesce
        return self._derived(merge(self._lazy, partition_count(numPartitions)))

    def barrier(self) -> RDDBarrier[T_co]:
        """Start a stage whose tasks all run at once, and can wait for each other."""
        return RDDBarrier(self)

    # By key

    def keys(self: RDD[tuple[K, V]]) -> RDD[K]:
        """The key of each pair."""
        return self._then(Item(0))

    def values(self: RDD[tuple[K, V]]) -> RDD[V]:
        """The value of each pair."""
        return self._then(Item(1))

    def mapValues(self: RDD[tuple[K, V]], f: Callable[[V], U]) -> RDD[tuple[K, U]]:
        """Replace each value with `f(value)`. The keys stay where they are."""
        return self._then(MapValues(f), True)

    def flatMapValues(self: RDD[tuple[K, V]], f: Callable[[V], Iterable[U]]) -> RDD[tuple[K, U]]:
        """Pair each key with every item of `f(value)`. The keys stay where they are."""
        return self._then(FlatMapValues(f), True)

    def partitionBy(
        self: RDD[tuple[K, V]], numPartitions: int | None, partitionFunc: PartitionFunction = portable_hash
    ) -> RDD[tuple[K, V]]:
        """Put each pair in partition `partitionFunc(key) % numPartitions`."""
        partitioner = shuffles.partitioner_for(self._lazy, numPartitions, partitionFunc)
        return self._derived(shuffles.partition(self._lazy, partitioner))

    def combineByKey(
        self: RDD[tuple[K, V]],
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
        partitioner = shuffles.partitioner_for(self._lazy, numPartitions, partitionFunc)
        return self._derived(shuffles.combine(self._lazy, partitioner, createCombiner, mergeValue, mergeCombiners))

    def reduceByKey(
        self: RDD[tuple[K, V]],
        func: Callable[[V, V], V],
        numPartitions: int | None = None,
        partitionFunc: PartitionFunction = portable_hash,
    ) -> RDD[tuple[K, V]]:
        """Combine each key's values with an associative, commutative function."""
        partitioner = shuffles.partitioner_for(self._lazy, numPartitions, partitionFunc)
        return self._derived(shuffles.combine(self._lazy, partitioner, None, func, func))

    def aggregateByKey(
        self: RDD[tuple[K, V]],
        zeroValue: U,
        seqFunc: Callable[[U, V], U],
        combFunc: Callable[[U, U], U],
        numPartitions: int | None = None,
        partitionFunc: PartitionFunction = portable_hash,
    ) -> RDD[tuple[K, U]]:
        """`aggregate` for each key, starting from the key's own copy of `zeroValue`."""
        partitioner = shuffles.partitioner_for(self._lazy, numPartitions, partitionFunc)
        return self._derived(shuffles.aggregate(self._lazy, partitioner, zeroValue, seqFunc, combFunc))

    def foldByKey(
        self: RDD[tuple[K, V]],
        zeroValue: V,
        func: Callable[[V, V], V],
        numPartitions: int | None = None,
        partitionFunc: PartitionFunction = portable_hash,
    ) -> RDD[tuple[K, V]]:
        """`fold` for each key, starting from the key's own copy of `zeroValue`."""
        return self.aggregateByKey(zeroValue, func, func, numPartitions, partitionFunc)

    def groupByKey(
        self: RDD[tuple[K, V]], numPartitions: int | None = None, partitionFunc: PartitionFunction = portable_hash
    ) -> RDD[tuple[K, ResultIterable[V]]]:
        """Pair each key with all its values. To sum or count them, `reduceByKey` moves far less data."""
        partitioner = shuffles.partitioner_for(self._lazy, numPartitions, partitionFunc)
        return self._derived(shuffles.group(self._lazy, partitioner))

    def groupBy(
        self, f: Callable[[T_co], K], numPartitions: int | None = None, partitionFunc: PartitionFunction = portable_hash
    ) -> RDD[tuple[K, ResultIterable[T_co]]]:
        """Group the records by `f(record)`."""
        keyed: RDD[tuple[K, Any]] = self.keyBy(f)
        return keyed.groupByKey(numPartitions, partitionFunc)

    def distinct(self, numPartitions: int | None = None) -> RDD[T_co]:
        """The records without duplicates."""
        return self._derived(shuffles.distinct(self._lazy, numPartitions))

    def collectAsMap(self: RDD[tuple[K, V]]) -> dict[K, V]:
        """The pairs as a dict on the driver. Of a repeated key, the last value stays."""
        return dict(self.collect())

    def countByKey(self: RDD[tuple[K, V]]) -> dict[K, int]:
        """How many pairs each key has."""
        return self.keys().countByValue()

    def reduceByKeyLocally(self: RDD[tuple[K, V]], func: Callable[[V, V], V]) -> dict[K, V]:
        """As `reduceByKey`, but with no shuffle: the partitions' results are merged into a dict on the driver."""
        merged: dict[K, V] = {}
        merge = fail_on_stopiteration(func)
        for table in self._lazy.summarize(summaries.ReduceByKeyLocally(func)):
            for key, value in table.items():
                merged[key] = merge(merged[key], value) if key in merged else value
        return merged

    def lookup(self: RDD[tuple[K, V]], key: K) -> list[V]:
        """The values of one key. If the RDD has a partitioner, only the key's partition is read."""
        return actions.look_up(self._lazy, key)

    # Joins

    def join(
        self: RDD[tuple[K, V]], other: RDD[tuple[K, W]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[V, W]]]:
        """`(key, (mine, theirs))` for every two pairs that share a key."""
        return self._derived(shuffles.join(self._with(other), numPartitions, "inner"))

    def leftOuterJoin(
        self: RDD[tuple[K, V]], other: RDD[tuple[K, W]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[V, W | None]]]:
        """As `join`, with `(key, (mine, None))` for my pairs that have no match."""
        return self._derived(shuffles.join(self._with(other), numPartitions, "left"))

    def rightOuterJoin(
        self: RDD[tuple[K, V]], other: RDD[tuple[K, W]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[V | None, W]]]:
        """As `join`, with `(key, (None, theirs))` for their pairs that have no match."""
        return self._derived(shuffles.join(self._with(other), numPartitions, "right"))

    def fullOuterJoin(
        self: RDD[tuple[K, V]], other: RDD[tuple[K, W]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[V | None, W | None]]]:
        """As `join`, with the unmatched pairs of both sides too."""
        return self._derived(shuffles.join(self._with(other), numPartitions, "full"))

    def cogroup(
        self: RDD[tuple[K, V]], other: RDD[tuple[K, W]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[ResultIterable[V], ResultIterable[W]]]]:
        """For each key of either RDD, `(key, (my values, their values))`."""
        return self._derived(shuffles.join(self._with(other), numPartitions, "cogroup"))

    def groupWith(
        self: RDD[tuple[K, Any]], other: RDD[tuple[K, Any]], *others: RDD[tuple[K, Any]]
    ) -> RDD[tuple[K, tuple[ResultIterable[Any], ...]]]:
        """`cogroup` for any number of RDDs."""
        return self._derived(shuffles.join(self._with(other, *others), None, "cogroup"))

    def subtractByKey(
        self: RDD[tuple[K, V]], other: RDD[tuple[K, Any]], numPartitions: int | None = None
    ) -> RDD[tuple[K, V]]:
        """My pairs whose key is not in the other RDD."""
        return self._derived(shuffles.subtract_by_key(self._with(other), numPartitions))

    def subtract(self, other: RDD[Any], numPartitions: int | None = None) -> RDD[T_co]:
        """My records that are not in the other RDD. Duplicates stay."""
        return self._derived(shuffles.subtract(self._with(other), numPartitions))

    def intersection(self, other: RDD[Any]) -> RDD[T_co]:
        """The distinct records that are in both RDDs."""
        return self._derived(shuffles.intersect(self._with(other)))

    # Sorting

    def sortByKey(
        self: RDD[tuple[K, V]],
        ascending: bool | None = True,
        numPartitions: int | None = None,
        keyfunc: Callable[[K], Any] = _itself,
    ) -> RDD[tuple[K, V]]:
        """Order the pairs by `keyfunc(key)`. With several partitions, this runs a job to sample the keys."""
        key = None if keyfunc is _itself else keyfunc
        return self._derived(shuffles.sort(self._lazy, numPartitions, key, bool(ascending)))

    def sortBy(
        self, keyfunc: Callable[[T_co], Any], ascending: bool = True, numPartitions: int | None = None
    ) -> RDD[T_co]:
        """Order the records by `keyfunc(record)`."""
        keyed: RDD[tuple[Any, Any]] = self.keyBy(keyfunc)
        pairs = keyed.sortByKey(ascending, numPartitions)
        ordered = pairs.values()
        ordered._lazy.same_sizes_as = pairs._lazy.same_sizes_as
        return ordered

    def repartitionAndSortWithinPartitions(
        self: RDD[tuple[K, V]],
        numPartitions: int | None = None,
        partitionFunc: PartitionFunction = portable_hash,
        ascending: bool = True,
        keyfunc: Callable[[K], Any] = _itself,
    ) -> RDD[tuple[K, V]]:
        """`partitionBy`, then order each partition by `keyfunc(key)`."""
        placed, key = self.partitionBy(numPartitions, partitionFunc), None if keyfunc is _itself else keyfunc
        return self._derived(shuffles.sort_each_partition(placed._lazy, key, ascending))

    # Sampling. For a given seed these are the samples that PySpark takes.

    def sample(self, withReplacement: bool, fraction: float, seed: int | None = None) -> RDD[T_co]:
        """Keep each record with probability `fraction`; with replacement, that many times on average."""
        if not fraction >= 0:
            raise ValueError(f"The fraction must be nonnegative, not {fraction}.")
        return self.mapPartitionsWithIndex(RDDSampler(withReplacement, fraction, seed).func, True)

    def sampleByKey(
        self: RDD[tuple[K, V]], withReplacement: bool, fractions: Mapping[K, float], seed: int | None = None
    ) -> RDD[tuple[K, V]]:
        """As `sample`, with a fraction for each key."""
        for key, fraction in fractions.items():
            if not fraction >= 0:
                raise AssertionError(f"Negative fraction value: {fraction} for the key {key!r}.")
        return self.mapPartitionsWithIndex(RDDStratifiedSampler(withReplacement, fractions, seed).func, True)

    def randomSplit(self, weights: Sequence[float], seed: int | None = None) -> list[RDD[T_co]]:
        """Split the records among as many RDDs as there are weights, in proportion to them."""
        total = float(sum(weights))
        if not (all(weight >= 0 for weight in weights) and total > 0):
            raise ValueError(f"Weights must be nonnegative, with a positive sum, and are {list(weights)}.")
        seed = random.randrange(2**32) if seed is None else seed
        cuts = accumulate((weight / total for weight in weights), initial=0.0)
        return [self.mapPartitionsWithIndex(RDDRangeSampler(*bounds, seed).func, True) for bounds in pairwise(cuts)]

    def takeSample(self, withReplacement: bool, num: int, seed: int | None = None) -> list[T_co]:
        """`num` records picked at random; without replacement, no more than there are."""
        if not 0 <= num <= samplers.LARGEST_SAMPLE:
            raise ValueError(f"The sample size must be from 0 to {samplers.LARGEST_SAMPLE}, not {num}.")
        total = self.count() if num else 0
        if not total:
            return []
        generator = random.Random(seed)
        if num >= total and not withReplacement:
            picked = self.collect()
        else:
            fraction = samplers.generous_fraction(num, total, withReplacement)
            while len(picked := self.sample(withReplacement, fraction, seed).collect()) < num:
                seed = generator.randint(0, sys.maxsize)
        generator.shuffle(picked)
        return picked[:num]

    # Actions

    def collect(self) -> list[T_co]:
        """All the records, in order."""
        return self._lazy.collect()

    def collectWithJobGroup(self, groupId: str, description: str, interruptOnCancel: bool = False) -> list[T_co]:
        """`setJobGroup`, then `collect`."""
        warnings.warn("Call sc.setJobGroup() and then collect().", FutureWarning, stacklevel=2)
        self.ctx.setJobGroup(groupId, description, interruptOnCancel)
        return self.collect()

    def toLocalIterator(self, prefetchPartitions: bool = False) -> Iterator[T_co]:
        """The records in order, a job for each partition, so that the driver holds only one (two, with prefetch)."""
        return self._lazy.engine.one_by_one(self._lazy.dataset, prefetchPartitions, call_site())

    def foreach(self, f: Callable[[T_co], object]) -> None:
        """Call `f` on each record, in the executors."""
        self.map(f).count()

    def foreachPartition(self, f: Callable[[Iterator[T_co]], object]) -> None:
        """Call `f` on an iterator over each partition, in the executors."""
        self._lazy.then(MapPartition(partial(summaries.visit, f), indexed=False)).summarize(summaries.Count())

    def count(self) -> int:
        """How many records there are."""
        return sum(self._lazy.summarize(summaries.Count()))

    def sum(self) -> Any:
        """The records added up; 0 if there are none."""
        return functools.reduce(operator.add, self._lazy.summarize(summaries.Sum()), 0)

    def reduce(self, f: Callable[[T_co, T_co], Any]) -> T_co:
        """Combine the records with an associative, commutative function."""
        result: T_co = _combine(f, _some(self._lazy.summarize(summaries.Reduce(f))))
        return result

    def fold(self, zeroValue: U, op: Callable[[Any, Any], Any]) -> U:
        """As `reduce`, but each partition, and then the driver, starts from its own copy of `zeroValue`."""
        return self.aggregate(zeroValue, op, op)

    def aggregate(self, zeroValue: U, seqOp: Callable[[U, T_co], U], combOp: Callable[[U, U], U]) -> U:
        """Fold each partition with `seqOp`, then fold the results with `combOp`. Both may work in place."""
        zero: U = copier(zeroValue)()
        partials: list[U] = self._lazy.summarize(summaries.Fold(seqOp, zeroValue))
        return _combine(combOp, [zero, *partials])

    def treeReduce(self, f: Callable[[T_co, T_co], Any], depth: int = 2) -> T_co:
        """As `reduce`, with partial results combined in the executors, in up to `depth` rounds."""
        result: T_co = _combine(f, _some(actions.up_a_tree(self._lazy.then(summaries.Reduce(f)), f, depth)))
        return result

    def treeAggregate(
        self, zeroValue: U, seqOp: Callable[[U, T_co], U], combOp: Callable[[U, U], U], depth: int = 2
    ) -> U:
        """As `aggregate`, with partial results combined in the executors, in up to `depth` rounds."""
        partials = actions.up_a_tree(self._lazy.then(summaries.Fold(seqOp, zeroValue)), combOp, depth)
        result: U = _combine(combOp, partials or [zeroValue])
        return result

    def max(self, key: Callable[[T_co], Any] | None = None) -> T_co:
        """The largest record; of equals, the first."""
        return self._extreme(summaries.Extreme(True, key))

    def min(self, key: Callable[[T_co], Any] | None = None) -> T_co:
        """The smallest record; of equals, the first."""
        return self._extreme(summaries.Extreme(False, key))

    def _extreme(self, sink: summaries.Extreme) -> T_co:
        best: T_co = _combine(sink.better, _some(self._lazy.summarize(sink)))
        return best

    def top(self, num: int, key: Callable[[T_co], Any] | None = None) -> list[T_co]:
        """The `num` largest records, largest first."""
        return self._best(summaries.Top(num, True, key))

    def takeOrdered(self, num: int, key: Callable[[T_co], Any] | None = None) -> list[T_co]:
        """The `num` smallest records, smallest first."""
        if num < 0:
            raise ValueError(f"The number of records to take cannot be negative, and is {num}.")
        return self._best(summaries.Top(num, False, key)) if num else []

    def _best(self, sink: summaries.Top) -> list[T_co]:
        return _combine(sink.best, self._lazy.summarize(sink) or [[]])

    def countByValue(self) -> dict[T_co, int]:
        """How often each distinct record occurs."""
        totals: dict[T_co, int] = defaultdict(int)
        for counts in self._lazy.summarize(summaries.CountByValue()):
            for record, count in counts.items():
                totals[record] += count
        return totals

    def take(self, num: int) -> list[T_co]:
        """The first `num` records. It tries one partition, then as many more as seem to be needed."""
        return actions.take(self._lazy, num)

    def first(self) -> T_co:
        """The first record."""
        for record in self.take(1):
            return record
        raise ValueError("RDD is empty, so it has no first record. Test with isEmpty(), or use take(1).")

    def isEmpty(self) -> bool:
        """Whether there are no records."""
        return not self.take(1)

    # Statistics, and approximate actions

    def stats(self) -> StatCounter:
        """Count, mean, variance, minimum and maximum, in one pass."""
        counters: list[StatCounter] = self._lazy.summarize(summaries.Stats(StatCounter))
        return functools.reduce(StatCounter.mergeStats, counters or [StatCounter()])

    def mean(self) -> float:
        """The arithmetic mean."""
        return self.stats().mean()

    def variance(self) -> float:
        """The population variance."""
        return self.stats().variance()

    def stdev(self) -> float:
        """The population standard deviation."""
        return self.stats().stdev()

    def sampleVariance(self) -> float:
        """The variance as estimated from a sample, dividing by one less than the count."""
        return self.stats().sampleVariance()

    def sampleStdev(self) -> float:
        """The square root of `sampleVariance`."""
        return self.stats().sampleStdev()

    def histogram(self, buckets: int | Sequence[Any]) -> tuple[Sequence[Any], list[int]]:
        """The bucket edges, and the count of records in each bucket.

        `buckets` is a number of equal buckets from the minimum to the maximum, or the edges in rising order. A bucket
        includes its lower edge, and the last one its upper edge too. None, NaN and outliers are not counted.
        """
        values = self.filter(histogram.is_comparable)
        if isinstance(buckets, int):
            if buckets < 1:
                raise ValueError(f"The number of buckets must be at least 1, not {buckets}.")
            edges, width = histogram.even_edges(values.mapPartitions(histogram.range_of).collect(), buckets)
        elif isinstance(buckets, list | tuple):
            edges, width = buckets, histogram.common_width(buckets)
        else:
            raise TypeError(f"buckets should be a number, or a list or tuple of edges, not {type(buckets).__name__}.")
        counts = values.mapPartitions(partial(histogram.count_into, edges, width)).collect()
        return edges, [sum(column) for column in zip([0] * (len(edges) - 1), *counts, strict=True)]

    def countApprox(self, timeout: int, confidence: float = 0.95) -> int:
        """The count, estimated from the partitions that finish within `timeout` milliseconds."""
        counts = _in_time(self._lazy.then(summaries.Count()), timeout, confidence)
        return int(estimate_sum(counts, self.getNumPartitions(), confidence))

    def sumApprox(self, timeout: int, confidence: float = 0.95) -> BoundedFloat:
        """The sum and its bounds, estimated from the partitions that finish within `timeout` milliseconds."""
        subtotals = _in_time(self._lazy.then(summaries.Sum()), timeout, confidence)
        return estimate_sum(subtotals, self.getNumPartitions(), confidence)

    def meanApprox(self, timeout: int, confidence: float = 0.95) -> BoundedFloat:
        """The mean and its bounds, estimated from the partitions that finish within `timeout` milliseconds."""
        counters = _in_time(self._lazy.then(Map(float)).then(summaries.Stats(StatCounter)), timeout, confidence)
        return estimate_mean(counters, self.getNumPartitions(), confidence)

    def countApproxDistinct(self, relativeSD: float = 0.05) -> int:
        """About how many distinct records there are, with no shuffle. `relativeSD` bounds the standard error."""
        from emberline.operators import sketch

        if relativeSD < _LEAST_RELATIVE_ERROR:
            raise ValueError(
                f"relativeSD must be at least {_LEAST_RELATIVE_ERROR}. Use distinct().count() to be exact."
            )
        size = sketch.sketch_size(relativeSD)
        return sketch.estimate(size, self._lazy.summarize(sketch.SmallestHashes(size)))

    # Saving. Each save makes a new folder with a file for each partition, which appears whole or not at all.

    def saveAsTextFile(self, path: Path, compressionCodecClass: str | None = None) -> None:
        """Save a line for each record: its `str` in UTF-8, or bytes as they are."""
        from emberline.api.engine import outputs

        outputs.save_text(self._lazy, path, compressionCodecClass)

    def saveAsPickleFile(self, path: Path, batchSize: int = 10) -> None:
        """Save any picklable records, `batchSize` to a pickle, for `pickleFile` to read."""
        from emberline.api.engine import outputs

        outputs.save_pickles(self._lazy, path, batchSize)

    def saveAsSequenceFile(self, path: Path, compressionCodecClass: str | None = None) -> None:
        """Save pairs as SequenceFiles. The first pair decides the Writable classes."""
        self.saveAsHadoopFile(
            path, "org.apache.hadoop.mapred.SequenceFileOutputFormat", compressionCodecClass=compressionCodecClass
        )

    def saveAsHadoopFile(
        self,
        path: Path,
        outputFormatClass: str,
        keyClass: str | None = None,
        valueClass: str | None = None,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: dict[str, str] | None = None,
        compressionCodecClass: str | None = None,
    ) -> None:
        """Save pairs as TextOutputFormat or SequenceFileOutputFormat would."""
        from emberline.api.engine import outputs

        names = (keyClass, valueClass), (keyConverter, valueConverter)
        outputs.save_pairs(self._lazy, path, outputFormatClass, *names, conf, compressionCodecClass, new_api=False)

    def saveAsNewAPIHadoopFile(
        self,
        path: Path,
        outputFormatClass: str,
        keyClass: str | None = None,
        valueClass: str | None = None,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: dict[str, str] | None = None,
    ) -> None:
        """As `saveAsHadoopFile`, with files named part-r-00000 and so on."""
        from emberline.api.engine import outputs

        names = (keyClass, valueClass), (keyConverter, valueConverter)
        outputs.save_pairs(self._lazy, path, outputFormatClass, *names, conf, new_api=True)

    def saveAsHadoopDataset(
        self, conf: dict[str, str], keyConverter: str | None = None, valueConverter: str | None = None
    ) -> None:
        """As `saveAsHadoopFile`, with the path, the format and the classes in `conf`."""
        from emberline.api.engine import outputs

        outputs.save_as_configured(self._lazy, conf, (keyConverter, valueConverter), new_api=False)

    def saveAsNewAPIHadoopDataset(
        self, conf: dict[str, str], keyConverter: str | None = None, valueConverter: str | None = None
    ) -> None:
        """As `saveAsNewAPIHadoopFile`, with the path, the format and the classes in `conf`."""
        from emberline.api.engine import outputs

        outputs.save_as_configured(self._lazy, conf, (keyConverter, valueConverter), new_api=True)

    # Caching, checkpoints and lineage

    def name(self) -> str | None:
        """The name given by `setName`. An RDD read from files starts with their path."""
        return self._lazy.name

    def setName(self, name: str) -> Self:
        """Name this RDD in the UI and the event log."""
        self._lazy.name = self._lazy.dataset.node.name = name
        return self

    @property
    def is_cached(self) -> bool:
        return self._lazy.level is not None

    @is_cached.setter
    def is_cached(self, value: bool) -> None:
        """Subclasses written for PySpark assign this. Here it follows from the storage level."""

    def cache(self) -> Self:
        """Keep the partitions in memory once they have been computed."""
        return self.persist(StorageLevel.MEMORY_ONLY)

    def persist(self, storageLevel: StorageLevel = StorageLevel.MEMORY_ONLY) -> Self:
        """Keep the partitions at this level once they have been computed."""
        dataset, level = self._lazy.dataset, storageLevel._level()
        if self._lazy.engine.checkpoints.is_local(dataset):
            level = with_disk(level)
        elif dataset.level not in (None, level):
            raise Py4JJavaError(
                f"Cannot change storage level of an RDD after it was already assigned a level "
                f"({self.getStorageLevel()}). Call unpersist() first."
            )
        self._lazy.engine.persist(dataset, level)
        return self

    def unpersist(self, blocking: bool = False) -> Self:
        """Drop the cached partitions, and stop keeping new ones."""
        if self.is_cached:
            self._lazy.engine.unpersist(self._lazy.dataset, blocking)
        return self

    def getStorageLevel(self) -> StorageLevel:
        """The level given to `persist`."""
        return StorageLevel._of(self._lazy.level)

    def checkpoint(self) -> None:
        """After the next job through this RDD, write it to the checkpoint folder and forget its lineage.

        The writing is a job of its own, so cache the RDD first unless it is cheap to compute twice.
        """
        checkpoints = self._lazy.engine.checkpoints
        if checkpoints.folder is None:
            raise JobFailedError("Checkpoint directory has not been set. Call sc.setCheckpointDir(folder) first.")
        checkpoints.mark(self._lazy.pin(), local=False)
        self.is_checkpointed = True

    def localCheckpoint(self) -> None:
        """After the next job through this RDD, forget its lineage and rely on its cached blocks.

        That is quicker than `checkpoint`, but the RDD cannot survive the loss of an executor.
        """
        engine, dataset = self._lazy.engine, self._lazy.pin()
        self.is_checkpointed = True
        if dataset.checkpoint_folder is None:
            engine.persist(dataset, with_disk(dataset.level))
            engine.checkpoints.mark(dataset, local=True)

    def isCheckpointed(self) -> bool:
        """Whether a checkpoint of either kind has been completed."""
        made = self._lazy.made
        return made is not None and (made.cut_locally or made.checkpoint_folder is not None)

    def isLocallyCheckpointed(self) -> bool:
        """Whether `localCheckpoint` has been called."""
        return self._lazy.made is not None and self._lazy.engine.checkpoints.is_local(self._lazy.made)

    def getCheckpointFile(self) -> str | None:
        """The folder of this RDD's completed checkpoint."""
        from emberline.filesystems import uri

        folder = self._lazy.made and self._lazy.made.checkpoint_folder
        return uri(folder) if folder else None

    def cleanShuffleDependencies(self, blocking: bool = False) -> None:
        """Delete the files of the shuffles behind this RDD, and unpersist nothing. They are rebuilt if needed."""
        self._lazy.engine.drop_shuffles_behind(self._lazy.dataset)

    def explain(self) -> None:
        """Print the plan of each stage behind this RDD, how its steps will run, and why. This is Emberline's own."""
        from emberline.lineage.explain import explain

        lazy = self._lazy  # capturing a copy leaves this RDD's closures open to change
        print(*explain(lazy.dataset if lazy.is_start else lazy.capture(), lazy.engine.settings), sep="\n")

    def toDebugString(self) -> bytes | None:
        """The lineage as indented text: each `+-` starts a stage, with its partition count."""
        return labels.lineage_text(self._lazy.dataset, self._lazy.engine.driver.cached_partitions).encode()

    # The rest of PySpark's class

    def withResources(self, profile: Any) -> Self:
        """Give the tasks of the stage that computes this RDD the CPUs and resources that the profile asks for."""
        from emberline.api.values.resources import demand_of

        engine = self._lazy.engine
        demand = engine.demands[profile.id] = demand_of(profile, engine.settings)
        self._lazy.require(demand)
        self._resource_profile = profile
        return self

    def getResourceProfile(self) -> Any:
        """The profile given to `withResources`, or None."""
        return self._resource_profile

    @property
    def has_resource_profile(self) -> bool:
        return self._resource_profile is not None

    def _reserialize(self, serializer: object = None) -> Self:
        """Programs call this to make `zip` work in PySpark, whose two sides must be batched alike. Here it does."""
        return self

    def _is_barrier(self) -> bool:
        return self._lazy.dataset.node.barrier

    def toDF(self, schema: Any = None, sampleRatio: float | None = None) -> Any:
        """A DataFrame of the records, as from `SparkSession.createDataFrame`. It needs the `sql` extra."""
        session_class = import_module("emberline.api.sql.session").SparkSession  # which is built on this module
        session = session_class.getActiveSession() or session_class(self.ctx)
        return session._connect("RDD.toDF").createDataFrame(self, schema, sampleRatio)

    @property
    def _jrdd(self) -> _Handle:
        return _Handle(self._lazy.dataset)

    # To and from the engine

    def _then(self, step: AnyStep, keeps_partitioner: bool = False) -> RDD[Any]:
        return wrap(self.ctx, self._lazy.then(step, keeps_partitioner))

    def _derived(self, lazy: LazyDataset) -> RDD[Any]:
        return self if lazy is self._lazy else wrap(self.ctx, lazy)

    def _with(self, *others: RDD[Any]) -> list[LazyDataset]:
        return unwrap(self.ctx, [self, *others])


class PipelinedRDD(RDD[T_co]):
    """One step on top of another RDD."""

    def __init__(
        self,
        prev: RDD[Any],
        func: AnyStep | Callable[[int, Iterator[Any]], Iterable[Any]],
        preservesPartitioning: bool = False,
        isFromBarrier: bool = False,
    ) -> None:
        self.ctx = prev.ctx
        self._lazy = prev._lazy.then(MapPartition(func) if callable(func) else func, preservesPartitioning)
        self._lazy.barrier = isFromBarrier


class RDDBarrier(Generic[T_co]):
    """An RDD whose next step runs as a barrier stage. Its tasks meet through `BarrierTaskContext`."""

    def __init__(self, rdd: RDD[T_co]) -> None:
        self.rdd = rdd

    def __repr__(self) -> str:
        return f"<pyspark.core.rdd.RDDBarrier object at {id(self):#x}>"

    def mapPartitions(self, f: Callable[[Iterator[T_co]], Iterable[U]], preservesPartitioning: bool = False) -> RDD[U]:
        """`RDD.mapPartitions` in a barrier stage."""
        return _as_barrier(self.rdd.mapPartitions(f, preservesPartitioning))

    def mapPartitionsWithIndex(
        self, f: Callable[[int, Iterator[T_co]], Iterable[U]], preservesPartitioning: bool = False
    ) -> RDD[U]:
        """`RDD.mapPartitionsWithIndex` in a barrier stage."""
        return _as_barrier(self.rdd.mapPartitionsWithIndex(f, preservesPartitioning))


class _Handle:
    """Stands where PySpark has the JVM's RDD, so that a library can wrap one RDD in its own subclass."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    def __call__(self) -> Dataset:
        return self._dataset

    def __getattr__(self, name: str) -> NoReturn:
        raise outside_core(f"JVM access (rdd._jrdd.{name})", UnsupportedAttributeError)


def wrap(ctx: Any, lazy: LazyDataset) -> RDD[Any]:
    rdd: RDD[Any] = object.__new__(RDD if lazy.parent is None else PipelinedRDD)
    rdd.ctx, rdd._lazy = ctx, lazy
    return rdd


def unwrap(ctx: Any, rdds: Iterable[RDD[Any]]) -> list[LazyDataset]:
    """Checks that they are RDDs, and this context's."""
    rdds = list(rdds)
    for rdd in rdds:
        if not isinstance(rdd, RDD):
            raise TypeError(f"An RDD is needed here, not {type(rdd).__name__}. Make one with sc.parallelize().")
        if rdd.ctx is not ctx:
            raise ValueError("These RDDs come from different contexts. Build them all from the running one.")
    return [rdd._lazy for rdd in rdds]


def _as_barrier(rdd: RDD[U]) -> RDD[U]:
    rdd._lazy.barrier = True
    return rdd


def _combine(function: Callable[[Any, Any], U], partials: list[U]) -> U:
    return functools.reduce(fail_on_stopiteration(function), partials)


def _some(partials: list[Any]) -> list[Any]:
    if not partials:
        raise ValueError("Can not reduce() empty RDD. Use fold() with a starting value, or test with isEmpty().")
    return partials


def _in_time(lazy: LazyDataset, timeout_ms: int, confidence: float) -> list[Any]:
    if not 0 <= confidence <= 1:
        raise IllegalArgumentException(f"The confidence must be from 0 to 1, not {confidence}.")
    return lazy.engine.collect_within(lazy.dataset, timeout_ms / 1000)
