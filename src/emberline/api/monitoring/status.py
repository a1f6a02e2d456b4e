"""StatusTracker: what a program can ask about its own jobs, stages and executors.

It listens on the scheduler's thread, so an event costs one look-up and a counter or two. Only that thread writes;
readers copy a table before they walk it. Finished jobs and stages are forgotten, oldest first, beyond a fixed number.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec import Struct

from emberline.events import types as events
from emberline.events.bus import EventBus
from emberline.events.retention import Retention
from emberline.events.values import Resubmitted, Success, TaskKilled

RETAINED = 1000


class SparkJobInfo(NamedTuple):
    """A job. Its status is RUNNING, SUCCEEDED or FAILED."""

    jobId: int
    stageIds: list[int]
    status: str


class SparkStageInfo(NamedTuple):
    """The latest attempt of a stage."""

    stageId: int
    currentAttemptId: int
    name: str
    numTasks: int
    numActiveTasks: int
    numCompletedTasks: int
    numFailedTasks: int


class SparkExecutorInfo(NamedTuple):
    """A live executor. Sizes are bytes."""

    host: str
    port: int
    cacheSize: int
    numRunningTasks: int
    usedOnHeapStorageMemory: int
    usedOffHeapStorageMemory: int
    totalOnHeapStorageMemory: int
    totalOffHeapStorageMemory: int


class _Job(Struct):
    group: str | None
    stage_ids: list[int]
    status: str = "RUNNING"


class _Stage(Struct):
    attempt: int
    name: object
    tasks: int
    active: int = 0
    completed: int = 0
    failed: int = 0


class _Executor(Struct):
    host: str
    memory_bytes: int
    running: int = 0
    cached_bytes: dict[str, int] = {}


class StatusTracker:
    """Polls the state of jobs and stages. One that is unknown, or finished long ago, gives None."""

    def __init__(self, bus: EventBus) -> None:
        self._jobs: dict[int, _Job] = {}
        self._retention = Retention(RETAINED)
        self._stages: dict[int, _Stage] = {}
        self._active_stages: set[int] = set()
        self._executors: dict[str, _Executor] = {}
        bus.subscribe(self._on_event)

    def getJobIdsForGroup(self, jobGroup: str | None = None) -> list[int]:
        """The jobs of a group, newest first. None means the jobs that are in no group."""
        return [job_id for job_id, job in reversed(self._jobs.copy().items()) if job.group == jobGroup]

    def getActiveJobsIds(self) -> list[int]:
        """The running jobs, in ascending order."""
        return sorted(job_id for job_id, job in self._jobs.copy().items() if job.status == "RUNNING")

    def getActiveStageIds(self) -> list[int]:
        """The running stages, in ascending order."""
        return sorted(self._active_stages.copy())

    def getJobInfo(self, jobId: int) -> SparkJobInfo | None:
        job = self._jobs.get(jobId)
        return None if job is None else SparkJobInfo(jobId, list(job.stage_ids), job.status)

    def getStageInfo(self, stageId: int) -> SparkStageInfo | None:
        stage = self._stages.get(stageId)
        if stage is None:
            return None
        return SparkStageInfo(
            stageId, stage.attempt, str(stage.name), stage.tasks, stage.active, stage.completed, stage.failed
        )

    def getExecutorInfos(self) -> list[SparkExecutorInfo]:
        """The live executors. They have no port of their own and no off-heap memory, so those fields are 0."""
        infos = []
        for executor in self._executors.copy().values():
            used = sum(executor.cached_bytes.copy().values())
            infos.append(SparkExecutorInfo(executor.host, 0, used, executor.running, used, 0, executor.memory_bytes, 0))
        return infos

    def _on_event(self, event: events.Event) -> None:
        if handle := _HANDLERS.get(type(event)):
            handle(self, event)

    def _job_started(self, event: events.JobStart) -> None:
        for info in event.stages:
            self._stages.setdefault(info.id, _Stage(info.attempt, info.call_site, info.num_tasks))
        self._retention.observe(event)
        self._jobs[event.job_id] = _Job(event.properties.get("spark.jobGroup.id"), [info.id for info in event.stages])

    def _job_ended(self, event: events.JobEnd) -> None:
        if job := self._jobs.get(event.job_id):
            job.status = "SUCCEEDED" if event.error is None else "FAILED"
        if forgotten := self._retention.observe(event):
            job_id, stage_ids = forgotten
            del self._jobs[job_id]
            for stage_id in stage_ids:
                del self._stages[stage_id]

    def _stage_submitted(self, event: events.StageSubmitted) -> None:
        info = event.stage
        if info.id in self._stages:
            self._stages[info.id] = _Stage(info.attempt, info.call_site, info.num_tasks)
            self._active_stages.add(info.id)

    def _stage_completed(self, event: events.StageCompleted) -> None:
        self._active_stages.discard(event.stage.id)

    def _task_started(self, event: events.TaskStart) -> None:
        self._count_running(event.task, 1)

    def _task_ended(self, event: events.TaskEnd) -> None:
        outcome = type(event.reason)
        if outcome is Resubmitted:  # news of a task that ended earlier
            return
        if stage := self._count_running(event.task, -1):
            if outcome is Success:
                stage.completed += 1
            elif outcome is not TaskKilled:
                stage.failed += 1

    def _count_running(self, task: events.TaskInfo, change: int) -> _Stage | None:
        """Returns the task's stage, unless a later attempt has taken its place."""
        if executor := self._executors.get(task.executor_id):
            executor.running += change
        stage = self._stages.get(task.stage_id)
        if stage is None or stage.attempt != task.stage_attempt:
            return None
        stage.active += change
        return stage

    def _executor_added(self, event: events.ExecutorAdded) -> None:
        self._executors[event.executor_id] = _Executor(event.host, event.memory_bytes)

    def _executor_removed(self, event: events.ExecutorRemoved) -> None:
        self._executors.pop(event.executor_id, None)

    def _block_updated(self, event: events.BlockUpdated) -> None:
        if executor := self._executors.get(event.executor_id):
            if event.status.memory_bytes:
                executor.cached_bytes[event.status.block] = event.status.memory_bytes
            else:
                executor.cached_bytes.pop(event.status.block, None)

    def _rdd_unpersisted(self, event: events.RddUnpersisted) -> None:
        prefix = f"rdd_{event.rdd_id}_"
        for executor in self._executors.values():
            for block in [block for block in executor.cached_bytes if block.startswith(prefix)]:
                del executor.cached_bytes[block]


_HANDLERS: dict[type, Callable[[StatusTracker, Any], None]] = {
    events.JobStart: StatusTracker._job_started,
    events.JobEnd: StatusTracker._job_ended,
    events.StageSubmitted: StatusTracker._stage_submitted,
    events.StageCompleted: StatusTracker._stage_completed,
    events.TaskStart: StatusTracker._task_started,
    events.TaskEnd: StatusTracker._task_ended,
    events.ExecutorAdded: StatusTracker._executor_added,
    events.ExecutorRemoved: StatusTracker._executor_removed,
    events.BlockUpdated: StatusTracker._block_updated,
    events.RddUnpersisted: StatusTracker._rdd_unpersisted,
}
