"""The operations that shuffle: which writer runs on the map side, and which operator on the reduce side.

A `count` of partitions is the user's argument, not yet checked. Data that is already in place is not shuffled.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from emberline.api.engine import sources
from emberline.api.engine.call_site import call_site
from emberline.api.engine.lazy import LazyDataset
from emberline.api.values.partitioner import Partitioner, partition_count
from emberline.config.execution import DEFAULT_PARALLELISM
from emberline.events.values import Level
from emberline.fusion.sinks import FromZero
from emberline.fusion.steps import Filter, FlatMapValues, Function, Item, Map, Pair
from emberline.lineage.shuffled import Shuffled
from emberline.operators import map_side, reduce_side, sorting
from emberline.scheduler.graph import Determinism
from emberline.shuffle.hashing import portable_hash

PartitionFunction = Callable[[Any], int]
_Writer = Callable[[map_side.Destination], map_side.ShuffleWrite]

_ON_DISK = Level(use_disk=True, use_memory=False)


def partitioner_for(lazy: LazyDataset, count: int | None, function: PartitionFunction = portable_hash) -> Partitioner:
    if count is None:  # an RDD with no partitions stays so; any other has its count checked
        return Partitioner(lazy.engine.settings[DEFAULT_PARALLELISM] or lazy.num_partitions, function)
    return Partitioner(partition_count(count), function)


def repartition(lazy: LazyDataset, count: int) -> LazyDataset:
    write = partial(map_side.WriteEvenly, num_maps=lazy.num_partitions)
    shuffled = _shuffle(lazy, write, Partitioner(count, portable_hash), ordered=True)
    # A record's reducer depends on its position, so a rerun over another order spreads the records differently.
    (writer,) = shuffled.upstream()
    if writer.node.determinism is not Determinism.DETERMINATE:
        writer.node.determinism = shuffled.node.determinism = Determinism.INDETERMINATE
    return LazyDataset.of(lazy.engine, shuffled)


def partition(pairs: LazyDataset, partitioner: Partitioner) -> LazyDataset:
    return _placed(pairs, partitioner, map_side.WritePairs, ordered=True)


def combine(
    pairs: LazyDataset, partitioner: Partitioner, create: Function | None, merge: Function, merge_combiners: Function
) -> LazyDataset:
    placed = _placed(pairs, partitioner, partial(map_side.WriteCombined, create=create, merge=merge))
    if placed is not pairs:  # the map tasks have already made combiners
        create, merge = None, merge_combiners
    return placed.then(reduce_side.CombineByKey(create, merge, merge_combiners), True)


def aggregate(pairs: LazyDataset, partitioner: Partitioner, zero: Any, add: Function, merge: Function) -> LazyDataset:
    return combine(pairs, partitioner, FromZero(zero, add), add, merge)


def group(pairs: LazyDataset, partitioner: Partitioner) -> LazyDataset:
    placed = _placed(pairs, partitioner, partial(map_side.WriteGroups, exact=True))
    return placed.then(reduce_side.GroupByKey(), True)


def distinct(lazy: LazyDataset, count: int | None) -> LazyDataset:
    shuffled = _shuffle(lazy, map_side.WriteDistinct, partitioner_for(lazy, count), ordered=False)
    return LazyDataset.of(lazy.engine, shuffled).then(reduce_side.Distinct())


def join(sides: Sequence[LazyDataset], count: int | None, kind: reduce_side.JoinKind) -> LazyDataset:
    engine = sides[0].engine
    if count is not None:
        count = partition_count(count)
    elif (count := engine.settings[DEFAULT_PARALLELISM]) is None:  # as many as their union would have
        aligned = sources.common_partitioner(sides)
        count = aligned.numPartitions if aligned else sum(side.num_partitions for side in sides)
    partitioner = Partitioner(count, portable_hash)
    placed = [_placed(side, partitioner, partial(map_side.WriteGroups, exact=False)) for side in sides]
    parents = [side.dataset if side.is_start else side.capture() for side in placed]
    joined = reduce_side.CoGrouped(engine.new_dataset_id(), call_site(), parents, kind)
    return LazyDataset.of(engine, joined, partitioner)


def subtract_by_key(sides: Sequence[LazyDataset], count: int | None) -> LazyDataset:
    return join(sides, count, "cogroup").then(FlatMapValues(lambda groups: () if groups[1] else groups[0]), True)


def subtract(sides: Sequence[LazyDataset], count: int | None) -> LazyDataset:
    return subtract_by_key(_as_keys(sides), count).then(Item(0))


def intersect(sides: Sequence[LazyDataset]) -> LazyDataset:
    return join(_as_keys(sides), None, "cogroup").then(Filter(lambda pair: pair[1][0] and pair[1][1])).then(Item(0))


def sort(pairs: LazyDataset, count: int | None, key: sorting.KeyFunction, ascending: bool) -> LazyDataset:
    """With several partitions, this runs a job to sample the keys."""
    count = partitioner_for(pairs, count).numPartitions
    if count <= 1:
        merged = sources.coalesce(pairs, 1) if pairs.num_partitions > 1 else pairs
        keyed = merged.then(sorting.KeyByFirstItem(), True)
        return keyed.then(sorting.SortByKey(key, ascending), True).then(Item(1), True)
    kept = _computed_once(pairs)
    surveys = kept.summarize(sorting.SampleKeys(count))
    if not any(size for size, _ in surveys):
        return pairs
    ranges = sorting.RangePartition(sorting.choose_bounds(surveys, count, key), key, ascending)
    placed = _placed(kept, Partitioner(count, ranges), map_side.WriteRanges, ordered=True)
    return sort_each_partition(placed, key, ascending)


def sort_each_partition(pairs: LazyDataset, key: sorting.KeyFunction, ascending: bool) -> LazyDataset:
    ordered = pairs.then(sorting.SortByKey(key, ascending), True)
    ordered.same_sizes_as = pairs
    return ordered


def _computed_once(lazy: LazyDataset) -> LazyDataset:
    """The records for a sort's two passes. Unless they are at hand anyway, the first pass leaves them on disk."""
    if lazy.is_start:
        return lazy
    dataset = lazy.capture(Pair())
    dataset.node.name += " (input of a sort)"
    lazy.engine.persist(dataset, _ON_DISK)
    return LazyDataset.of(lazy.engine, dataset)


def _as_keys(sides: Sequence[LazyDataset]) -> list[LazyDataset]:
    return [side.then(Map(lambda record: (record, None))) for side in sides]


def _placed(pairs: LazyDataset, partitioner: Partitioner, write: _Writer, ordered: bool = False) -> LazyDataset:
    """The same pairs if they already have the partitioner; else what `write` sends through a shuffle."""
    if pairs.partitioner == partitioner:
        return pairs
    return LazyDataset.of(pairs.engine, _shuffle(pairs, write, partitioner, ordered), partitioner)


def _shuffle(lazy: LazyDataset, write: _Writer, partitioner: Partitioner, ordered: bool) -> Shuffled:
    """What the reducers get when each partition goes into `write(destination)`."""
    engine, site, reducers = lazy.engine, call_site(), partitioner.numPartitions
    shuffle_id = engine.new_shuffle_id()
    destination = map_side.Destination(shuffle_id, reducers, partitioner.partitionFunc)
    writer = lazy.capture(write(destination), site)
    return Shuffled(engine.new_dataset_id(), site, engine.shuffle(shuffle_id, writer, reducers), ordered)
