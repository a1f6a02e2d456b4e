"""The fields of Spark's event log that the store reads; the decoder skips all others without building them.

Field names are Spark's in snake case. Whatever some version from 2.0 on leaves out or writes as null has a default.
Times are epoch milliseconds, except under `emberline`, which holds Emberline's additions in seconds.
"""

from __future__ import annotations

from typing import Annotated, Generic, Literal, TypeVar

from msgspec import Meta, Struct, field

from emberline.events.values import BlockRead, Placement

T = TypeVar("T")

Millis = Annotated[int, Meta(ge=-1, le=10**14)]  # so that every time is a date that can be shown
Seconds = Annotated[float, Meta(ge=-1, le=10**11)]
Long = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Strings = dict[str, str | int | float | bool | None]

_SPELLINGS = {"id": "ID", "ids": "IDs", "rdd": "RDD", "cpu": "CPU", "jvm": "JVM", "gc": "GC", "of": "of"}


def _spark_name(name: str) -> str:
    return " ".join(_SPELLINGS.get(word, word.capitalize()) for word in name.split("_"))


class Extra(Struct, frozen=True, gc=False):
    """Emberline's additions, over all kinds of line."""

    time: Seconds | None = None
    format: int | None = None
    rack: str | None = None
    lost_map_outputs: int = 0
    shuffle_id: int | None = None
    submitted: Seconds | None = None
    steps: tuple[tuple[int, str], ...] = ()
    placement: Placement | None = None
    launched: Seconds | None = None
    getting_result: Seconds | None = None
    deserialize_s: Seconds | None = None
    run_s: Seconds | None = None
    block_reads: list[BlockRead] | None = None
    block: str = ""
    executor_id: str = ""
    cause: str | None = None
    evicted_by: str | None = None
    task_id: int | None = None


class Spark(Struct, frozen=True, gc=False, rename=_spark_name):
    """An object whose keys are spelled the way Spark does."""


class Line(Spark, frozen=True, kw_only=True):
    emberline: Extra = Extra()


class Named(Spark, frozen=True):
    event: str


class OwnLine(Spark, Generic[T], frozen=True):
    """An event that Spark lacks."""

    emberline: T


class LogStart(Line, frozen=True):
    spark_version: str = ""


class ApplicationStart(Line, frozen=True):
    timestamp: Millis
    app_name: str | None = None
    app_id: str | None = None
    app_attempt_id: str | None = None
    user: str | None = None


class ApplicationEnd(Line, frozen=True):
    timestamp: Millis


class EnvironmentUpdate(Line, frozen=True):
    spark_properties: Strings = {}
    jvm_information: Strings = {}
    hadoop_properties: Strings = {}
    system_properties: Strings = {}
    metrics_properties: Strings = {}
    classpath_entries: Strings = {}


class ExecutorInfo(Spark, frozen=True):
    host: str
    total_cores: Long = 1
    log_urls: dict[str, str] = {}


class ExecutorAdded(Line, frozen=True):
    timestamp: Millis
    executor_id: str
    executor_info: ExecutorInfo


class ExecutorRemoved(Line, frozen=True):
    timestamp: Millis
    executor_id: str
    removed_reason: str | None = None


class ExecutorExcluded(Struct, frozen=True, rename="camel"):
    time: Millis
    executor_id: str
    task_failures: int = 0
    stage_id: int | None = None
    stage_attempt_id: int = 0


class BlockManagerId(Spark, frozen=True):
    executor_id: str
    host: str = ""
    port: int | None = None


class BlockManagerAdded(Line, frozen=True):
    block_manager_id: BlockManagerId
    maximum_memory: Long = 0
    timestamp: Millis = 0


class StorageLevel(Spark, frozen=True):
    use_disk: bool = False
    use_memory: bool = False
    use_off_heap: bool = False
    deserialized: bool = False
    replication: int = 1


class BlockUpdatedInfo(Spark, frozen=True):
    block_manager_id: BlockManagerId
    block_id: str
    storage_level: StorageLevel
    memory_size: Long = 0
    disk_size: Long = 0


class BlockUpdated(Line, frozen=True):
    block_updated_info: BlockUpdatedInfo


