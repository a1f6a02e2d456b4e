"""Turns events into the lines of Spark's event log, whose fields `schema` declares."""

from __future__ import annotations

import json
import platform
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from emberline.config.event_log import REDACTION_REGEX
from emberline.events import schema, types, values
from emberline.events.redaction import redact_properties, redact_settings, redact_urls
from emberline.events.schema import EMPTY_LIST, Extra, TaskEndReason, ms, ns

_PORT = 1  # Spark insists on a positive port, and an executor here has none that outlives the run


def to_spark(event: types.Event, redaction_regex: str = REDACTION_REGEX.default) -> list[schema.Spark]:
    """The log's lines for one event. Each has the exact time, in seconds, at `emberline.time`."""
    return _task_lines(event) or _job_lines(event, redaction_regex) or _cluster_lines(event)


def encode_line(line: schema.Spark) -> bytes:
    try:
        return msgspec.json.encode(line) + b"\n"
    except UnicodeEncodeError:  # a lone surrogate, as in a file name that is not UTF-8
        fields = msgspec.to_builtins(line, enc_hook=msgspec.json.decode)
        return json.dumps(fields, separators=(",", ":"), ensure_ascii=False).encode(errors="replace") + b"\n"


def _task_lines(event: types.Event) -> list[schema.Spark] | None:
    match event:
        case types.TaskStart(task=task, placement=placement):
            placement = msgspec.structs.replace(placement, origin_detail=redact_urls(placement.origin_detail))
            extra = _extra(event, placement=placement)
            return [schema.TaskStart(_task_info(task), task.stage_id, task.stage_attempt, emberline=extra)]
        case types.TaskGettingResult(task=task):
            info = _task_info(task, getting_result_time=ms(event.time))
            return [schema.TaskGettingResult(info, emberline=_extra(event))]
        case types.TaskEnd():
            return [_task_end(event)]
        case types.BlockUpdated():
            return [_block_updated(event)]
    return None


def _job_lines(event: types.Event, regex: str) -> list[schema.Spark] | None:
    now, extra = ms(event.time), _extra(event)
    match event:
        case types.JobStart(stages=stages):
            ids, infos = tuple(stage.id for stage in stages), tuple(map(_stage_info, stages))
            properties = redact_properties(event.properties, regex)
            return [schema.JobStart(event.job_id, ids, infos, now, properties, emberline=extra)]
        case types.JobEnd(error=None):
            return [schema.JobEnd(event.job_id, schema.JobResult("JobSucceeded"), now, emberline=extra)]
        case types.JobEnd(error=str(error)):
            result = schema.JobResult("JobFailed", schema.Thrown(redact_urls(error)))
            return [schema.JobEnd(event.job_id, result, now, emberline=extra)]
        case types.StageSubmitted():
            info = _stage_info(event.stage, submission_time=now)
            return [schema.StageSubmitted(info, redact_properties(event.properties, regex), emberline=extra)]
        case types.StageCompleted(failure=failure):
            reason = UNSET if failure is None else redact_urls(failure)
            info = _stage_info(event.stage, completion_time=now, failure_reason=reason)
            return [schema.StageCompleted(info, emberline=extra)]
        case types.RddUnpersisted():
            return [schema.UnpersistRDD(event.rdd_id, emberline=extra)]
    return None


def _cluster_lines(event: types.Event) -> list[schema.Spark]:
    now, extra = ms(event.time), _extra(event)
    match event:
        case types.ApplicationStart():
            return _application_start(event)
        case types.ApplicationEnd():
            return [schema.ApplicationEnd(now, emberline=extra)]
        case types.ExecutorAdded(executor_id=executor, host=host):
            info = schema.ExecutorInfo(host, total_cores=1)
            return [
                schema.ExecutorAdded(now, executor, info, emberline=_extra(event, rack=event.rack)),
                schema.BlockManagerAdded(_manager(executor, host), event.memory_bytes, now, emberline=extra),
            ]
        case types.ExecutorRemoved(executor_id=executor, host=host):
            losses = _extra(event, lost_blocks=event.lost_blocks, lost_map_outputs=event.lost_map_outputs)
            return [
                schema.ExecutorRemoved(now, executor, event.reason, emberline=losses),
                schema.BlockManagerRemoved(_manager(executor, host), now, emberline=extra),
            ]
        case types.ExecutorExcluded(executor_id=executor, stage=None):
            return [schema.ExecutorExcluded(now, executor, event.failures, emberline=extra)]
        case types.ExecutorExcluded(executor_id=executor, stage=(stage_id, attempt)):
            return [schema.ExecutorExcludedForStage(now, executor, event.failures, stage_id, attempt, emberline=extra)]
        case types.HostMismatch():
            return [schema.HostMismatch(event)]
        case types.TraceStep():
            return [schema.TraceStep(event)]
    raise TypeError(f"The event log has no line for {type(event).__name__}.")


