"""Spark's event log, as far as Emberline writes or reads it. The decoder skips other fields without building them.

Field names are Spark's in snake case. Whatever some version from 2.0 on leaves out or writes as null has a default.
A field that is `UNSET` is not written. One that is `Raw` is there only because Spark's parser requires it, and its
replay ends silently at the first line that lacks one. All that Spark lacks goes under `emberline`, or in events named
`emberline.*`; its readers pass over both. Times are epoch milliseconds, and under `emberline` seconds.

A change that an older reader would misread raises FORMAT_VERSION. docs/event-log.md describes the format.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from msgspec import UNSET, Meta, Raw, Struct, UnsetType, field

from emberline.events import types
from emberline.events.values import BlockRead, Execution, Placement

T = TypeVar("T")

FORMAT_VERSION = 1
SPARK_VERSION = "4.3.0"  # whose format this is
EMPTY_LIST = Raw(b"[]")

Millis = Annotated[int, Meta(ge=-1, le=10**14)]  # so that every time is a date that can be shown
Seconds = Annotated[float, Meta(ge=-1, le=10**11)]
Long = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Strings = Mapping[str, str | int | float | bool | None]

_ZERO, _ABSENT = Raw(b"0"), Raw()
_SCHEDULER = "org.apache.spark.scheduler.SparkListener"
_SPELLINGS = {"id": "ID", "ids": "IDs", "rdd": "RDD", "cpu": "CPU", "jvm": "JVM", "gc": "GC", "of": "of"}


def ms(seconds: float | None) -> int:
    return round(seconds * 1e3) if seconds else 0


def ns(seconds: float) -> int:
    return round(seconds * 1e9)


def or_none(value: T | UnsetType | None) -> T | None:
    return None if value is UNSET else value


def _spark_name(name: str) -> str:
    return " ".join(_SPELLINGS.get(word, word.capitalize()) for word in name.split("_"))


class Extra(Struct, frozen=True, gc=False, omit_defaults=True):
    """Emberline's additions, over all kinds of line."""

    time: Seconds | None = None
    format: int | None = None
    rack: str | UnsetType | None = UNSET
    lost_blocks: tuple[str, ...] | None = None
    lost_map_outputs: int | None = None
    shuffle_id: int | UnsetType | None = UNSET
    submitted: Seconds | UnsetType | None = UNSET
    steps: tuple[tuple[int, str], ...] = ()
    placement: Placement | None = None
    launched: Seconds | None = None
    getting_result: Seconds | UnsetType | None = UNSET
    deserialize_s: Seconds | None = None
    run_s: Seconds | None = None
    block_reads: list[BlockRead] | None = None
    executions: list[Execution] | None = None
    block: str = ""
    executor_id: str = ""
    cause: str | None = None
    evicted_by: str | UnsetType | None = UNSET
    task_id: int | UnsetType | None = UNSET


class Spark(Struct, frozen=True, gc=False, rename=_spark_name):
    """An object whose keys are spelled the way Spark does."""


class Extended(Spark, frozen=True, kw_only=True):
    emberline: Extra = Extra()


class Event(Extended, frozen=True, tag_field="Event", tag="SparkListener{}".format):
    """A line. Its first key says which kind, by the name of its class."""


class Named(Spark, frozen=True):
    event: str


class BlockDidNotFit(Event, frozen=True, tag="emberline.BlockDidNotFit"):
    pass


class HostMismatch(Spark, frozen=True, tag_field="Event", tag="emberline.HostMismatch"):
    emberline: types.HostMismatch


class TraceStep(Spark, frozen=True, tag_field="Event", tag="emberline.TraceStep"):
    emberline: types.TraceStep


class LogStart(Event, frozen=True):
    spark_version: str = ""


class DatabricksLogStart(LogStart, frozen=True, tag="DBCEventLoggingListenerMetadata"):
    """Databricks begins each file with this in place of `LogStart`."""


