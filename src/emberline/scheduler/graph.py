"""What the scheduler knows of a lineage: its shape, and never its code.

A dataset keeps its node up to date as it is named, persisted and checkpointed. The scheduler never sees that node. Each
job brings a `snapshot`, which is plain data and which nobody else holds.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import IntEnum

from msgspec import Struct
from msgspec.structs import replace

from emberline.config.resources import Demand
from emberline.events.values import CallSite, Level

Holder = tuple[str, str, str | None]
"""The name, address and rack of a host that holds blocks of a file."""


class Determinism(IntEnum):
    """What a second computation of a partition is sure to give, best first."""

    DETERMINATE = 0
    UNORDERED = 1  # the same records, perhaps in another order
    INDETERMINATE = 2


class PartitionMap(Struct, frozen=True):
    """Which of a parent's partitions each partition reads."""

    def __call__(self, partition: int) -> Sequence[int]:
        raise NotImplementedError


class Offset(PartitionMap, frozen=True):
    """The parent's `count` partitions are those from `start` on, as in a union."""

    start: int
    count: int

    def __call__(self, partition: int) -> Sequence[int]:
        return (partition - self.start,) if 0 <= partition - self.start < self.count else ()


class Runs(PartitionMap, frozen=True):
    """The parent's `total` partitions are cut into `count` even runs, as in a coalesce."""

    total: int
    count: int

    def __call__(self, partition: int) -> Sequence[int]:
        return range(partition * self.total // self.count, (partition + 1) * self.total // self.count)


class Axis(PartitionMap, frozen=True):
    """Each of the parent's `count` partitions serves `stride` in a row, round and round, as in a cartesian product."""

    stride: int
    count: int

    def __call__(self, partition: int) -> Sequence[int]:
        return (partition // self.stride % self.count,)


class Table(PartitionMap, frozen=True):
    rows: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, parents_of: Callable[[int], Sequence[int]], partitions: int) -> Table:
        return cls(tuple([tuple(parents_of(partition)) for partition in range(partitions)]))

    def __call__(self, partition: int) -> Sequence[int]:
        return self.rows[partition]


class NarrowDependency(Struct, eq=False, frozen=True):
    parent: RddNode
    parents_of: Callable[[int], Sequence[int]] | None = None  # None: partition i reads the parent's partition i


class ShuffleDependency(Struct, eq=False, frozen=True):
    shuffle_id: int
    parent: RddNode
    num_reducers: int


class RddNode(Struct, eq=False):
    id: int
    name: str
    call_site: CallSite
    num_partitions: int
    dependencies: tuple[NarrowDependency | ShuffleDependency, ...] = ()
    level: Level | None = None
    source_hosts: Sequence[Sequence[str]] | None = None  # per partition: "host" or "executor_<host>_<id>"
    source_bytes: Sequence[int] | None = None  # per partition, where the source knows
    checkpointed: bool = False  # the source is a reliable checkpoint
    determinism: Determinism = Determinism.DETERMINATE
    barrier: bool = False
    steps: tuple[tuple[int, CallSite], ...] = ()  # the user's steps fused into it: a serial number and a site each
    source_labels: Sequence[str] = ()  # per partition, the file and the bytes that its hosts hold
    source_holders: Sequence[Holder] = ()
    demands: tuple[Demand, ...] = ()  # of the resource profiles of the steps fused into it
    source_problem: str = ""  # why the hosts are not known


def snapshot(last: RddNode) -> RddNode:
    """A copy of the lineage as it is now. A `parents_of` that is not a `PartitionMap` becomes a `Table`."""
    copies = {last: _copy(last)}
    stack = [copies[last]]
    while stack:
        node = stack.pop()
        dependencies: list[NarrowDependency | ShuffleDependency] = []
        for dependency in node.dependencies:
            if (parent := copies.get(dependency.parent)) is None:
                parent = copies[dependency.parent] = _copy(dependency.parent)
                stack.append(parent)
            if isinstance(dependency, ShuffleDependency):
                dependencies.append(ShuffleDependency(dependency.shuffle_id, parent, dependency.num_reducers))
            elif (parents_of := dependency.parents_of) is None or isinstance(parents_of, PartitionMap):
                dependencies.append(NarrowDependency(parent, parents_of))
            else:
                dependencies.append(NarrowDependency(parent, Table.of(parents_of, node.num_partitions)))
        node.dependencies = tuple(dependencies)
    return copies[last]


def _copy(node: RddNode) -> RddNode:
    copy = replace(node)
    if node.source_hosts is not None:
        copy.source_hosts = tuple(map(tuple, node.source_hosts))
    if node.source_bytes is not None:
        copy.source_bytes = tuple(node.source_bytes)
    return copy
