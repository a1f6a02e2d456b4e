"""Values that the scheduler, storage and events all speak of. Times are seconds and sizes bytes."""

from __future__ import annotations

from enum import IntEnum
from typing import Literal

from msgspec import Struct


class Level(Struct, frozen=True):
    """Where the blocks of a persisted RDD may be kept."""

    use_disk: bool
    use_memory: bool
    use_off_heap: bool = False
    deserialized: bool = False
    replication: int = 1


class Locality(IntEnum):
    """How near a task is to its data, best first."""

    PROCESS_LOCAL = 0
    NODE_LOCAL = 1
    NO_PREF = 2
    RACK_LOCAL = 3
    ANY = 4


class Place(Struct, frozen=True):
    """A host, or one executor on it."""

    host: str
    executor_id: str | None = None


class CallSite(Struct, frozen=True):
    """The API method that the user's program called, and from where."""

    method: str
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.method} at {self.file}:{self.line}"


class BlockStatus(Struct, frozen=True):
    """Where a block is on one executor after a change. With no size in memory or on disk, it is gone."""

    block: str
    level: Level
    memory_bytes: int
    disk_bytes: int
    cause: Literal["stored", "replica", "evicted", "promoted", "removed", "damaged", "did-not-fit", "reported"]
    evicted_by: str | None = None  # the incoming block, or "execution"
    task_id: int | None = None


class BlockRead(Struct, frozen=True):
    """How a task came by one partition of a persisted RDD."""

    block: str
    source: Literal["memory", "disk", "remote", "computed"]
    bytes: int
    seconds: float
    from_executor: str | None = None


class Execution(Struct, omit_defaults=True):
    """How a task executed one run of ops, and why."""

    engine: str
    ops: str
    reason: str
    compile_s: float = 0.0
    handed_back: int = 0  # records that the engine left to the Python loop
    blocker: str = ""  # the user's line that ruled out a quicker engine
    compiled: int = 0  # records that a kernel did


class TaskMetrics(Struct):
    """What one task attempt did. The executor and the code it runs add to it."""

    deserialize_s: float = 0.0
    run_s: float = 0.0
    cpu_s: float = 0.0
    gc_s: float = 0.0
    result_serialize_s: float = 0.0
    result_bytes: int = 0
    peak_execution_bytes: int = 0
    memory_spilled_bytes: int = 0
    disk_spilled_bytes: int = 0
    input_bytes: int = 0
    input_records: int = 0
    output_bytes: int = 0
    output_records: int = 0
    shuffle_local_blocks: int = 0
    shuffle_remote_blocks: int = 0
    shuffle_local_bytes: int = 0
    shuffle_remote_bytes: int = 0
    shuffle_read_records: int = 0
    shuffle_fetch_wait_s: float = 0.0
    shuffle_write_bytes: int = 0
    shuffle_write_records: int = 0
    shuffle_write_s: float = 0.0
    block_reads: list[BlockRead] = []
    executions: list[Execution] = []


class Placement(Struct, frozen=True):
    """Why a task was launched where it was."""

    reason: Literal[
        "preferred",  # it got a place that it asked for
        "no-preference",
        "moving-is-cheaper",  # cost-based waiting gave up
        "wait-expired",  # a spark.locality.wait ran out
        "preferred-unavailable",  # no live, admissible executor is at a preferred place
        "speculative",
    ]
    allowed: Locality
    preferred: tuple[Place, ...] = ()
    origin: Literal["cache", "checkpoint", "source", "shuffle", "none"] = "none"
    origin_detail: str = ""  # "rdd_3_1", "shuffle_0", or the source's split or name; else why that has no place
    data_bytes: int = 0
    pending_s: float = 0.0  # from becoming runnable to launch
    waited_s: float = 0.0  # of which a free executor was being declined
    offers_declined: int = 0
    move_cost_s: float = 0.0  # as estimated
    busy_with: tuple[int, ...] = ()  # the tasks that held the preferred places


class Success(Struct, frozen=True):
    """The task finished."""


class ExceptionFailure(Struct, frozen=True):
    """The task raised. `pickled` is opaque to the scheduler; it becomes the job error's cause."""

    class_name: str
    description: str
    traceback: str = ""
    pickled: bytes | None = None
    retryable: bool = True


class FetchFailed(Struct, frozen=True):
    """The task could not read a map output."""

    shuffle_id: int
    map_index: int
    reducer: int
    executor_id: str | None
    message: str


class ExecutorLostFailure(Struct, frozen=True):
    """The task's executor went away under it."""

    executor_id: str
    caused_by_app: bool
    reason: str


class TaskKilled(Struct, frozen=True):
    """The task was stopped on the scheduler's order."""

    reason: str


class CommitDenied(Struct, frozen=True):
    """Another attempt holds the right to commit this partition's output."""


class ResultLost(Struct, frozen=True):
    """The task's indirect result could not be fetched."""


class Resubmitted(Struct, frozen=True):
    """A finished map task has to run again, because its output was lost."""


EndReason = (
    Success
    | ExceptionFailure
    | FetchFailed
    | ExecutorLostFailure
    | TaskKilled
    | CommitDenied
    | ResultLost
    | Resubmitted
)