class ApplicationStart(Event, frozen=True):
    timestamp: Millis
    app_name: str | None = None
    app_id: str | None = None
    user: str | None = None
    app_attempt_id: str | UnsetType | None = UNSET
    driver_logs: dict[str, str] | UnsetType | None = UNSET
    driver_attributes: dict[str, str] | UnsetType | None = UNSET


class ApplicationEnd(Event, frozen=True):
    timestamp: Millis
    exit_code: int | UnsetType | None = field(default=UNSET, name="ExitCode")


class EnvironmentUpdate(Event, frozen=True):
    spark_properties: Strings = {}
    jvm_information: Strings = {}
    hadoop_properties: Strings = {}
    system_properties: Strings = {}
    metrics_properties: Strings = {}
    classpath_entries: Strings = {}


class ResourceRequest(Spark, frozen=True):
    amount: Annotated[float, Meta(ge=0, le=2**53)]
    discovery_script: str = ""
    vendor: str = ""


class ResourceProfileAdded(Event, frozen=True):
    profile_id: int = field(name="Resource Profile Id")
    executor_resource_requests: dict[str, ResourceRequest] = {}
    task_resource_requests: dict[str, ResourceRequest] = {}


class Resource(Struct, frozen=True):
    """An executor's devices of one kind, such as GPUs."""

    name: str
    addresses: tuple[str, ...] = ()


class ExecutorInfo(Spark, frozen=True):
    host: str
    total_cores: Long = 1
    log_urls: dict[str, str] = {}
    attributes: dict[str, str] | UnsetType | None = UNSET
    resources: dict[str, Resource] | UnsetType | None = UNSET
    profile_id: int | UnsetType | None = field(default=UNSET, name="Resource Profile Id")


class ExecutorAdded(Event, frozen=True):
    timestamp: Millis
    executor_id: str
    executor_info: ExecutorInfo


class ExecutorRemoved(Event, frozen=True):
    timestamp: Millis
    executor_id: str
    removed_reason: str | None = None


class ExecutorExcluded(Event, frozen=True, rename="camel", tag=(_SCHEDULER + "{}").format):
    time: Millis
    executor_id: str
    task_failures: int = 0


class ExecutorExcludedForStage(ExecutorExcluded, frozen=True):
    stage_id: int = -1
    stage_attempt_id: int = 0


class ExecutorBlacklisted(ExecutorExcluded, frozen=True):
    """The name before Spark 3.1."""


class ExecutorBlacklistedForStage(ExecutorExcludedForStage, frozen=True):
    pass


class ExecutorUnexcluded(ExecutorExcluded, frozen=True):
    pass


class ExecutorUnblacklisted(ExecutorUnexcluded, frozen=True):
    pass


class NodeExcluded(Event, frozen=True, rename="camel", tag=(_SCHEDULER + "{}").format):
    time: Millis
    host_id: str
    stage_id: int | None = None
    stage_attempt_id: int = 0


class NodeExcludedForStage(NodeExcluded, frozen=True):
    pass


class NodeBlacklisted(NodeExcluded, frozen=True):
    pass


class NodeBlacklistedForStage(NodeExcluded, frozen=True):
    pass


class NodeUnexcluded(NodeExcluded, frozen=True):
    pass


class NodeUnblacklisted(NodeUnexcluded, frozen=True):
    pass


class StageExecutorMetrics(Event, frozen=True):
    executor_id: str
    stage_id: int
    stage_attempt_id: int = 0
    executor_metrics: dict[str, Long] = {}


class StagePeaks(Spark, frozen=True):
    stage_id: int = -1
    stage_attempt_id: int = 0
    executor_metrics: dict[str, Long] = {}


class ExecutorMetricsUpdate(Event, frozen=True):
    executor_id: str
    executor_metrics_updated: tuple[StagePeaks, ...] = ()


class BlockManagerId(Spark, frozen=True):
    executor_id: str
    host: str = ""
    port: int | None = None


