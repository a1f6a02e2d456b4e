"""The steps that any log shows, Spark's too. They are known by process, but not by thread or line."""

from __future__ import annotations

from collections.abc import Iterator

from emberline.events.types import TraceStep
from emberline.insight.analysis.cache_reads import CacheRead, cache_reads
from emberline.insight.analysis.failures import failure_summary
from emberline.insight.analysis.outcomes import cancellation
from emberline.insight.records import Application, Job, Stage, Task
from emberline.insight.why.explanation import describe_read
from emberline.insight.wording import counted, duration, named, size


def coarse_steps(app: Application, job: Job, stages: list[Stage], tasks: list[Task]) -> Iterator[TraceStep]:
    yield _on_driver(job.submitted, "submit-job", f"{job.name}, with {counted(len(job.stage_ids), 'stage')}")
    if job.skipped_stage_ids and job.status == "SUCCEEDED":
        yield _on_driver(job.submitted, "skip-stages", f"{named('stage', job.skipped_stage_ids)} had no need to run")
    for stage in stages:
        again = f", attempt {stage.attempt}" if stage.attempt else ""
        detail = f"{counted(stage.num_tasks, 'task')} of {stage.name}{again}"
        yield _on_driver(stage.submitted or job.submitted, "submit-stage", detail, stage.id)
    reads: dict[int, list[CacheRead]] = {}
    for read in cache_reads(app):
        reads.setdefault(read.task.id, []).append(read)
    for task in tasks:
        yield from _task_steps(app, task, reads.get(task.id, []))
    for stage in stages:
        if stage.completed is not None:
            yield _on_driver(stage.completed, "end-stage", _ending(stage.failure), stage.id)
    for executor in app.executors.values():
        if executor.removed is not None and job.submitted <= executor.removed <= (job.completed or app.last_time):
            yield _on_driver(executor.removed, "lose-executor", f"executor {executor.id}: {executor.removed_reason}")
    if job.completed is not None:
        yield _on_driver(job.completed, "end-job", _ending(job.error))


def _on_driver(
    time: float, name: str, detail: str, stage_id: int | None = None, task_id: int | None = None
) -> TraceStep:
    return TraceStep(time, name, detail, "driver", "", "", None, stage_id, task_id)


def process_of(task: Task) -> str:
    """In Spark's local mode the executor is a part of the driver's process."""
    return "driver" if task.executor_id == "driver" else f"executor {task.executor_id}"


def _ending(error: str | None) -> str:
    if error is None:
        return "succeeded"
    return ("failed: " if cancellation(error) is None else "stopped: ") + error.partition("\n")[0]


def _task_steps(app: Application, task: Task, reads: list[CacheRead]) -> Iterator[TraceStep]:
    ids = task.stage_id, task.id
    reason = f" ({task.placement.reason})" if task.placement else ""
    where = f"partition {task.partition} to executor {task.executor_id}, {task.locality.name}{reason}"
    yield _on_driver(task.launched, "launch", where, *ids)
    # The log times a task on the driver's clock alone, so the executor's part is shown from its launch.
    work = "; ".join(_work(app, task, reads))
    thread = "executor" if task.executor_id == "driver" else ""
    yield TraceStep(task.launched, "run", work, process_of(task), thread, "", None, *ids)
    if task.getting_result is not None:
        yield _on_driver(task.getting_result, "fetch-result", f"{size(task.metrics.result_bytes)}, as a block", *ids)
    if task.finished is not None and task.reason is not None:
        handed = "map status" if task.is_map else f"result of {size(task.metrics.result_bytes)}"
        yield _on_driver(task.finished, "end-task", handed if task.succeeded else failure_summary(task.reason), *ids)


def _work(app: Application, task: Task, reads: list[CacheRead]) -> Iterator[str]:
    metrics = task.metrics
    if metrics.run_s or task.succeeded:
        yield f"loaded in {duration(metrics.deserialize_s)}, ran {duration(metrics.run_s)}"
    yield from (describe_read(read, measured=app.is_emberline) for read in reads)
    if metrics.shuffle_read_bytes:
        yield f"read {size(metrics.shuffle_read_bytes)} of shuffle"
    if metrics.shuffle_write_bytes:
        yield f"wrote {size(metrics.shuffle_write_bytes)} of shuffle"
