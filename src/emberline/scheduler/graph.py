"""What the scheduler knows of a lineage: its shape, and never its code.

Nodes live as long as their dataset and are shared between jobs. The scheduler only reads them; the API replaces
`level` on persist, and `dependencies` on checkpoint, each in one assignment.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import IntEnum

from msgspec import Struct

from emberline.events.values import CallSite, Level


class Determinism(IntEnum):
    """What a second computation of a partition is sure to give, best first."""

    DETERMINATE = 0
    UNORDERED = 1  # the same records, perhaps in another order
    INDETERMINATE = 2


class NarrowDependency(Struct, eq=False):
    parent: RddNode
    parents_of: Callable[[int], Sequence[int]] | None = None  # None: partition i reads the parent's partition i


class ShuffleDependency(Struct, eq=False):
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