def _extra(event: types.Event, **fields: Any) -> Extra:
    return Extra(round(event.time, 6), **fields)


def _application_start(event: types.ApplicationStart) -> list[schema.Spark]:
    regex, extra = event.properties.get(REDACTION_REGEX.key, REDACTION_REGEX.default), _extra(event)
    settings = {"spark.scheduler.mode": "FIFO"} | redact_settings(event.properties, regex)
    system = {"python.version": platform.python_version(), "os.name": platform.system()}
    return [
        schema.LogStart(schema.SPARK_VERSION, emberline=_extra(event, format=schema.FORMAT_VERSION)),
        schema.EnvironmentUpdate(spark_properties=settings, system_properties=system, emberline=extra),
        schema.ApplicationStart(ms(event.time), event.name, event.app_id, event.user, emberline=extra),
    ]


def _manager(executor_id: str, host: str) -> schema.BlockManagerId:
    bracketed = f"[{host}]" if ":" in host and not host.startswith("[") else host
    return schema.BlockManagerId(executor_id, bracketed, _PORT)


def _storage_level(level: values.Level | None) -> schema.StorageLevel:
    return schema.StorageLevel(*msgspec.structs.astuple(level)) if level else schema.StorageLevel()


def _block_updated(event: types.BlockUpdated) -> schema.Spark:
    status = event.status
    extra = _extra(event, cause=status.cause, evicted_by=status.evicted_by, task_id=status.task_id)
    if status.cause == "did-not-fit" and not status.disk_bytes:
        # Spark's readers would take an update without a size for the loss of a block that was never there.
        extra = msgspec.structs.replace(extra, block=status.block, executor_id=event.executor_id)
        return schema.BlockDidNotFit(emberline=extra)
    held = msgspec.structs.replace(status.level, use_memory=status.memory_bytes > 0, use_disk=status.disk_bytes > 0)
    manager = _manager(event.executor_id, event.host)
    info = schema.BlockUpdatedInfo(manager, status.block, _storage_level(held), status.memory_bytes, status.disk_bytes)
    return schema.BlockUpdated(info, emberline=extra)


def _stage_info(stage: types.StageInfo, submission_time: int | UnsetType = UNSET, **ending: Any) -> schema.StageInfo:
    return schema.StageInfo(
        stage_id=stage.id,
        stage_attempt_id=stage.attempt,
        stage_name=str(stage.call_site),
        number_of_tasks=stage.num_tasks,
        rdd_info=tuple(map(_rdd_info, stage.rdds)),
        parent_ids=stage.parent_ids,
        submission_time=submission_time if stage.submitted is None else ms(stage.submitted),
        emberline=Extra(shuffle_id=stage.shuffle_id, submitted=stage.submitted),
        **ending,
    )


def _rdd_info(rdd: types.RddInfo) -> schema.RddInfo:
    return schema.RddInfo(
        rdd_id=rdd.id,
        name=redact_urls(rdd.name),
        number_of_partitions=rdd.num_partitions,
        storage_level=_storage_level(rdd.level),
        parent_ids=rdd.parent_ids,
        callsite=str(rdd.call_site),
        scope=json.dumps({"id": str(rdd.id), "name": rdd.call_site.method}, separators=(",", ":")),
        emberline=Extra(steps=tuple((serial, str(site)) for serial, site in rdd.steps)),
    )


def _task_info(task: types.TaskInfo, **ending: Any) -> schema.TaskInfo:
    return schema.TaskInfo(
        task_id=task.id,
        index=task.index,
        launch_time=ms(task.launched),
        executor_id=task.executor_id,
        host=task.host,
        locality=task.locality.name,  # type: ignore[arg-type]
        attempt=task.attempt,
        partition_id=task.partition,
        speculative=task.speculative,
        **ending,
    )