class BlockManagerAdded(Event, frozen=True):
    block_manager_id: BlockManagerId
    maximum_memory: Long = 0
    timestamp: Millis = 0
    maximum_onheap_memory: Long | UnsetType | None = UNSET
    maximum_offheap_memory: Long | UnsetType | None = UNSET


class BlockManagerRemoved(Event, frozen=True):
    block_manager_id: BlockManagerId
    timestamp: Millis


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


class BlockUpdated(Event, frozen=True):
    block_updated_info: BlockUpdatedInfo


class UnpersistRDD(Event, frozen=True):
    rdd_id: int


class RddInfo(Extended, frozen=True):
    rdd_id: int
    name: str | None = None
    number_of_partitions: Long = 0
    storage_level: StorageLevel = StorageLevel()
    parent_ids: tuple[int, ...] = ()
    callsite: str | None = None
    scope: str | None = None
    number_of_cached_partitions: Raw = _ZERO
    memory_size: Raw = _ZERO
    disk_size: Raw = _ZERO


class StageInfo(Extended, frozen=True):
    stage_id: int
    stage_attempt_id: int = 0
    stage_name: str | None = None
    number_of_tasks: Long = 0
    rdd_info: tuple[RddInfo, ...] = ()
    parent_ids: tuple[int, ...] = ()
    details: str | None = ""
    accumulables: Raw = EMPTY_LIST
    submission_time: Millis | UnsetType | None = UNSET
    completion_time: Millis | UnsetType | None = UNSET
    failure_reason: str | UnsetType | None = UNSET
    shuffle_dependency_id: int | UnsetType | None = field(default=UNSET, name="Shuffle Dependency Id")
    profile_id: int | UnsetType | None = field(default=UNSET, name="Resource Profile Id")


class Accumulable(Spark, frozen=True):
    """An item of `accumulables`."""

    id: int
    name: str | None = None
    update: Any = None
    value: Any = None
    internal: bool = False
    metadata: str | None = None


class StageSubmitted(Event, frozen=True):
    stage_info: StageInfo
    properties: Strings | None = None


class StageCompleted(Event, frozen=True):
    stage_info: StageInfo


class JobStart(Event, frozen=True):
    job_id: int
    stage_ids: tuple[int, ...]
    stage_infos: tuple[StageInfo, ...] = ()
    submission_time: Millis = 0
    properties: Strings | None = None


class Thrown(Spark, frozen=True):
    message: str | None = None
    stack_trace: Raw = EMPTY_LIST


class JobResult(Spark, frozen=True, omit_defaults=True):
    result: str
    exception: Thrown = Thrown()


class JobEnd(Event, frozen=True):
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
    failed: bool = False
    killed: bool = False
    accumulables: Raw = EMPTY_LIST


class TaskGettingResult(Event, frozen=True):
    task_info: TaskInfo


class TaskStart(Event, frozen=True):
    task_info: TaskInfo
    stage_id: int = -1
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


class TaskEndReason(Spark, frozen=True, omit_defaults=True):
    """The fields of all reasons. Each has only its own."""

    reason: str
    class_name: str | None = None
    description: str | None = None
    stack_trace: Raw = _ABSENT
    full_stack_trace: str | None = None
    accumulator_updates: Raw = _ABSENT
    block_manager_address: BlockManagerId | None = None
    shuffle_id: int | None = None
    map_id: int | None = None
    map_index: int | None = None  # before Spark 3, the map's id is its index
    reduce_id: int | None = None
    message: str | None = None
    executor_id: str | None = None
    exit_caused_by_app: bool | None = None
    loss_reason: str | None = None
    kill_reason: str | None = None
    job_id: int | None = None
    partition_id: int | None = None
    attempt_number: int | None = None


class TaskEnd(TaskStart, frozen=True, kw_only=True):
    task_end_reason: TaskEndReason
    task_type: str | None = None
    task_metrics: TaskMetrics | UnsetType | None = UNSET
    task_executor_metrics: dict[str, Long] | UnsetType | None = UNSET