class UnpersistRdd(Line, frozen=True):
    rdd_id: int


class RddInfo(Line, frozen=True):
    rdd_id: int
    name: str | None = None
    number_of_partitions: Long = 0
    storage_level: StorageLevel = StorageLevel()
    parent_ids: tuple[int, ...] = ()
    callsite: str | None = None
    scope: str | None = None


class StageInfo(Line, frozen=True):
    stage_id: int
    stage_attempt_id: int = 0
    stage_name: str | None = None
    number_of_tasks: Long = 0
    rdd_info: tuple[RddInfo, ...] = ()
    parent_ids: tuple[int, ...] = ()
    details: str | None = None
    submission_time: Millis | None = None
    completion_time: Millis | None = None
    failure_reason: str | None = None
    shuffle_dependency_id: int | None = field(default=None, name="Shuffle Dependency Id")


class StageChange(Line, frozen=True):
    stage_info: StageInfo
    properties: Strings | None = None


class JobStart(Line, frozen=True):
    job_id: int
    stage_ids: tuple[int, ...]
    stage_infos: tuple[StageInfo, ...] = ()
    submission_time: Millis = 0
    properties: Strings | None = None


class Thrown(Spark, frozen=True):
    message: str | None = None


class JobResult(Spark, frozen=True):
    result: str
    exception: Thrown = Thrown()


class JobEnd(Line, frozen=True):
    job_id: int
    job_result: JobResult
    completion_time: Millis = 0


class TaskInfo(Spark, frozen=True):
    task_id: int
    index: int
    launch_time: Millis
    executor_id: str
    host: str
    locality: Literal["PROCESS_LOCAL", "NODE_LOCAL", "NO_PREF", "RACK_LOCAL", "ANY"]
    attempt: int = 0
    partition_id: int = -1
    speculative: bool = False
    getting_result_time: Millis = 0
    finish_time: Millis = 0


class TaskChange(Line, frozen=True):
    task_info: TaskInfo
    stage_id: int = -1  # TaskGettingResult has none
    stage_attempt_id: int = 0


class ShuffleRead(Spark, frozen=True):
    remote_blocks_fetched: Long = 0
    local_blocks_fetched: Long = 0
    fetch_wait_time: Long = 0
    remote_bytes_read: Long = 0
    remote_bytes_read_to_disk: Long = 0
    local_bytes_read: Long = 0
    total_records_read: Long = 0
    remote_requests_duration: Long = 0


class ShuffleWrite(Spark, frozen=True):
    shuffle_bytes_written: Long = 0
    shuffle_write_time: Long = 0
    shuffle_records_written: Long = 0


class Input(Spark, frozen=True):
    bytes_read: Long = 0
    records_read: Long = 0


class Output(Spark, frozen=True):
    bytes_written: Long = 0
    records_written: Long = 0


class TaskMetrics(Spark, frozen=True):
    executor_deserialize_time: Long = 0
    executor_deserialize_cpu_time: Long = 0
    executor_run_time: Long = 0
    executor_cpu_time: Long = 0
    peak_execution_memory: Long = 0
    result_size: Long = 0
    jvm_gc_time: Long = 0
    result_serialization_time: Long = 0
    memory_bytes_spilled: Long = 0
    disk_bytes_spilled: Long = 0
    shuffle_read_metrics: ShuffleRead = ShuffleRead()
    shuffle_write_metrics: ShuffleWrite = ShuffleWrite()
    input_metrics: Input = Input()
    output_metrics: Output = Output()


class TaskEndReason(Spark, frozen=True):
    reason: str
    class_name: str | None = None
    description: str | None = None
    full_stack_trace: str | None = None
    block_manager_address: BlockManagerId | None = None
    shuffle_id: int = -1
    map_id: int = -1
    map_index: int | None = None  # before Spark 3, the map's id is its index
    reduce_id: int = -1
    message: str | None = None
    executor_id: str | None = None
    exit_caused_by_app: bool = True
    loss_reason: str | None = None
    kill_reason: str | None = None


class TaskEnd(TaskChange, frozen=True, kw_only=True):
    task_end_reason: TaskEndReason
    task_type: str | None = None
    task_metrics: TaskMetrics | None = None
