"""Turns events into the JSON objects of Spark's event log.

What must stay true: "Event" is the first key of every line, and no field that Spark's parser requires is left out,
since its replay ends silently at the first such line. All that Spark lacks goes under the key "Emberline", or in
events named `emberline.*`; its readers pass over both. A change that an older reader would misread raises
FORMAT_VERSION. docs/event-log.md describes the format.
"""

from __future__ import annotations

import json
import platform
from typing import Any

from msgspec import to_builtins

from emberline.config.event_log import REDACTION_REGEX
from emberline.events import types, values
from emberline.events.redaction import redact_properties, redact_settings, redact_urls

FORMAT_VERSION = 1
SPARK_VERSION = "4.3.0"  # whose format this is
EXTRA = "Emberline"

_PORT = 1  # Spark insists on a positive port, and an executor here has none that outlives the run

Json = dict[str, Any]


def to_spark(event: types.Event, redaction_regex: str = REDACTION_REGEX.default) -> list[Json]:
    """The log's lines for one event. Each has the exact time, in seconds, at `["Emberline"]["time"]`."""
    lines = _task_lines(event) or _job_lines(event, redaction_regex) or _cluster_lines(event)
    for line in lines:
        line.setdefault(EXTRA, {})["time"] = round(event.time, 6)
    return lines


def _task_lines(event: types.Event) -> list[Json] | None:
    match event:
        case types.TaskStart(task=task):
            placement = to_builtins(event.placement)
            placement["origin_detail"] = redact_urls(event.placement.origin_detail)
            return [_line("TaskStart", _stage_of(task) | {"Task Info": _task_info(task)}, placement=placement)]
        case types.TaskGettingResult(task=task):
            return [_line("TaskGettingResult", {"Task Info": _task_info(task, getting_result=event.time)})]
        case types.TaskEnd():
            return [_task_end(event)]
        case types.BlockUpdated():
            return [_block_updated(event)]
    return None


def _job_lines(event: types.Event, regex: str) -> list[Json] | None:
    match event:
        case types.JobStart(stages=stages):
            fields = {
                "Job ID": event.job_id,
                "Submission Time": _ms(event.time),
                "Stage Infos": [_stage_info(stage) for stage in stages],
                "Stage IDs": [stage.id for stage in stages],
                "Properties": redact_properties(event.properties, regex),
            }
            return [_line("JobStart", fields)]
        case types.JobEnd(error=error):
            result: Json = {"Result": "JobSucceeded"}
            if error is not None:
                result = {"Result": "JobFailed", "Exception": {"Message": redact_urls(error), "Stack Trace": []}}
            fields = {"Job ID": event.job_id, "Completion Time": _ms(event.time), "Job Result": result}
            return [_line("JobEnd", fields)]
        case types.StageSubmitted():
            info = {"Submission Time": _ms(event.time)} | _stage_info(event.stage)
            properties = redact_properties(event.properties, regex)
            return [_line("StageSubmitted", {"Stage Info": info, "Properties": properties})]
        case types.StageCompleted():
            info = _stage_info(event.stage) | {"Completion Time": _ms(event.time)}
            if event.failure is not None:
                info["Failure Reason"] = redact_urls(event.failure)
            return [_line("StageCompleted", {"Stage Info": info})]
        case types.RddUnpersisted():
            return [_line("UnpersistRDD", {"RDD ID": event.rdd_id})]
    return None


def _cluster_lines(event: types.Event) -> list[Json]:
    now = _ms(event.time)
    match event:
        case types.ApplicationStart():
            return _application_start(event)
        case types.ApplicationEnd():
            return [_line("ApplicationEnd", {"Timestamp": now})]
        case types.ExecutorAdded(executor_id=executor, host=host):
            info = {"Host": host, "Total Cores": 1, "Log Urls": {}}
            added = {"Timestamp": now, "Executor ID": executor, "Executor Info": info}
            manager = {"Block Manager ID": _manager(executor, host), "Maximum Memory": event.memory_bytes}
            return [
                _line("ExecutorAdded", added, rack=event.rack),
                _line("BlockManagerAdded", manager | {"Timestamp": now}),
            ]
        case types.ExecutorRemoved(executor_id=executor, host=host):
            removed = {"Timestamp": now, "Executor ID": executor, "Removed Reason": event.reason}
            blocks, outputs = list(event.lost_blocks), event.lost_map_outputs
            return [
                _line("ExecutorRemoved", removed, lost_blocks=blocks, lost_map_outputs=outputs),
                _line("BlockManagerRemoved", {"Block Manager ID": _manager(executor, host), "Timestamp": now}),
            ]
        case types.ExecutorExcluded():
            return [_executor_excluded(event)]
    return [_own_line(type(event).__name__, to_builtins(event))]


