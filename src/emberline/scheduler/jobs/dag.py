"""Runs jobs stage by stage: missing parents first, finished ones never (Spark's DAGScheduler).

A stage has at most one live task set. A WAITING stage waits only for parents that are themselves waiting, running or
about to be retried, so something always wakes it. Every job ends exactly once, here.
"""

from __future__ import annotations

from collections.abc import Iterable

from emberline.config.scheduling import STAGE_MAX_ATTEMPTS, STAGE_MAX_CONSECUTIVE_ATTEMPTS
from emberline.events.types import JobEnd, JobStart, StageCompleted, StageSubmitted
from emberline.events.values import ExceptionFailure
from emberline.scheduler.commands import FailJob, FinishJob, RemoveShuffle
from emberline.scheduler.context import Context, log
from emberline.scheduler.inputs import CancelRequested, JobSubmitted
from emberline.scheduler.jobs.barrier_rules import refusal
from emberline.scheduler.jobs.demands import Demands
from emberline.scheduler.jobs.locations import preferences, summarize
from emberline.scheduler.jobs.rollback import Rollback
from emberline.scheduler.jobs.stages import StageGraph
from emberline.scheduler.model.work import Job, Stage, StageState
from emberline.scheduler.tasks.lifecycle import Tasks

RESUBMIT_DELAY_S = 0.2  # lets the other failures of one cause arrive, so that one retry mends them all


