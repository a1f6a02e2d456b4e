"""What is known about one application: the records that the UI, the doctor, traces and what-if all read.

`insight.status` is the only writer. Times are seconds since the epoch, durations seconds and sizes bytes.
Records refer upwards by id, never by object, so they form no cycles. A field marked "Emberline only" keeps its
default in a log of real Spark.
"""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from msgspec import Struct, field

from emberline.events.schema import Resource, ResourceProfileAdded
from emberline.events.types import ExecutorExcluded, HostMismatch, TraceStep
from emberline.events.values import (
    CommitDenied,
    EndReason,
    Level,
    Locality,
    Placement,
    Success,
    TaskKilled,
    TaskMetrics,
)
from emberline.insight.queries import Query

JobStatus = Literal["RUNNING", "SUCCEEDED", "FAILED"]
StageStatus = Literal["PENDING", "ACTIVE", "COMPLETE", "FAILED", "SKIPPED"]
TaskStatus = Literal["RUNNING", "GET RESULT", "SUCCESS", "FAILED", "KILLED"]
StageKey = tuple[int, int]  # id and attempt

_RDD_BLOCK = re.compile(r"rdd_(\d{1,18})_(\d{1,18})")


class Metrics(TaskMetrics, gc=False):
    """A task's metrics, or their sum over tasks. `block_reads` and `executions` are Emberline only, and not summed."""

    deserialize_cpu_s: float = 0.0
    shuffle_remote_to_disk_bytes: int = 0
    shuffle_remote_requests_s: float = 0.0

    @property
    def shuffle_read_bytes(self) -> int:
        return self.shuffle_local_bytes + self.shuffle_remote_bytes


NO_METRICS = Metrics()


class TaskCounts(Struct):
    """Tasks by outcome. A finished task whose output was lost counts again, as a failure."""

    active: int = 0
    succeeded: int = 0
    failed: int = 0
    killed: int = 0
    resubmitted: int = 0  # those of `failed` that are such losses


class Accumulator(Struct, gc=False):
    """A named accumulator of the user's, as text."""

    id: int
    name: str
    update: str | None
    value: str


class Peaks(Struct):
    """The highest readings of an executor's metrics, such as JVMHeapMemory. Empty where the log has none."""

    names: tuple[str, ...] = ()
    readings: array[int] = field(default_factory=lambda: array("q"))

    def as_dict(self) -> dict[str, int]:
        return dict(zip(self.names, self.readings, strict=True))

    def raise_to(self, found: dict[str, int]) -> None:
        if tuple(found) == self.names:
            self.readings = array("q", map(max, self.readings, found.values()))
        else:
            before = self.as_dict()
            after = before | {name: max(reading, before.get(name, 0)) for name, reading in found.items()}
            self.names, self.readings = _shared_names(tuple(after)), array("q", after.values())


@lru_cache(maxsize=16)
def _shared_names(names: tuple[str, ...]) -> tuple[str, ...]:
    return names


class Task(Struct, gc=False):
    """One attempt at one partition."""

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
    speculative: bool = False
    is_map: bool = False  # known once the task has ended
    getting_result: float | None = None  # when the fetch of an indirect result began
    finished: float | None = None
    reason: EndReason | None = None  # None while it runs
    metrics: Metrics = field(default_factory=lambda: NO_METRICS)  # NO_METRICS itself when none were reported
    placement: Placement | None = None  # Emberline only
    resubmitted: bool = False  # it succeeded, and then its map output was lost
    accumulators: tuple[Accumulator, ...] = ()

    @property
    def succeeded(self) -> bool:
        return isinstance(self.reason, Success)

    @property
    def status(self) -> TaskStatus:
        if self.reason is None:
            return "RUNNING" if self.getting_result is None else "GET RESULT"
        if isinstance(self.reason, Success):
            return "SUCCESS"
        return "KILLED" if isinstance(self.reason, (TaskKilled, CommitDenied)) else "FAILED"

    @property
    def duration_s(self) -> float:
        """From launch to finish; 0 while it runs."""
        return 0.0 if self.finished is None else self.finished - self.launched

    @property
    def getting_result_s(self) -> float:
        return 0.0 if self.finished is None or self.getting_result is None else self.finished - self.getting_result

    @property
    def scheduler_delay_s(self) -> float:
        """The part of the duration that no other metric accounts for."""
        metrics = self.metrics
        explained = metrics.deserialize_s + metrics.run_s + metrics.result_serialize_s + self.getting_result_s
        return max(0.0, self.duration_s - explained)


