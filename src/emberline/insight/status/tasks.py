"""Turns what a log says of a task into the store's records, sharing equal values so that a million tasks fit."""

from __future__ import annotations

import sys
from functools import lru_cache
from typing import Any

from msgspec.structs import astuple, replace

from emberline.events import schema, values
from emberline.events.redaction import redact_urls
from emberline.insight.records import NO_METRICS, Metrics, Stage, Task

_MESSAGE_CHARS = 8000  # a job that fails a million times repeats its stack trace as often
_PLAIN_REASONS: dict[str, values.EndReason] = {
    "Success": values.Success(),
    "Resubmitted": values.Resubmitted(),
    "TaskResultLost": values.ResultLost(),
    "TaskCommitDenied": values.CommitDenied(),
}
_KEYS = {
    "run_s": b"Executor Run Time",
    "gc_s": b"JVM GC Time",
    "result_bytes": b"Result Size",
    "memory_spilled_bytes": b"Memory Bytes Spilled",
    "disk_spilled_bytes": b"Disk Bytes Spilled",
    "input_bytes": b"Bytes Read",
    "input_records": b"Records Read",
    "shuffle_read_bytes": b"Remote Bytes Read",
    "shuffle_remote_bytes": b"Remote Bytes Read",
    "shuffle_write_bytes": b"Shuffle Bytes Written",
    "shuffle_write_records": b"Shuffle Records Written",
}


@lru_cache(maxsize=65536)
def _seconds(millis: int) -> float:
    return millis / 1e3


@lru_cache(maxsize=256)
def message(text: str | None) -> str:
    """An error's text without secrets, and without its middle if it is very long."""
    text = text or ""
    if len(text) > _MESSAGE_CHARS:
        head, tail = text[: _MESSAGE_CHARS * 3 // 4], text[-_MESSAGE_CHARS // 4 :]
        # Whole lines only, so that no cut leaves half a URL that redaction would not recognise.
        head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2]
        text = f"{head}\n[... {len(text) - len(head) - len(tail):,} characters left out ...]\n{tail}"
    return redact_urls(text)


def new_task(line: schema.TaskStart, stage: Stage, launched: float) -> Task:
    info = line.task_info
    return Task(
        info.task_id,
        stage.id,
        stage.attempt,
        info.index,
        info.index if info.partition_id in (-1, info.index) else info.partition_id,
        info.attempt,
        sys.intern(info.executor_id),
        sys.intern(info.host),
        values.Locality[info.locality],
        launched,
        info.speculative,
        placement=_placement(line.emberline.placement),
    )


def _placement(placement: values.Placement | None) -> values.Placement | None:
    return placement and replace(
        placement,
        preferred=_shared_places(placement.preferred),
        origin_detail=sys.intern(placement.origin_detail),
        waited_s=placement.waited_s or 0.0,  # the constant, in place of a decoded zero for each task
        move_cost_s=placement.move_cost_s or 0.0,
    )


@lru_cache(maxsize=4096)
def _shared_places(places: tuple[values.Place, ...]) -> tuple[values.Place, ...]:
    return places


def end_reason(reason: schema.TaskEndReason, executor_id: str) -> values.EndReason:
    if plain := _PLAIN_REASONS.get(reason.reason):
        return plain
    match reason.reason:
        case "FetchFailed":
            writer = reason.block_manager_address.executor_id if reason.block_manager_address else None
            map_index = reason.map_id if reason.map_index is None else reason.map_index
            shuffle, index, reducer = (-1 if n is None else n for n in (reason.shuffle_id, map_index, reason.reduce_id))
            return values.FetchFailed(shuffle, index, reducer, writer, message(reason.message))
        case "ExecutorLostFailure":
            lost = reason.executor_id or executor_id
            return values.ExecutorLostFailure(lost, reason.exit_caused_by_app is not False, message(reason.loss_reason))
        case "ExecutorShutdownFailure":
            return values.ExecutorLostFailure(executor_id, False, "the executor was shutting down")
        case "TaskKilled":
            return values.TaskKilled(message(reason.kill_reason))
    name = reason.class_name or reason.reason
    return values.ExceptionFailure(name, message(reason.description), message(reason.full_stack_trace))


def metrics(found: schema.TaskMetrics | None, extra: schema.Extra) -> Metrics:
    if found is None:
        return NO_METRICS
    read, write = found.shuffle_read_metrics, found.shuffle_write_metrics
    return Metrics(
        deserialize_s=extra.deserialize_s or _seconds(found.executor_deserialize_time),
        deserialize_cpu_s=found.executor_deserialize_cpu_time / 1e9 or 0.0,
        run_s=extra.run_s or _seconds(found.executor_run_time),
        cpu_s=found.executor_cpu_time / 1e9,
        gc_s=_seconds(found.jvm_gc_time),
        result_serialize_s=_seconds(found.result_serialization_time),
        result_bytes=found.result_size,
        peak_execution_bytes=found.peak_execution_memory,
        memory_spilled_bytes=found.memory_bytes_spilled,
        disk_spilled_bytes=found.disk_bytes_spilled,
        input_bytes=found.input_metrics.bytes_read,
        input_records=found.input_metrics.records_read,
        output_bytes=found.output_metrics.bytes_written,
        output_records=found.output_metrics.records_written,
        shuffle_local_blocks=read.local_blocks_fetched,
        shuffle_remote_blocks=read.remote_blocks_fetched,
        shuffle_local_bytes=read.local_bytes_read,
        shuffle_remote_bytes=read.remote_bytes_read,
        shuffle_remote_to_disk_bytes=read.remote_bytes_read_to_disk,
        shuffle_remote_requests_s=_seconds(read.remote_requests_duration),
        shuffle_read_records=read.total_records_read,
        shuffle_fetch_wait_s=_seconds(read.fetch_wait_time),
        shuffle_write_bytes=write.shuffle_bytes_written,
        shuffle_write_records=write.shuffle_records_written,
        shuffle_write_s=write.shuffle_write_time / 1e9 or 0.0,
        block_reads=_block_reads(extra.block_reads) if extra.block_reads else NO_METRICS.block_reads,
        executions=_shared_executions(*map(astuple, extra.executions or ())),
    )


def unlogged_metrics(line: bytes) -> frozenset[str]:
    """Which of the metrics that pages show are missing from this end of a task, and so are 0 only by default."""
    return frozenset(field for field, key in _KEYS.items() if b'"%s"' % key not in line)


def _block_reads(reads: list[values.BlockRead]) -> list[values.BlockRead]:
    return [replace(read, block=sys.intern(read.block)) for read in reads].copy()  # a copy has no spare room


@lru_cache(maxsize=4096)
def _shared_executions(*executions: tuple[Any, ...]) -> list[values.Execution]:
    return [values.Execution(*fields) for fields in executions]


_SUMMED = tuple(name for name in Metrics.__struct_fields__ if name not in ("block_reads", "executions"))


def add_metrics(task: Metrics, *totals: Metrics) -> None:
    for name in _SUMMED:
        if amount := getattr(task, name):
            for total in totals:
                setattr(total, name, getattr(total, name) + amount)