class Dag:
    def __init__(self, context: Context, graph: StageGraph, tasks: Tasks, demands: Demands) -> None:
        self._context = context
        self._demands = demands
        self._graph = graph
        self._tasks = tasks
        self._max_failed_attempts = context.settings[STAGE_MAX_CONSECUTIVE_ATTEMPTS]
        self._max_attempts = max(context.settings[STAGE_MAX_ATTEMPTS], self._max_failed_attempts)
        self._dropped_in_use: set[int] = set()  # shuffle ids
        self.rollback = Rollback(context, self, tasks)
        self.counted: dict[int, set[int]] = {}  # by shuffle id, the map partitions whose accumulators are merged

    def submit_job(self, request: JobSubmitted) -> None:
        context = self._context
        if not request.partitions:
            context.events.append(JobStart(context.now, request.job_id, (), request.properties))
            context.events.append(JobEnd(context.now, request.job_id))
            context.commands.append(FinishJob(request.job_id))
            return
        job, result = self._graph.add_job(request)
        infos = tuple([stage.info(0, stage.num_outputs) for stage in job.stages.values()])
        context.events.append(JobStart(context.now, job.id, infos, request.properties))
        log.debug("Got job %d (%s) with %d partitions", job.id, request.call_site, len(request.partitions))
        for stage in job.stages.values():
            if why := self._demands.settle(stage) or (stage.barrier and refusal(stage, context.settings)):
                self.abort(stage, why)
                return
        self._submit([result])

    def first_host_known(self) -> None:
        """Jobs that came before any host could not be told that they ask for too much."""
        for stage in list(self._graph.stages.values()):
            if stage.jobs and (why := self._demands.settle(stage)):
                self.abort(stage, why)

    def cancel(self, request: CancelRequested) -> None:
        for job in [job for job in self._graph.jobs.values() if _is_target(job, request)]:
            message = f"[SPARK_JOB_CANCELLED] Job {job.id} cancelled {request.reason}".rstrip()
            self._end_job(job, FailJob(job.id, f"{message} ({job.request.call_site})", cancelled=True))

    def abort(self, stage: Stage, why: str, cause: ExceptionFailure | None = None) -> None:
        """Fail every job that needs this stage."""
        if stage.live:
            self._end_attempt(stage, why)
        for job in list(stage.jobs.values()):
            where = f"job {job.id} ({job.request.call_site}), stage {stage.id}"
            if stage.shuffle_id is not None:
                where += f" ({stage.call_site})"
            self._end_job(job, FailJob(job.id, f"Job aborted due to stage failure in {where}: {why}", cause))

    def finish_job(self, stage: Stage) -> None:
        if stage.live:
            self._end_attempt(stage)
        self._end_job(stage.first_job, None)

    def finish_map_attempt(self, stage: Stage) -> None:
        """Every task has ended well. Outputs may have been lost meanwhile, and then the stage runs again."""
        self._end_attempt(stage)
        stage.failed_attempts.clear()
        self._context.tracker.epoch += 1
        self._submit([stage])

    def fail_attempt(
        self, stage: Stage, why: str, *, counts: bool = True, cause: ExceptionFailure | None = None
    ) -> None:
        """End the live attempt, and try again shortly if the stage has attempts left."""
        assert stage.live
        if counts:
            stage.failed_attempts.add(stage.live.info.attempt)
        if len(stage.failed_attempts) >= self._max_failed_attempts:
            limit = f"{len(stage.failed_attempts)} attempts in a row failed ({STAGE_MAX_CONSECUTIVE_ATTEMPTS.key})"
            self.abort(stage, f"{limit}. In the last, {why}", cause)
        else:
            self._end_attempt(stage, why)
            self.retry_soon(stage)

    def retry_soon(self, stage: Stage) -> None:
        if stage.state is StageState.IDLE:
            stage.move(StageState.RETRYING)
            self._context.timers.set("resubmit", self._context.now + RESUBMIT_DELAY_S, self._resubmit)

    def drop_shuffle(self, shuffle_id: int) -> None:
        if shuffle_id in self._graph.map_stages:
            self._dropped_in_use.add(shuffle_id)
            return
        self._dropped_in_use.discard(shuffle_id)
        self.counted.pop(shuffle_id, None)
        self.rollback.forget(shuffle_id)
        if shuffle_id in self._context.tracker:
            self._context.tracker.remove_shuffle(shuffle_id)
            self._context.commands.append(RemoveShuffle(shuffle_id))

    def _resubmit(self) -> None:
        stages = [stage for stage in self._graph.stages.values() if stage.state is StageState.RETRYING]
        for stage in stages:
            stage.move(StageState.IDLE)
        self._submit(stages)

    def _submit(self, stages: Iterable[Stage]) -> None:
        stack = list(stages)[::-1]
        while stack:
            stage = stack.pop()
            if stage.state is not StageState.IDLE:
                continue
            if self._graph.is_complete(stage):
                stack.extend(reversed(self._wake_children(stage)))
            elif missing := self._missing_parents(stage):
                stage.move(StageState.WAITING)
                stage.waiting_for = {parent.id for parent in missing}
                stack.extend(reversed(missing))
            else:
                self._start_attempt(stage)

    def _missing_parents(self, stage: Stage) -> list[Stage]:
        missing = []
        for parent in self._graph.needed_parents(stage):
            if not self._graph.is_complete(parent):
                missing.append(parent)
            elif parent.next_attempt == 0:
                parent.next_attempt = 1  # readers of the log have taken attempt 0 to be skipped
        return missing

    def _wake_children(self, stage: Stage) -> list[Stage]:
        woken = []
        for child in stage.children.values():
            if child.state is StageState.WAITING and stage.id in child.waiting_for:
                child.waiting_for.remove(stage.id)
                if not child.waiting_for:
                    child.move(StageState.IDLE)
                    woken.append(child)
        return sorted(woken, key=lambda child: min(child.jobs))

    def _start_attempt(self, stage: Stage) -> None:
        if stage.next_attempt >= self._max_attempts:
            self.abort(stage, f"it has used all {self._max_attempts} of its attempts ({STAGE_MAX_ATTEMPTS.key}).")
            return
        self.rollback.before_attempt(stage)
        if stage.state is StageState.GONE:
            return
        partitions = outputs = self._graph.missing_outputs(stage)
        if stage.shuffle_id is None:
            wanted = stage.first_job.request.partitions
            partitions = [wanted[output] for output in outputs]
        try:
            preferred = preferences(self._context, stage.rdds, partitions)
        except Exception as error:  # one RDD whose description is inconsistent must not stop the scheduler
            self.abort(stage, f"its preferred locations could not be computed: {error!r}")
            return
        if self._context.tracing:
            self._context.trace("locate", summarize(preferred), stage.first_job.id, stage.id)
        stage.move(StageState.RUNNING)
        stage.live = task_set = self._tasks.start(stage, outputs, partitions, preferred)
        self._context.events.append(StageSubmitted(self._context.now, task_set.info, task_set.properties))
        log.debug("Submitting %d tasks of stage %d.%d", len(outputs), stage.id, task_set.info.attempt)

    def _end_attempt(self, stage: Stage, failure: str | None = None) -> None:
        assert stage.live
        task_set, stage.live = stage.live, None
        stage.move(StageState.IDLE)
        self._tasks.retire(task_set)
        self._context.events.append(StageCompleted(self._context.now, task_set.info, failure))

    def _end_job(self, job: Job, failure: FailJob | None) -> None:
        context = self._context
        reason = f"job {job.id} " + ("finished" if not failure else "was cancelled" if failure.cancelled else "failed")
        for stage in self._graph.remove_job(job):
            if stage.live:
                self._end_attempt(stage, failure.message if failure else reason)
            stage.move(StageState.GONE)
            self._tasks.kill_all(stage, reason)
            if stage.shuffle_id in self._dropped_in_use:
                self.drop_shuffle(stage.shuffle_id)
        context.events.append(JobEnd(context.now, job.id, failure.message if failure else None))
        context.commands.append(failure or FinishJob(job.id))
        log.debug("Ending %s", reason)


def _is_target(job: Job, request: CancelRequested) -> bool:
    properties = job.request.properties
    match request.by:
        case "job":
            return job.id == request.target
        case "stage":
            return request.target in job.stages
        case "group":
            return request.target is not None and properties.get("spark.jobGroup.id") == request.target
        case "tag":
            return bool(request.target) and request.target in properties.get("spark.job.tags", "").split(",")
        case "all":
            return True