class Stage(Struct):
    """One attempt at a stage."""

    id: int
    attempt: int
    name: str  # the call site: "collect at /app/job.py:15"
    num_tasks: int
    rdd_ids: tuple[int, ...] = ()  # the stage's last RDD comes first
    parent_ids: tuple[int, ...] = ()
    details: str = ""
    shuffle_id: int | None = None  # the shuffle it writes, where the log says
    status: StageStatus = "PENDING"
    submitted: float | None = None
    completed: float | None = None
    first_launch: float | None = None
    failure: str | None = None
    pool: str = "default"
    description: str | None = None
    job_ids: list[int] = []
    tasks: list[Task] = []  # in launch order
    done_indices: set[int] = set()
    forgotten_tasks: int = 0  # successes that a live UI dropped unseen, so they are only in `tally`
    tally: TaskCounts = field(default_factory=TaskCounts)
    totals: Metrics = field(default_factory=Metrics)
    profile_id: int = 0  # the kind of executor that it needs
    query_id: int | None = None
    sql_metric_ids: set[int] = set()  # the accumulators that its tasks reported, which tie it to a plan's operators
    accumulators: tuple[Accumulator, ...] = ()
    peaks: dict[str, Peaks] = {}  # by executor id

    @property
    def key(self) -> StageKey:
        return self.id, self.attempt

    @property
    def num_done(self) -> int:
        """How many of its tasks have succeeded, each counted once."""
        return len(self.done_indices) + self.forgotten_tasks


class Job(Struct):
    id: int
    name: str  # that of its last stage
    submitted: float
    stage_ids: tuple[int, ...]  # skipped ones too
    num_tasks: int
    properties: dict[str, str] = {}  # only the group, description, tags, pool and call site
    status: JobStatus = "RUNNING"
    completed: float | None = None
    error: str | None = None
    ran_stages: list[StageKey] = []  # the attempts that were running while this job needed them
    skipped_stage_ids: tuple[int, ...] = ()  # known once the job has ended
    skipped_tasks: int = 0
    tally: TaskCounts = field(default_factory=TaskCounts)
    query_id: int | None = None
    settings: dict[str, str] = {}  # the SQL settings in which its session differed from the application

    @property
    def pool(self) -> str:
        return self.properties.get("spark.scheduler.pool", "default")

    @property
    def group(self) -> str | None:
        return self.properties.get("spark.jobGroup.id")

    @property
    def description(self) -> str | None:
        return self.properties.get("spark.job.description")


class Rdd(Struct):
    id: int
    name: str
    num_partitions: int
    parent_ids: tuple[int, ...] = ()
    call_site: str = ""
    scope: str = ""  # the operation that made it, where the log says
    steps: tuple[tuple[int, str], ...] = ()  # Emberline only: the serial number and call site of each pipelined step
    level: Level | None = None  # the last level at which it was seen persisted
    persisted_from: float | None = None  # when it was first seen with a level
    unpersisted: float | None = None  # cleared if it is persisted again


class BlockEvent(Struct, gc=False):
    """One change to a block on one executor. The sizes are what is held afterwards, so both 0 means gone.

    `cause` is one of `BlockStatus.cause`, or "unpersisted" or "executor-lost". Real Spark logs neither cause nor time:
    the cause is then inferred ("stored", "replica", "evicted", "removed"), and the time is the latest logged before.
    """

    time: float
    executor_id: str
    cause: str
    memory_bytes: int
    disk_bytes: int
    size: int  # the block's size, even when this event drops it
    evicted_by: str | None = None  # Emberline only
    task_id: int | None = None  # Emberline only
    is_off_heap: bool = False

    @property
    def held(self) -> bool:
        return self.memory_bytes > 0 or self.disk_bytes > 0


class Block(Struct):
    name: str
    history: list[BlockEvent] = []
    holders: dict[str, BlockEvent] = {}  # by executor id: the latest event of each copy that exists now

    @property
    def rdd_partition(self) -> tuple[int, int] | None:
        """The RDD's id and the partition; None for a broadcast or a task result."""
        match = _RDD_BLOCK.fullmatch(self.name)
        return (int(match[1]), int(match[2])) if match else None


