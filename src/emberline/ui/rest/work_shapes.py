"""Jobs, stages and tasks as Spark's REST API spells them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec.structs import asdict

from emberline.events.schema import ms, ns
from emberline.events.values import TaskKilled
from emberline.insight.analysis.summaries import ExecutorShare, end_message, executor_shares, is_excluded, quantiles
from emberline.insight.records import Accumulator, Application, Job, Metrics, Peaks, Stage, Task
from emberline.ui.rest.units import Json, date, known, peak_metrics


class _Metric(NamedTuple):
    """One metric and its three names. A dot nests; a task summary names it as a task does, unless told otherwise."""

    field: str
    unit: Callable[[Any], int]
    in_stage: str
    in_task: str
    in_summary: str | None = None

    def of(self, metrics: Metrics) -> int:
        return self.unit(getattr(metrics, self.field))


def _plain(field: str, unit: Callable[[Any], int], name: str) -> _Metric:
    return _Metric(field, unit, name, name)


_READ, _WRITE = "shuffleReadMetrics.", "shuffleWriteMetrics."
_METRICS = (
    _plain("deserialize_s", ms, "executorDeserializeTime"),
    _plain("deserialize_cpu_s", ns, "executorDeserializeCpuTime"),
    _plain("run_s", ms, "executorRunTime"),
    _plain("cpu_s", ns, "executorCpuTime"),
    _plain("result_bytes", int, "resultSize"),
    _plain("gc_s", ms, "jvmGcTime"),
    _plain("result_serialize_s", ms, "resultSerializationTime"),
    _plain("memory_spilled_bytes", int, "memoryBytesSpilled"),
    _plain("disk_spilled_bytes", int, "diskBytesSpilled"),
    _plain("peak_execution_bytes", int, "peakExecutionMemory"),
    _Metric("input_bytes", int, "inputBytes", "inputMetrics.bytesRead"),
    _Metric("input_records", int, "inputRecords", "inputMetrics.recordsRead"),
    _Metric("output_bytes", int, "outputBytes", "outputMetrics.bytesWritten"),
    _Metric("output_records", int, "outputRecords", "outputMetrics.recordsWritten"),
    _Metric("shuffle_remote_blocks", int, "shuffleRemoteBlocksFetched", _READ + "remoteBlocksFetched"),
    _Metric("shuffle_local_blocks", int, "shuffleLocalBlocksFetched", _READ + "localBlocksFetched"),
    _Metric("shuffle_fetch_wait_s", ms, "shuffleFetchWaitTime", _READ + "fetchWaitTime"),
    _Metric("shuffle_remote_bytes", int, "shuffleRemoteBytesRead", _READ + "remoteBytesRead"),
    _Metric("shuffle_remote_to_disk_bytes", int, "shuffleRemoteBytesReadToDisk", _READ + "remoteBytesReadToDisk"),
    _Metric("shuffle_local_bytes", int, "shuffleLocalBytesRead", _READ + "localBytesRead", ""),
    _Metric("shuffle_read_bytes", int, "shuffleReadBytes", "", _READ + "readBytes"),
    _Metric("shuffle_read_records", int, "shuffleReadRecords", _READ + "recordsRead", _READ + "readRecords"),
    _Metric("shuffle_remote_requests_s", ms, "shuffleRemoteReqsDuration", _READ + "remoteReqsDuration"),
    _Metric("shuffle_write_bytes", int, "shuffleWriteBytes", _WRITE + "bytesWritten", _WRITE + "writeBytes"),
    _Metric("shuffle_write_s", ns, "shuffleWriteTime", _WRITE + "writeTime"),
    _Metric("shuffle_write_records", int, "shuffleWriteRecords", _WRITE + "recordsWritten", _WRITE + "writeRecords"),
)


def job(app: Application, job: Job) -> Json:
    ran = [app.stages[key] for key in job.ran_stages if key in app.stages]
    done = {(stage.id, index) for stage in ran for index in stage.done_indices}
    tags = job.properties.get("spark.job.tags", "")
    return known(
        {
            "jobId": job.id,
            "name": job.name,
            "description": job.description,
            "submissionTime": date(job.submitted),
            "completionTime": date(job.completed),
            "stageIds": job.stage_ids,
            "jobGroup": job.group,
            "jobTags": sorted(filter(None, tags.split(","))),
            "status": job.status,
            "numTasks": job.num_tasks,
            "numActiveTasks": job.tally.active,
            "numCompletedTasks": job.tally.succeeded,
            "numSkippedTasks": job.skipped_tasks,
            "numFailedTasks": job.tally.failed,
            "numKilledTasks": job.tally.killed,
            "numCompletedIndices": len(done) + sum(stage.forgotten_tasks for stage in ran),
            "numActiveStages": sum(stage.status == "ACTIVE" for stage in ran),
            "numCompletedStages": len({stage.id for stage in ran if stage.status == "COMPLETE"}),
            "numSkippedStages": len(job.skipped_stage_ids),
            "numFailedStages": sum(stage.status == "FAILED" for stage in ran),
            "killedTasksSummary": _kill_reasons(ran),
        }
    )


def stage(app: Application, stage: Stage) -> Json:
    return known(
        {
            "status": stage.status,
            "stageId": stage.id,
            "attemptId": stage.attempt,
            "numTasks": stage.num_tasks,
            "numActiveTasks": stage.tally.active,
            "numCompleteTasks": stage.tally.succeeded,
            "numFailedTasks": stage.tally.failed,
            "numKilledTasks": stage.tally.killed,
            "numCompletedIndices": stage.num_done,
            "submissionTime": date(stage.submitted),
            "firstTaskLaunchedTime": date(stage.first_launch),
            "completionTime": date(stage.completed),
            "failureReason": stage.failure,
            **{metric.in_stage: metric.of(stage.totals) for metric in _METRICS},
            "name": stage.name,
            "description": stage.description,
            "details": stage.details,
            "schedulingPool": stage.pool,
            "rddIds": stage.rdd_ids,
            "accumulatorUpdates": _accumulators(stage.accumulators),
            "killedTasksSummary": _kill_reasons([stage]),
            "resourceProfileId": stage.profile_id,
            "peakExecutorMetrics": _highest(app, stage, stage.peaks),
        }
    )


def _accumulators(accumulators: Iterable[Accumulator]) -> list[Json]:
    return [known(asdict(accumulator)) for accumulator in accumulators]


def speculation_summary(stage: Stage) -> Json | None:
    copies = Counter(task.status for task in stage.tasks if task.speculative)
    summary = {
        "numTasks": copies.total(),
        "numActiveTasks": copies["RUNNING"] + copies["GET RESULT"],
        "numCompletedTasks": copies["SUCCESS"],
        "numFailedTasks": copies["FAILED"],
        "numKilledTasks": copies["KILLED"],
    }
    return summary if copies else None


def _highest(app: Application, stage: Stage, executor_ids: Iterable[str]) -> dict[str, int] | None:
    if not stage.peaks and (app.is_emberline or not any(task.finished for task in stage.tasks)):
        return None
    highest = Peaks()
    for executor_id in stage.peaks.keys() & executor_ids:
        highest.raise_to(stage.peaks[executor_id].as_dict())
    return peak_metrics(highest.as_dict())


def _kill_reasons(stages: Iterable[Stage]) -> dict[str, int]:
    reasons = (task.reason for stage in stages if stage.tally.killed for task in stage.tasks)
    return dict(Counter(reason.reason for reason in reasons if isinstance(reason, TaskKilled)))


def task(app: Application, task: Task, now: float) -> Json:
    metrics = _nested({metric.in_task: metric.of(task.metrics) for metric in _METRICS if metric.in_task})
    return known(
        {
            "taskId": task.id,
            "index": task.index,
            "attempt": task.attempt,
            "partitionId": task.partition if app.version >= (3, 3) else -1,  # older logs have only the index
            "launchTime": date(task.launched),
            "resultFetchStart": date(task.getting_result),
            "duration": ms(task.finished or now) - ms(task.launched),
            "executorId": task.executor_id,
            "host": task.host,
            "status": task.status,
            "taskLocality": task.locality.name,
            "speculative": task.speculative,
            "accumulatorUpdates": _accumulators(task.accumulators),
            "errorMessage": task.reason.reason if isinstance(task.reason, TaskKilled) else end_message(task),
            "taskMetrics": metrics if task.finished else None,
            "executorLogs": app.executors[task.executor_id].log_urls,
            "schedulerDelay": ms(task.scheduler_delay_s),
            "gettingResultTime": ms(task.getting_result_s),
        }
    )


def task_summary(stage: Stage, fractions: Sequence[float]) -> Json:
    """Quantiles over the successful tasks, of which there must be one."""
    tasks = [task for task in stage.tasks if task.succeeded]

    def spread(field: str, unit: Callable[[Any], int]) -> list[float]:
        return [float(unit(value)) for value in quantiles(map(attrgetter(field), tasks), fractions)]

    def spread_of_time(field: str) -> list[float]:
        # Spark ranks these among failed tasks too, but picks the ranks as if there were only the successful ones.
        ordered = sorted(getattr(task, field) for task in stage.tasks if task.finished)
        return [float(ms(value)) for value in quantiles(ordered[: len(tasks)], fractions)]

    fields = {
        "quantiles": list(fractions),
        "duration": spread_of_time("duration_s"),
        "gettingResultTime": spread_of_time("getting_result_s"),
        "schedulerDelay": spread_of_time("scheduler_delay_s"),
    }
    for metric in _METRICS:
        if name := metric.in_task if metric.in_summary is None else metric.in_summary:
            fields[name] = spread(f"metrics.{metric.field}", metric.unit)
    blocks = (float(task.metrics.shuffle_local_blocks + task.metrics.shuffle_remote_blocks) for task in tasks)
    return _nested(fields | {_READ + "totalBlocksFetched": quantiles(blocks, fractions)})


def executor_summary(app: Application, stage: Stage) -> Json:
    shares = dict.fromkeys(stage.peaks, ExecutorShare()) | executor_shares(stage.tasks)
    return {
        executor_id: {
            "taskTime": ms(share.task_s),
            "failedTasks": share.failed,
            "succeededTasks": share.succeeded,
            "killedTasks": share.killed,
            "inputBytes": share.totals.input_bytes,
            "inputRecords": share.totals.input_records,
            "outputBytes": share.totals.output_bytes,
            "outputRecords": share.totals.output_records,
            "shuffleRead": share.totals.shuffle_read_bytes,
            "shuffleReadRecords": share.totals.shuffle_read_records,
            "shuffleWrite": share.totals.shuffle_write_bytes,
            "shuffleWriteRecords": share.totals.shuffle_write_records,
            "memoryBytesSpilled": share.totals.memory_spilled_bytes,
            "diskBytesSpilled": share.totals.disk_spilled_bytes,
            **dict.fromkeys(("isBlacklistedForStage", "isExcludedForStage"), is_excluded(app, executor_id, stage)),
            **known({"peakMemoryMetrics": _highest(app, stage, [executor_id])}),
        }
        for executor_id, share in shares.items()
    }


def _nested(fields: Json) -> Json:
    nested: Json = {}
    for path, value in fields.items():
        group, _, name = path.rpartition(".")
        (nested.setdefault(group, {}) if group else nested)[name] = value
    return nested
