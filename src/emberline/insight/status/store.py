"""The status store: folds lines of Spark's event log format into an `Application`.

A log and a running application feed it the same lines, so both are shown alike. It never assumes that it saw the
event before: a task may end without having started, or in a stage that no job named. Counts follow the rules of
Spark's own listener, which the REST API has to match. It is not thread-safe; one thread feeds and reads it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import UnsetType

from emberline.config.event_log import REDACTION_REGEX
from emberline.events import schema, sql_schema, types
from emberline.events.redaction import redact_properties, redact_settings, redact_urls
from emberline.events.schema import or_none
from emberline.events.spark_json import encode_line, to_spark
from emberline.events.values import Level, Resubmitted
from emberline.insight.analysis.outcomes import cancellation
from emberline.insight.records import Application, Executor, Job, Rdd, Stage, Task, TaskCounts
from emberline.insight.status import tasks
from emberline.insight.status.blocks import BlockTracker
from emberline.insight.status.executors import EXCLUSION_LINES, ExecutorTracker
from emberline.insight.status.sql import QueryTracker

_EVENT_NAME = re.compile(rb'\{"Event":"([\w.$]{1,200})"')
_NAME_DECODER = msgspec.json.Decoder(schema.Named)
_JOB_PROPERTIES = ("spark.scheduler.pool", "spark.jobGroup.id", "spark.job.description", "spark.job.tags")
_CALL_SITE = "callSite.short"
_NEVER = "(?!)"


class BadLineError(ValueError):
    """A line is not an event, or lacks what its kind of event must have. The store is unchanged."""


class StatusStore:
    def __init__(self, redaction_regex: str = REDACTION_REGEX.default) -> None:
        self.app = Application()
        self.events_read = 0  # of the kinds that the store knows
        self._redaction_regex = redaction_regex
        self._blocks = BlockTracker(self.app)
        self._executors = ExecutorTracker(self.app)
        self._queries = QueryTracker(self.app, redaction_regex)
        self._running_jobs: dict[int, Job] = {}
        self._has_seen_metrics = False

    def feed_event(self, event: types.Event) -> None:
        for line in to_spark(event, self._redaction_regex):
            self.feed(encode_line(line))

    def feed(self, line: bytes) -> None:
        """Takes one line, and passes over kinds of event that it does not know."""
        try:
            decoded = _decode(line)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            decoded = _decode_mended(line)
        if decoded:
            handle, event = decoded
            handle(self, event)
            self.events_read += 1
            if not self._has_seen_metrics and type(event) is schema.TaskEnd and event.task_metrics:
                self._has_seen_metrics, self.app.unlogged_metrics = True, tasks.unlogged_metrics(line)

    def _time(self, line: schema.Event | None, millis: int | UnsetType | None = None) -> float:
        """When the event happened, as exactly as the line says; failing that, the latest time seen."""
        time = (line and line.emberline.time) or (millis / 1e3 if millis and millis > 0 else self.app.last_time)
        if time > self.app.last_time:
            self.app.last_time = time
        return time

    # The application and its executors

    def _log_start(self, line: schema.LogStart) -> None:
        self.app.spark_version = line.spark_version
        self.app.is_databricks |= isinstance(line, schema.DatabricksLogStart)
        self.app.is_emberline = line.emberline.format is not None
        if (line.emberline.format or 0) > schema.FORMAT_VERSION:
            self.app.notes.append("A newer Emberline wrote this log, so parts may be misread. Upgrade to be sure.")

    def _application_start(self, line: schema.ApplicationStart) -> None:
        app = self.app
        app.id, app.name, app.user = line.app_id or "", line.app_name or "", line.user or ""
        app.attempt_id = or_none(line.app_attempt_id)
        app.started = self._time(line, line.timestamp)
        if driver := app.executors.get("driver"):
            self._executors.describe(driver, or_none(line.driver_logs), or_none(line.driver_attributes))

    def _application_end(self, line: schema.ApplicationEnd) -> None:
        self.app.ended, self.app.exit_code = self._time(line, line.timestamp), or_none(line.exit_code)

    def _environment(self, line: schema.EnvironmentUpdate) -> None:
        for field in msgspec.structs.fields(line):
            if field.name != "emberline":
                section = _strings(getattr(line, field.name))
                regex = _NEVER if field.name == "classpath_entries" else self._redaction_regex  # keys are jars' names
                self.app.environment[field.encode_name] = redact_settings(section, regex)

    def _executor(self, executor_id: str, host: str, time: float) -> Executor:
        executor = self.app.executors.get(executor_id)
        if executor is None:
            executor = self.app.executors[executor_id] = Executor(executor_id, host, time)
        return executor

    def _executor_added(self, line: schema.ExecutorAdded) -> None:
        info = line.executor_info
        executor = self._executor(line.executor_id, info.host, self._time(line, line.timestamp))
        executor.host, executor.cores, executor.rack = info.host, info.total_cores, or_none(line.emberline.rack)
        executor.resources, executor.profile_id = or_none(info.resources) or {}, or_none(info.profile_id) or 0
        self._executors.describe(executor, info.log_urls, or_none(info.attributes))
        executor.removed = executor.removed_reason = None

    def _block_manager_added(self, line: schema.BlockManagerAdded) -> None:
        manager = line.block_manager_id
        executor = self._executor(manager.executor_id, manager.host, self._time(line, line.timestamp))
        executor.port, executor.max_memory_bytes = manager.port, line.maximum_memory
        executor.max_off_heap_bytes = 0 if self.app.is_emberline else or_none(line.maximum_offheap_memory)

    def _profile_added(self, line: schema.ResourceProfileAdded) -> None:
        self.app.profiles[line.profile_id] = line

    def _executor_removed(self, line: schema.ExecutorRemoved) -> None:
        time = self._time(line, line.timestamp)
        executor = self.app.executors.get(line.executor_id)
        if executor and executor.removed is None:
            executor.removed, executor.removed_reason = time, tasks.message(line.removed_reason)
            executor.lost_blocks = self._blocks.lose(executor, time)
            executor.lost_map_outputs = line.emberline.lost_map_outputs or 0

    def _host_mismatch(self, line: schema.HostMismatch) -> None:
        self.app.host_mismatches.append(line.emberline)

    def _trace_step(self, line: schema.TraceStep) -> None:
        self.app.trace.append(line.emberline)

    # Storage

    def _block_updated(self, line: schema.BlockUpdated) -> None:
        manager, time = line.block_updated_info.block_manager_id, self._time(line)
        executor = self._executor(manager.executor_id, manager.host, time)
        if executor.removed is None:
            self._blocks.update(line, executor, time)

    def _block_did_not_fit(self, line: schema.BlockDidNotFit) -> None:
        self._blocks.did_not_fit(line.emberline, self._time(line))

    def _unpersist(self, line: schema.UnpersistRDD) -> None:
        time = self._time(line)
        self._blocks.unpersist(line.rdd_id, time)
        if rdd := self.app.rdds.get(line.rdd_id):
            rdd.unpersisted = time

    def _describe_rdd(self, info: schema.RddInfo, time: float) -> None:
        rdd = self.app.rdds.get(info.rdd_id)
        if rdd is None:
            rdd = Rdd(info.rdd_id, "", info.number_of_partitions, info.parent_ids, info.callsite or "")
            rdd.scope, rdd.steps = _scope_name(info.scope), info.emberline.steps
            self.app.rdds[rdd.id] = rdd
        rdd.name = redact_urls(info.name or "")
        level = info.storage_level
        if level.use_memory or level.use_disk:
            rdd.level, rdd.unpersisted = Level(*msgspec.structs.astuple(level)), None
            rdd.persisted_from = rdd.persisted_from or time

    # Jobs and stages

    def _stage(self, stage_id: int, attempt: int) -> Stage:
        stage = self.app.stages.get((stage_id, attempt))
        if stage is None:
            stage = self.app.stages[stage_id, attempt] = Stage(stage_id, attempt, f"stage {stage_id}", 0)
            attempts = self.app.stages_by_id.setdefault(stage_id, [])
            attempts.append(stage)
            attempts.sort(key=lambda other: other.attempt)
        return stage

    def _describe_stage(self, info: schema.StageInfo, time: float) -> Stage:
        stage = self._stage(info.stage_id, info.stage_attempt_id)
        stage.name, stage.num_tasks = info.stage_name or stage.name, info.number_of_tasks
        stage.rdd_ids, stage.parent_ids = tuple(rdd.rdd_id for rdd in info.rdd_info), info.parent_ids
        stage.details, stage.profile_id = tasks.message(info.details), or_none(info.profile_id) or 0
        own_id = or_none(info.emberline.shuffle_id)
        stage.shuffle_id = or_none(info.shuffle_dependency_id) if own_id is None else own_id
        for rdd in info.rdd_info:
            self._describe_rdd(rdd, time)
        return stage

    def _job_properties(self, found: schema.Strings | None) -> dict[str, str]:
        wanted = {key: value for key in (*_JOB_PROPERTIES, _CALL_SITE) if (value := (found or {}).get(key))}
        return redact_properties(_strings(wanted), self._redaction_regex)

    def _job_start(self, line: schema.JobStart) -> None:
        time = self._time(line, line.submission_time)
        last = max(line.stage_infos, key=lambda info: info.stage_id, default=None)
        num_tasks = sum(info.number_of_tasks for info in line.stage_infos if not info.completion_time)
        name = (last and last.stage_name) or "(no stage)"
        job = Job(line.job_id, name, time, line.stage_ids, num_tasks, self._job_properties(line.properties))
        self.app.jobs[job.id] = self._running_jobs[job.id] = job
        self._queries.job_started(job, line.properties or {})
        for info in line.stage_infos:
            stage = self.app.stages.get((info.stage_id, info.stage_attempt_id))
            if stage is None or stage.submitted is None:
                stage = self._describe_stage(info, time)
                stage.status = "PENDING"
            stage.job_ids.append(job.id)
            if stage.status == "ACTIVE":
                job.ran_stages.append(stage.key)
                job.tally.active += stage.tally.active
                job.tally.succeeded += stage.tally.succeeded

    def _job_end(self, line: schema.JobEnd) -> None:
        time = self._time(line, line.completion_time)
        error = None if line.job_result.result == "JobSucceeded" else tasks.message(line.job_result.exception.message)
        if cancellation(error) is None:
            self.app.last_job_failed = error is not None
            self.app.has_failed_job |= error is not None
        job = self._running_jobs.pop(line.job_id, None)
        if job is None:
            return
        job.completed, job.status, job.error = time, "SUCCEEDED" if error is None else "FAILED", error
        ran = {stage_id for stage_id, _ in job.ran_stages}
        job.skipped_stage_ids = tuple(sorted(set(job.stage_ids) - ran))
        for stage_id in job.skipped_stage_ids:
            for stage in self.app.attempts(stage_id)[:1]:
                job.skipped_tasks += stage.num_tasks
                if stage.status == "PENDING" and self._running_jobs.keys().isdisjoint(stage.job_ids):
                    stage.status = "SKIPPED"

    def _stage_submitted(self, line: schema.StageSubmitted) -> None:
        info = line.stage_info
        time = self._time(line, info.submission_time)
        stage = self._describe_stage(info, time)
        stage.status, stage.submitted = "ACTIVE", info.emberline.submitted or time
        properties = self._job_properties(line.properties)
        stage.pool = properties.get("spark.scheduler.pool", "default")
        stage.description = properties.get("spark.job.description")
        jobs = [job for job in self._running_jobs.values() if stage.id in job.stage_ids]
        stage.job_ids = [job.id for job in jobs]
        stage.query_id = next((job.query_id for job in jobs if job.query_id is not None), None)
        for job in jobs:
            job.ran_stages.append(stage.key)

    def _stage_completed(self, line: schema.StageCompleted) -> None:
        info = line.stage_info
        time = self._time(line, info.completion_time)
        stage = self.app.stages.get((info.stage_id, info.stage_attempt_id))
        if stage is None or not stage.rdd_ids:
            stage = self._describe_stage(info, time)
        if info.submission_time and not (stage.submitted and self.app.is_emberline):  # Spark 2.1 gives it only now
            stage.submitted = info.submission_time / 1e3
        stage.completed = time
        self._queries.stage_completed(stage, info.accumulables)
        if isinstance(info.failure_reason, str):
            stage.status, stage.failure = "FAILED", tasks.message(info.failure_reason)
        else:
            stage.status = "SKIPPED" if stage.submitted is None else "COMPLETE"

    # Tasks

    def _tallies(self, task: Task) -> list[TaskCounts]:
        stage, jobs = self.app.stage_of(task), self.app.jobs
        of_jobs = [jobs[job_id].tally for job_id in stage.job_ids if job_id in jobs]
        return [stage.tally, self._executor(task.executor_id, task.host, task.launched).tally, *of_jobs]

    def _task_start(self, line: schema.TaskStart) -> None:
        time = self._time(line, line.task_info.launch_time)
        if line.task_info.task_id not in self.app.tasks:
            self._add_task(line, time)

    def _add_task(self, line: schema.TaskStart, launched: float) -> Task:
        attempt = line.stage_attempt_id
        if attempt < 0:  # Spark 2 logs -1 for a task whose stage it has forgotten
            attempt = max((stage.attempt for stage in self.app.attempts(line.stage_id)), default=0)
        stage = self._stage(line.stage_id, attempt)
        task = self.app.tasks[line.task_info.task_id] = tasks.new_task(line, stage, launched)
        stage.tasks.append(task)
        if stage.first_launch is None or launched < stage.first_launch:
            stage.first_launch = launched
        for tally in self._tallies(task):
            tally.active += 1
        return task

    def _task_getting_result(self, line: schema.TaskGettingResult) -> None:
        time = self._time(line, line.task_info.getting_result_time)
        if task := self.app.tasks.get(line.task_info.task_id):
            task.getting_result = time

    def _task_end(self, line: schema.TaskEnd) -> None:
        info, extra = line.task_info, line.emberline
        time = self._time(line, info.finish_time)
        reason = tasks.end_reason(line.task_end_reason, info.executor_id)
        task = self.app.tasks.get(info.task_id)
        if isinstance(reason, Resubmitted):
            if task:
                task.resubmitted = True
                for tally in self._tallies(task):
                    tally.failed += 1
                    tally.resubmitted += 1
            return
        task = task or self._add_task(line, info.launch_time / 1e3)
        if task.reason is None:
            task.launched = extra.launched or task.launched
            task.finished, task.reason, task.is_map = time, reason, line.task_type == "ShuffleMapTask"
            task.getting_result = extra.getting_result or info.getting_result_time / 1e3 or None
            task.metrics = tasks.metrics(or_none(line.task_metrics), extra)
            self._count_finished(task)
            if not self.app.is_emberline:
                stage = self.app.stage_of(task)
                self._queries.task_ended(task, stage, info.accumulables)
                self._executors.raise_peaks(task.executor_id, stage.key, or_none(line.task_executor_metrics))

    def _count_finished(self, task: Task) -> None:
        status = task.status
        for tally in self._tallies(task):
            tally.active = max(0, tally.active - 1)
            tally.succeeded += status == "SUCCESS"
            tally.failed += status == "FAILED"
            tally.killed += status == "KILLED"
        stage, executor = self.app.stage_of(task), self.app.executors[task.executor_id]
        if status == "SUCCESS":
            stage.done_indices.add(task.index)
        executor.task_s += task.duration_s
        tasks.add_metrics(task.metrics, stage.totals, executor.totals)

    # SQL

    def _query_start(self, line: sql_schema.SQLExecutionStart) -> None:
        self._queries.start(line, self._time(None, line.time))

    def _query_end(self, line: sql_schema.SQLExecutionEnd) -> None:
        self._queries.end(line, self._time(None, line.time))


_Handler = Callable[[StatusStore, Any], None]
_HANDLERS: dict[type[msgspec.Struct], _Handler] = {
    schema.LogStart: StatusStore._log_start,
    schema.DatabricksLogStart: StatusStore._log_start,
    schema.ResourceProfileAdded: StatusStore._profile_added,
    schema.ApplicationStart: StatusStore._application_start,
    schema.ApplicationEnd: StatusStore._application_end,
    schema.EnvironmentUpdate: StatusStore._environment,
    schema.ExecutorAdded: StatusStore._executor_added,
    schema.ExecutorRemoved: StatusStore._executor_removed,
    schema.BlockManagerAdded: StatusStore._block_manager_added,
    schema.BlockUpdated: StatusStore._block_updated,
    schema.UnpersistRDD: StatusStore._unpersist,
    schema.JobStart: StatusStore._job_start,
    schema.JobEnd: StatusStore._job_end,
    schema.StageSubmitted: StatusStore._stage_submitted,
    schema.StageCompleted: StatusStore._stage_completed,
    schema.TaskStart: StatusStore._task_start,
    schema.TaskGettingResult: StatusStore._task_getting_result,
    schema.TaskEnd: StatusStore._task_end,
    schema.BlockDidNotFit: StatusStore._block_did_not_fit,
    schema.HostMismatch: StatusStore._host_mismatch,
    schema.TraceStep: StatusStore._trace_step,
    schema.StageExecutorMetrics: lambda store, line: store._executors.stage_peaks(line),
    schema.ExecutorMetricsUpdate: lambda store, line: store._executors.heartbeat(line),
    **dict.fromkeys(EXCLUSION_LINES, lambda store, line: store._executors.exclude(line)),
    sql_schema.SQLExecutionStart: StatusStore._query_start,
    sql_schema.SQLExecutionEnd: StatusStore._query_end,
    sql_schema.SQLAdaptiveExecutionUpdate: lambda store, line: store._queries.replan(line),
    sql_schema.DriverAccumUpdates: lambda store, line: store._queries.driver_metrics(line),
}
_DECODERS = {
    str(kind.__struct_config__.tag).encode(): (msgspec.json.Decoder(kind, strict=False).decode, handle)
    for kind, handle in _HANDLERS.items()
}


def is_unread_event(start: bytes) -> bool:
    """Whether a line that starts so holds a kind of event that the store passes over."""
    match = _EVENT_NAME.match(start)
    return match is not None and match[1] not in _DECODERS


def is_sql_event(start: bytes) -> bool:
    match = _EVENT_NAME.match(start)
    return match is not None and match[1].startswith(b"org.apache.spark.sql.")


def _decode(line: bytes) -> tuple[_Handler, Any] | None:
    match = _EVENT_NAME.match(line)
    kind = _DECODERS.get(match[1] if match else _NAME_DECODER.decode(line).event.encode())
    return (kind[1], kind[0](line)) if kind else None


def _decode_mended(line: bytes) -> tuple[_Handler, Any] | None:
    """A second try, with bytes that are not UTF-8 and halves of surrogate pairs replaced."""
    try:
        parsed = json.loads(line.decode("utf-8-sig", errors="replace"))
        return _decode(json.dumps(parsed, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise BadLineError("it is not JSON" if isinstance(error, json.JSONDecodeError) else str(error)) from None


def _strings(found: Mapping[str, object]) -> dict[str, str]:
    return {key: value if isinstance(value, str) else json.dumps(value) for key, value in found.items()}


@lru_cache(maxsize=1024)
def _scope_name(scope: str | None) -> str:
    try:
        return str(json.loads(scope or "")["name"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return ""
