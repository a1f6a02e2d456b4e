"""The actions that take more than one job."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from emberline.api.engine import shuffles, sources
from emberline.api.engine.lazy import LazyDataset
from emberline.fusion.steps import Filter, Function, Item, Map, MapPartition
from emberline.operators import summaries

_MOST_GROWTH = 4


def take(lazy: LazyDataset, num: int) -> list[Any]:
    """Tries one partition, then as many more as seem to be needed."""
    taken: list[Any] = []
    scanned, total = 0, lazy.num_partitions
    while len(taken) < num and scanned < total:
        likely = int(1.5 * num * scanned / len(taken)) - scanned if taken else _MOST_GROWTH * scanned
        end = min(total, scanned + max(1, min(likely, _MOST_GROWTH * scanned)))
        taken += lazy.summarize(summaries.Take(num - len(taken)), range(scanned, end))
        scanned = end
    return taken[:num]


def look_up(pairs: LazyDataset, key: Any) -> list[Any]:
    matches = pairs.then(Filter(lambda pair: pair[0] == key)).then(Item(1))
    if pairs.partitioner is None:
        return matches.collect()
    # Only an executor can tell the partition: the driver's hash seed is not theirs.
    return matches.collect(sources.parallelize(pairs.engine, [key], 1, 1).then(Map(pairs.partitioner)).collect())


def up_a_tree(partials: LazyDataset, combine: Function, depth: int) -> list[Any]:
    """Shrinks one result a partition by shuffles, for as long as a round saves the driver work."""
    if depth < 1:
        raise ValueError(f"The depth of a tree cannot be smaller than 1, and is {depth}.")
    width: float = partials.num_partitions
    fan_in = max(2, math.ceil(width ** (1 / depth)))
    while width > fan_in + width / fan_in:
        width /= fan_in
        # A lambda travels by value, so that no executor has to import this package.
        by_partition = partial(lambda keys, index, records: ((index % keys, record) for record in records), int(width))
        keyed = partials.then(MapPartition(by_partition))
        partitioner = shuffles.partitioner_for(keyed, int(width))
        partials = shuffles.combine(keyed, partitioner, None, combine, combine).then(Item(1))
    return partials.collect()