def _line(name: str, fields: Json, **extra: Any) -> Json:
    return {"Event": f"SparkListener{name}", **fields, EXTRA: extra}


def _own_line(name: str, fields: Json) -> Json:
    return {"Event": f"emberline.{name}", EXTRA: fields}


def _ms(seconds: float | None) -> int:
    return round(seconds * 1e3) if seconds else 0


def _ns(seconds: float) -> int:
    return round(seconds * 1e9)


def _application_start(event: types.ApplicationStart) -> list[Json]:
    regex = event.properties.get(REDACTION_REGEX.key, REDACTION_REGEX.default)
    environment = {
        "JVM Information": {},
        "Spark Properties": {"spark.scheduler.mode": "FIFO"} | redact_settings(event.properties, regex),
        "Hadoop Properties": {},
        "System Properties": {"python.version": platform.python_version(), "os.name": platform.system()},
        "Metrics Properties": {},
        "Classpath Entries": {},
    }
    start = {"App Name": event.name, "App ID": event.app_id, "Timestamp": _ms(event.time), "User": event.user}
    return [
        _line("LogStart", {"Spark Version": SPARK_VERSION}, format=FORMAT_VERSION),
        _line("EnvironmentUpdate", environment),
        _line("ApplicationStart", start),
    ]


def _executor_excluded(event: types.ExecutorExcluded) -> Json:
    name = "org.apache.spark.scheduler.SparkListenerExecutorExcluded"
    fields = {"time": _ms(event.time), "executorId": event.executor_id, "taskFailures": event.failures}
    if event.stage is None:
        return {"Event": name, **fields}
    return {"Event": f"{name}ForStage", **fields, "stageId": event.stage[0], "stageAttemptId": event.stage[1]}


def _manager(executor_id: str, host: str) -> Json:
    bracketed = f"[{host}]" if ":" in host and not host.startswith("[") else host
    return {"Executor ID": executor_id, "Host": bracketed, "Port": _PORT}


def _storage_level(level: values.Level | None) -> Json:
    level = level or values.Level(use_disk=False, use_memory=False)
    return {
        "Use Disk": level.use_disk,
        "Use Memory": level.use_memory,
        "Use Off Heap": level.use_off_heap,
        "Deserialized": level.deserialized,
        "Replication": level.replication,
    }


def _block_updated(event: types.BlockUpdated) -> Json:
    status = event.status
    extra = {"cause": status.cause, "evicted_by": status.evicted_by, "task_id": status.task_id}
    if status.cause == "did-not-fit" and not status.disk_bytes:
        # Spark's readers would take an update without a size for the loss of a block that was never there.
        return _own_line("BlockDidNotFit", {"block": status.block, "executor_id": event.executor_id} | extra)
    held = _storage_level(status.level) | {"Use Memory": status.memory_bytes > 0, "Use Disk": status.disk_bytes > 0}
    info = {
        "Block Manager ID": _manager(event.executor_id, event.host),
        "Block ID": status.block,
        "Storage Level": held,
        "Memory Size": status.memory_bytes,
        "Disk Size": status.disk_bytes,
    }
    return _line("BlockUpdated", {"Block Updated Info": info}, **extra)


def _stage_info(stage: types.StageInfo) -> Json:
    info = {
        "Stage ID": stage.id,
        "Stage Attempt ID": stage.attempt,
        "Stage Name": str(stage.call_site),
        "Number of Tasks": stage.num_tasks,
        "RDD Info": [_rdd_info(rdd) for rdd in stage.rdds],
        "Parent IDs": list(stage.parent_ids),
        "Details": "",
        "Accumulables": [],
        EXTRA: {"shuffle_id": stage.shuffle_id, "submitted": stage.submitted},
    }
    return info if stage.submitted is None else info | {"Submission Time": _ms(stage.submitted)}


def _rdd_info(rdd: types.RddInfo) -> Json:
    info = {
        "RDD ID": rdd.id,
        "Name": redact_urls(rdd.name),
        "Scope": json.dumps({"id": str(rdd.id), "name": rdd.call_site.method}, separators=(",", ":")),
        "Callsite": str(rdd.call_site),
        "Parent IDs": list(rdd.parent_ids),
        "Storage Level": _storage_level(rdd.level),
        "Number of Partitions": rdd.num_partitions,
        "Number of Cached Partitions": 0,
        "Memory Size": 0,
        "Disk Size": 0,
    }
    return info | {EXTRA: {"steps": [[serial, str(site)] for serial, site in rdd.steps]}} if rdd.steps else info


def _stage_of(task: types.TaskInfo) -> Json:
    return {"Stage ID": task.stage_id, "Stage Attempt ID": task.stage_attempt}


