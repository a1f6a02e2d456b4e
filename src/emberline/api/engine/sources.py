"""Datasets made from the driver's collections, or from other datasets with no shuffle."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from emberline.api.engine.call_site import call_site
from emberline.api.engine.core import Engine
from emberline.api.engine.lazy import LazyDataset
from emberline.api.values.partitioner import Partitioner
from emberline.lineage.collections import ListDataset, RangeDataset, encode_slices
from emberline.lineage.combinations import AlignedUnion, Cartesian, Coalesced, Union, Zipped


def empty(engine: Engine) -> LazyDataset:
    return LazyDataset.of(engine, ListDataset(engine.new_dataset_id(), call_site(), [], 0))


def parallelize(engine: Engine, items: Iterable[Any], slices: int, batch_size: int) -> LazyDataset:
    if isinstance(items, range):
        return LazyDataset.of(engine, RangeDataset(engine.new_dataset_id(), call_site(), items, slices))
    records = items if type(items) is list else list(items)
    frames = encode_slices(records, slices, batch_size)
    dataset = ListDataset(engine.new_dataset_id(), call_site(), frames, len(records))
    if dataset.slices is None:
        engine.driver.put_slices(dataset.id, frames)
        engine.when_dropped(dataset, partial(engine.driver.drop_slices, dataset.id))
    return LazyDataset.of(engine, dataset)


def union(engine: Engine, parts: Sequence[LazyDataset]) -> LazyDataset:
    datasets = [part.dataset for part in parts]
    if (partitioner := common_partitioner(parts)) is None:
        return LazyDataset.of(engine, Union(engine.new_dataset_id(), call_site(), datasets))
    filled = [dataset for dataset in datasets if dataset.num_partitions]
    return LazyDataset.of(engine, AlignedUnion(engine.new_dataset_id(), call_site(), filled), partitioner)


def common_partitioner(parts: Sequence[LazyDataset]) -> Partitioner | None:
    """The partitioner of all those that have partitions, if they have the same."""
    first, *others = [part.partitioner for part in parts if part.num_partitions] or [None]
    return first if all(other == first for other in others) else None


def cartesian(left: LazyDataset, right: LazyDataset) -> LazyDataset:
    engine = left.engine
    return LazyDataset.of(engine, Cartesian(engine.new_dataset_id(), call_site(), left.dataset, right.dataset))


def zipped(left: LazyDataset, right: LazyDataset) -> LazyDataset:
    engine, mine, theirs = left.engine, left.dataset, right.dataset
    if mine.num_partitions != theirs.num_partitions:
        raise ValueError(
            f"Can only zip RDDs with the same number of partitions, not {mine.num_partitions} and "
            f"{theirs.num_partitions}. To pair records by position, join on zipWithIndex()."
        )
    return LazyDataset.of(engine, Zipped(engine.new_dataset_id(), call_site(), mine, theirs))


def coalesce(lazy: LazyDataset, count: int) -> LazyDataset:
    return LazyDataset.of(lazy.engine, Coalesced(lazy.engine.new_dataset_id(), call_site(), lazy.dataset, count))
