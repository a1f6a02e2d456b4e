"""Everything that can happen to the scheduler. Each input is a fact."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct

from emberline.config.resources import Addresses
from emberline.events.values import BlockStatus, CallSite, EndReason, TaskMetrics
from emberline.scheduler.graph import RddNode
from emberline.shuffle.status import MapStatus


class Input(Struct, frozen=True):
    pass


class TimePassed(Input, frozen=True):
    """The time in `Scheduler.next_deadline` has come."""


class JobSubmitted(Input, frozen=True):
    job_id: int
    rdd: RddNode
    partitions: Sequence[int]
    call_site: CallSite
    properties: Mapping[str, str]


class CancelRequested(Input, frozen=True):
    by: Literal["job", "stage", "group", "tag", "all"]
    target: int | str | None
    reason: str


class StageUnserializable(Input, frozen=True):
    stage_id: int
    message: str


class ExecutorRegistered(Input, frozen=True):
    executor_id: str
    host: str
    memory_bytes: int
    rack: str | None = None
    host_aliases: tuple[str, ...] = ()  # the host's full name and addresses
    host_cores: int = 0  # 0: one for each of its executors
    host_resources: Addresses = {}


class HeartbeatReceived(Input, frozen=True):
    """An agent vouches that these executors are alive and not stopped."""

    executor_ids: Sequence[str]


class ExecutorLost(Input, frozen=True):
    """One process is gone. Its agent still serves its map outputs."""

    executor_id: str
    reason: str
    caused_by_app: bool = True


class HostLost(Input, frozen=True):
    """An agent is gone, with its executors and its files."""

    host: str
    reason: str


class ExecutorDecommissioned(Input, frozen=True):
    executor_id: str


class MapOutputMoved(Input, frozen=True):
    shuffle_id: int
    map_index: int
    status: MapStatus


class BlocksReported(Input, frozen=True):
    executor_id: str
    statuses: Sequence[BlockStatus]


class ResultAnnounced(Input, frozen=True):
    """A task has finished and left its result as a block. Its core is free; `TaskEnded` follows the fetch."""

    task_id: int
    result_bytes: int


class TaskEnded(Input, frozen=True):
    """`value` and `accumulator_updates` are opaque: they come back in commands if this attempt is the one to count."""

    task_id: int
    reason: EndReason
    metrics: TaskMetrics | None = None
    map_status: MapStatus | None = None
    value: object = None
    accumulator_updates: object = None


class CommitRequested(Input, frozen=True):
    task_id: int


class BarrierReached(Input, frozen=True):
    task_id: int
    call: Literal["barrier", "allGather"]
    message: str = ""


class RddDropped(Input, frozen=True):
    rdd_id: int


class ShuffleDropped(Input, frozen=True):
    shuffle_id: int


class BroadcastDropped(Input, frozen=True):
    broadcast_id: int