def _task_end(event: types.TaskEnd) -> schema.TaskEnd:
    task, metrics, killed = event.task, event.metrics, isinstance(event.reason, values.TaskKilled)
    failed = not killed and not isinstance(event.reason, values.Success)
    info = _task_info(
        task, getting_result_time=ms(event.getting_result), finish_time=ms(event.time), failed=failed, killed=killed
    )
    extra = _extra(event, launched=round(task.launched, 6), getting_result=event.getting_result)
    if metrics:
        extra = msgspec.structs.replace(
            extra,
            deserialize_s=round(metrics.deserialize_s, 6),
            run_s=round(metrics.run_s, 6),
            block_reads=metrics.block_reads,
            executions=list(map(_redacted, metrics.executions)) or None,
        )
    return schema.TaskEnd(
        info,
        task.stage_id,
        task.stage_attempt,
        task_type="ShuffleMapTask" if task.is_map else "ResultTask",
        task_end_reason=_end_reason(event.reason, task),
        task_metrics=_task_metrics(metrics) if metrics else UNSET,
        emberline=extra,
    )


def _redacted(execution: values.Execution) -> values.Execution:
    """A blocker may quote the user's line."""
    return msgspec.structs.replace(execution, blocker=redact_urls(execution.blocker))


def _end_reason(reason: values.EndReason, task: types.TaskInfo) -> TaskEndReason:
    match reason:
        case values.ExceptionFailure():
            return TaskEndReason(
                "ExceptionFailure",
                class_name=reason.class_name,
                description=redact_urls(reason.description),
                stack_trace=EMPTY_LIST,
                full_stack_trace=redact_urls(reason.traceback),
                accumulator_updates=EMPTY_LIST,
            )
        case values.FetchFailed(executor_id=writer):
            return TaskEndReason(
                "FetchFailed",
                block_manager_address=None if writer is None else _manager(writer, "unknown"),
                shuffle_id=reason.shuffle_id,
                map_id=reason.map_index,
                map_index=reason.map_index,
                reduce_id=reason.reducer,
                message=reason.message,
            )
        case values.ExecutorLostFailure(executor_id=lost, caused_by_app=by_app, reason=why):
            return TaskEndReason("ExecutorLostFailure", executor_id=lost, exit_caused_by_app=by_app, loss_reason=why)
        case values.TaskKilled():
            return TaskEndReason("TaskKilled", kill_reason=reason.reason, accumulator_updates=EMPTY_LIST)
        case values.CommitDenied():
            return TaskEndReason(
                "TaskCommitDenied", job_id=task.stage_id, partition_id=task.partition, attempt_number=task.attempt
            )
        case values.ResultLost():
            return TaskEndReason("TaskResultLost")
        case values.Resubmitted() | values.Success():
            return TaskEndReason(type(reason).__name__)


def _task_metrics(metrics: values.TaskMetrics) -> schema.TaskMetrics:
    return schema.TaskMetrics(
        executor_deserialize_time=ms(metrics.deserialize_s),
        executor_run_time=ms(metrics.run_s),
        executor_cpu_time=ns(metrics.cpu_s),
        peak_execution_memory=metrics.peak_execution_bytes,
        result_size=metrics.result_bytes,
        jvm_gc_time=ms(metrics.gc_s),
        result_serialization_time=ms(metrics.result_serialize_s),
        memory_bytes_spilled=metrics.memory_spilled_bytes,
        disk_bytes_spilled=metrics.disk_spilled_bytes,
        shuffle_read_metrics=schema.ShuffleRead(
            remote_blocks_fetched=metrics.shuffle_remote_blocks,
            local_blocks_fetched=metrics.shuffle_local_blocks,
            fetch_wait_time=ms(metrics.shuffle_fetch_wait_s),
            remote_bytes_read=metrics.shuffle_remote_bytes,
            local_bytes_read=metrics.shuffle_local_bytes,
            total_records_read=metrics.shuffle_read_records,
        ),
        shuffle_write_metrics=schema.ShuffleWrite(
            metrics.shuffle_write_bytes, ns(metrics.shuffle_write_s), metrics.shuffle_write_records
        ),
        input_metrics=schema.Input(metrics.input_bytes, metrics.input_records),
        output_metrics=schema.Output(metrics.output_bytes, metrics.output_records),
    )