def _task_info(task: types.TaskInfo, getting_result: float | None = None) -> Json:
    return {
        "Task ID": task.id,
        "Index": task.index,
        "Attempt": task.attempt,
        "Partition ID": task.partition,
        "Launch Time": _ms(task.launched),
        "Executor ID": task.executor_id,
        "Host": task.host,
        "Locality": task.locality.name,
        "Speculative": task.speculative,
        "Getting Result Time": _ms(getting_result),
        "Finish Time": 0,
        "Failed": False,
        "Killed": False,
        "Accumulables": [],
    }


def _task_end(event: types.TaskEnd) -> Json:
    task, killed = event.task, isinstance(event.reason, values.TaskKilled)
    failed = not killed and not isinstance(event.reason, values.Success)
    outcome = {"Finish Time": _ms(event.time), "Failed": failed, "Killed": killed}
    fields = _stage_of(task) | {
        "Task Type": "ShuffleMapTask" if task.is_map else "ResultTask",
        "Task End Reason": _end_reason(event.reason, task),
        "Task Info": _task_info(task, event.getting_result) | outcome,
    }
    extra: Json = {"launched": round(task.launched, 6), "getting_result": event.getting_result}
    if metrics := event.metrics:
        fields["Task Metrics"] = _task_metrics(metrics)
        extra |= {
            "deserialize_s": round(metrics.deserialize_s, 6),
            "run_s": round(metrics.run_s, 6),
            "block_reads": to_builtins(metrics.block_reads),
        }
    return _line("TaskEnd", fields, **extra)


def _end_reason(reason: values.EndReason, task: types.TaskInfo) -> Json:
    match reason:
        case values.ExceptionFailure():
            return {
                "Reason": "ExceptionFailure",
                "Class Name": reason.class_name,
                "Description": redact_urls(reason.description),
                "Stack Trace": [],
                "Full Stack Trace": redact_urls(reason.traceback),
                "Accumulator Updates": [],
            }
        case values.FetchFailed(executor_id=writer):
            return {
                "Reason": "FetchFailed",
                **({} if writer is None else {"Block Manager Address": _manager(writer, "unknown")}),
                "Shuffle ID": reason.shuffle_id,
                "Map ID": reason.map_index,
                "Map Index": reason.map_index,
                "Reduce ID": reason.reducer,
                "Message": reason.message,
            }
        case values.ExecutorLostFailure():
            return {
                "Reason": "ExecutorLostFailure",
                "Executor ID": reason.executor_id,
                "Exit Caused By App": reason.caused_by_app,
                "Loss Reason": reason.reason,
            }
        case values.TaskKilled():
            return {"Reason": "TaskKilled", "Kill Reason": reason.reason, "Accumulator Updates": []}
        case values.CommitDenied():
            denied = {"Job ID": task.stage_id, "Partition ID": task.partition, "Attempt Number": task.attempt}
            return {"Reason": "TaskCommitDenied", **denied}
        case values.ResultLost():
            return {"Reason": "TaskResultLost"}
        case values.Resubmitted():
            return {"Reason": "Resubmitted"}
        case values.Success():
            return {"Reason": "Success"}


def _task_metrics(metrics: values.TaskMetrics) -> Json:
    return {
        "Executor Deserialize Time": _ms(metrics.deserialize_s),
        "Executor Run Time": _ms(metrics.run_s),
        "Executor CPU Time": _ns(metrics.cpu_s),
        "Peak Execution Memory": metrics.peak_execution_bytes,
        "Result Size": metrics.result_bytes,
        "JVM GC Time": _ms(metrics.gc_s),
        "Result Serialization Time": _ms(metrics.result_serialize_s),
        "Memory Bytes Spilled": metrics.memory_spilled_bytes,
        "Disk Bytes Spilled": metrics.disk_spilled_bytes,
        "Shuffle Read Metrics": {
            "Remote Blocks Fetched": metrics.shuffle_remote_blocks,
            "Local Blocks Fetched": metrics.shuffle_local_blocks,
            "Fetch Wait Time": _ms(metrics.shuffle_fetch_wait_s),
            "Remote Bytes Read": metrics.shuffle_remote_bytes,
            "Local Bytes Read": metrics.shuffle_local_bytes,
            "Total Records Read": metrics.shuffle_read_records,
        },
        "Shuffle Write Metrics": {
            "Shuffle Bytes Written": metrics.shuffle_write_bytes,
            "Shuffle Write Time": _ns(metrics.shuffle_write_s),
            "Shuffle Records Written": metrics.shuffle_write_records,
        },
        "Input Metrics": {"Bytes Read": metrics.input_bytes, "Records Read": metrics.input_records},
        "Output Metrics": {"Bytes Written": metrics.output_bytes, "Records Written": metrics.output_records},
    }
