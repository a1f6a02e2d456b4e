"""The events that a running application publishes. `time` is seconds since the epoch.

Events are immutable snapshots that hold no user objects, so a listener may keep them or read them on any thread.
"""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct

from emberline.events.values import BlockStatus, CallSite, EndReason, Level, Locality, Placement, TaskMetrics


class RddInfo(Struct, frozen=True):
    id: int
    name: str
    num_partitions: int
    level: Level | None
    parent_ids: tuple[int, ...]
    call_site: CallSite
    steps: tuple[tuple[int, CallSite], ...] = ()


class StageInfo(Struct, frozen=True):
    id: int
    attempt: int
    call_site: CallSite
    num_tasks: int
    rdds: tuple[RddInfo, ...]  # the stage's last RDD comes first
    parent_ids: tuple[int, ...]
    shuffle_id: int | None = None  # the shuffle it writes; None for a result stage
    submitted: float | None = None


class TaskInfo(Struct, frozen=True):
    id: int
    stage_id: int
    stage_attempt: int
    index: int
    partition: int
    attempt: int
    executor_id: str
    host: str
    locality: Locality
    launched: float
    is_map: bool
    speculative: bool = False


class Event(Struct, frozen=True):
    time: float


class ApplicationStart(Event, frozen=True):
    app_id: str
    name: str
    user: str
    properties: Mapping[str, str]


class ApplicationEnd(Event, frozen=True):
    pass


class ExecutorAdded(Event, frozen=True):
    executor_id: str
    host: str
    memory_bytes: int
    rack: str | None = None


class ExecutorRemoved(Event, frozen=True):
    executor_id: str
    host: str
    reason: str
    lost_blocks: tuple[str, ...] = ()
    lost_map_outputs: int = 0


class ExecutorExcluded(Event, frozen=True):
    executor_id: str
    failures: int
    stage: tuple[int, int] | None = None  # id and attempt; None for the whole application


class HostMismatch(Event, frozen=True):
    """A preferred host matches no executor's."""

    preferred: str
    known_hosts: tuple[str, ...]
    stage_id: int


class JobStart(Event, frozen=True):
    job_id: int
    stages: tuple[StageInfo, ...]
    properties: Mapping[str, str]


class JobEnd(Event, frozen=True):
    job_id: int
    error: str | None = None


class StageSubmitted(Event, frozen=True):
    stage: StageInfo
    properties: Mapping[str, str]


class StageCompleted(Event, frozen=True):
    stage: StageInfo
    failure: str | None = None


class TaskStart(Event, frozen=True):
    task: TaskInfo
    placement: Placement


class TaskGettingResult(Event, frozen=True):
    task: TaskInfo


class TaskEnd(Event, frozen=True):
    task: TaskInfo
    reason: EndReason
    metrics: TaskMetrics | None = None
    getting_result: float | None = None  # when the fetch of an indirect result began


class BlockUpdated(Event, frozen=True):
    executor_id: str
    host: str
    status: BlockStatus


class RddUnpersisted(Event, frozen=True):
    rdd_id: int


class TraceStep(Event, frozen=True):
    """One fine step on a job's path. Published only when `spark.emberline.trace` is on."""

    step: str
    detail: str
    process: str  # "driver", "executor 1"
    thread: str
    where: str  # Emberline's own file:line, relative to the package
    job_id: int | None = None
    stage_id: int | None = None
    task_id: int | None = None