class Executor(Struct):
    """An executor, or the driver (id "driver") where it has a block manager."""

    id: str
    host: str
    added: float
    cores: int = 0
    port: int | None = None
    rack: str | None = None  # Emberline only
    max_memory_bytes: int = 0
    removed: float | None = None
    removed_reason: str | None = None
    lost_blocks: tuple[str, ...] = ()  # the RDD blocks that it held when it went
    lost_map_outputs: int = 0  # Emberline only
    memory_bytes: int = 0
    disk_bytes: int = 0
    rdd_blocks: int = 0
    rest_memory_bytes: int = 0  # `memory_bytes` as Spark's REST API counts it; see `status.blocks`
    rest_memory_at_last_cache_change: int = 0
    task_s: float = 0.0
    log_urls: dict[str, str] = {}
    tally: TaskCounts = field(default_factory=TaskCounts)
    totals: Metrics = field(default_factory=Metrics)
    max_off_heap_bytes: int | None = None  # part of `max_memory_bytes`; None where the log does not split it
    off_heap_bytes: int = 0  # part of `memory_bytes`
    attributes: dict[str, str] = {}
    resources: dict[str, Resource] = {}
    profile_id: int = 0
    is_excluded: bool = False  # now; `Application.exclusions` has the history
    peaks: Peaks = field(default_factory=Peaks)


class Application(Struct):
    """Every dict is in order of first appearance."""

    id: str = ""
    name: str = ""
    user: str = ""
    attempt_id: str | None = None
    spark_version: str = ""
    is_emberline: bool = False  # False for real Spark
    started: float = 0.0
    ended: float | None = None  # None while in progress, or if the driver died
    last_time: float = 0.0  # of the latest event
    environment: dict[str, dict[str, str]] = {}  # by section, such as "Spark Properties"; secrets are redacted
    jobs: dict[int, Job] = {}
    stages: dict[StageKey, Stage] = {}
    stages_by_id: dict[int, list[Stage]] = {}
    tasks: dict[int, Task] = {}
    rdds: dict[int, Rdd] = {}
    blocks: dict[str, Block] = {}
    executors: dict[str, Executor] = {}
    exclusions: list[ExecutorExcluded] = []
    host_mismatches: list[HostMismatch] = []  # Emberline only
    trace: list[TraceStep] = []  # Emberline only
    has_block_updates: bool = False
    cut_short: bool = False  # the log stops inside an event, or is damaged from some point on
    notes: list[str] = []  # sentences on what is missing: in progress, cut short, lines passed over
    has_failed_job: bool = False  # a cancelled one does not count; an outline has this and the next, though no jobs
    last_job_failed: bool = False
    unlogged_metrics: frozenset[str] = frozenset()  # fields of `Metrics` that this log's tasks do not have
    is_databricks: bool = False
    exit_code: int | None = None
    profiles: dict[int, ResourceProfileAdded] = {}
    queries: dict[int, Query] = {}

    @property
    def engine(self) -> str:
        return (
            "Emberline" if self.is_emberline else f"Spark {self.spark_version}{' on Databricks' * self.is_databricks}"
        )

    @property
    def properties(self) -> dict[str, str]:
        return self.environment.get("Spark Properties", {})

    @property
    def version(self) -> tuple[int, int]:
        """Spark's major and minor version. Logs name it from 1.3 on, so one that does not is taken to be recent."""
        match = re.match(r"(\d{1,3})\.(\d{1,3})", self.spark_version)
        return (int(match[1]), int(match[2])) if match else (3, 5)

    def attempts(self, stage_id: int) -> list[Stage]:
        """A stage's attempts, first to last; empty for an unknown id."""
        return self.stages_by_id.get(stage_id, [])

    def stages_of(self, job: Job) -> list[Stage]:
        """Every attempt of every stage that the job names, by id."""
        return [stage for stage_id in sorted(job.stage_ids) for stage in self.attempts(stage_id)]

    def stage_of(self, task: Task) -> Stage:
        return self.stages[task.stage_id, task.stage_attempt]

    def query_of(self, work: Stage | Job) -> Query | None:
        return None if work.query_id is None else self.queries.get(work.query_id)

    def rdd_blocks(self) -> Iterator[tuple[int, int, Block]]:
        """The RDD's id, the partition and the block, for each RDD block ever reported."""
        for block in self.blocks.values():
            if place := block.rdd_partition:
                yield *place, block

    def pools(self) -> dict[str, list[Stage]]:
        """The stage attempts submitted to each pool."""
        pools: dict[str, list[Stage]] = {}
        for stage in self.stages.values():
            if stage.submitted is not None:
                pools.setdefault(stage.pool, []).append(stage)
        return pools
