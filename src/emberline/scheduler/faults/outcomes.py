"""What the end of an attempt means for its task, its stage and its job.

For each output of a stage the first success counts and every later one is dropped, with its accumulator updates. An
attempt that the scheduler has ordered killed never counts, however it ends.
"""

from __future__ import annotations

from emberline.config.scheduling import MAX_RESULT_SIZE, SPECULATION
from emberline.events import values
from emberline.events.types import TaskGettingResult
from emberline.events.values import EndReason, ExceptionFailure, ExecutorLostFailure, Success, TaskKilled
from emberline.scheduler.commands import DeliverResult, DiscardResult, FetchResult, MergeAccumulators
from emberline.scheduler.context import Context, log
from emberline.scheduler.faults import commit
from emberline.scheduler.faults.barriers import Barriers
from emberline.scheduler.faults.exclusion import Exclusion
from emberline.scheduler.faults.recovery import Recovery
from emberline.scheduler.inputs import TaskEnded
from emberline.scheduler.jobs.dag import Dag
from emberline.scheduler.model.executors import Executors
from emberline.scheduler.model.work import Attempt, Stage, TaskState
from emberline.scheduler.tasks.lifecycle import Tasks, describe

# Losing an executor through no known fault is not a task's failure. But a task that takes its host down each time
# would look just like that, and must not run for ever.
MAX_BLAMELESS_LOSSES = 8


class Outcomes:
    def __init__(
        self,
        context: Context,
        executors: Executors,
        tasks: Tasks,
        dag: Dag,
        recovery: Recovery,
        exclusion: Exclusion,
        barriers: Barriers,
        max_task_failures: int,
    ) -> None:
        self._context = context
        self._executors = executors
        self._tasks = tasks
        self._dag = dag
        self._recovery = recovery
        self._exclusion = exclusion
        self._barriers = barriers
        self._max_task_failures = max_task_failures
        self._max_result_bytes = context.settings[MAX_RESULT_SIZE]
        self._keep_durations = context.settings[SPECULATION]

    def result_announced(self, attempt: Attempt, size: int) -> None:
        context, task_id, executor = self._context, attempt.info.id, attempt.executor
        if attempt.fetching_since is not None:
            return
        attempt.fetching_since = context.now
        self._executors.vacate(executor, context.now)
        self._charge_result(attempt, size)
        if attempt.kill_reason is None:
            log.debug("Fetching the indirect result of task %d (%d bytes) from executor %s", task_id, size, executor.id)
            context.commands.append(FetchResult(task_id, executor.id))
            context.events.append(TaskGettingResult(context.now, attempt.info))
        else:
            context.commands.append(DiscardResult(task_id, executor.id))
            self.ended(attempt, TaskEnded(task_id, TaskKilled(attempt.kill_reason)))

    def ended(self, attempt: Attempt, report: TaskEnded) -> None:
        reason, stage = report.reason, attempt.task_set.stage
        if isinstance(reason, Success):
            if attempt.fetching_since is None and report.metrics is not None:
                self._charge_result(attempt, report.metrics.result_bytes)
            if attempt.kill_reason is not None:
                reason = TaskKilled(attempt.kill_reason)
        self._tasks.end(attempt, reason, report.metrics)
        if stage.committers:
            commit.release(attempt)
        if attempt.kill_reason is not None:
            self._refund_result(attempt)
        elif isinstance(reason, Success):
            self._succeeded(attempt, report)
        else:
            self._refund_result(attempt)
            self._failed(attempt, reason)
        if stage.barrier:
            self._barriers.task_ended(attempt.task_set)

    def _succeeded(self, attempt: Attempt, report: TaskEnded) -> None:
        task, task_set, stage = attempt.task, attempt.task_set, attempt.task_set.stage
        duration_s = self._context.now - attempt.info.launched
        task_set.waiting.succeeded(duration_s, report.metrics)
        if self._keep_durations:
            task_set.durations_s.append(duration_s)
        task.winner = attempt.info
        task_set.finish(task)
        for copy in task.copies:
            self._tasks.kill(copy, "another attempt succeeded")
        live = stage.live
        if live is not None and live is not task_set and task.output in live.tasks:
            live.finish(live.tasks[task.output])
        if live is not None and not live.remaining:
            self._exclusion.set_succeeded(live)
        if stage.shuffle_id is None:
            self._deliver(attempt, report)
        else:
            self._register(attempt, stage.shuffle_id, report)
            if live is not None and not live.remaining:
                self._dag.finish_map_attempt(stage)

    def _deliver(self, attempt: Attempt, report: TaskEnded) -> None:
        stage, output = attempt.task_set.stage, attempt.task.output
        job = stage.jobs[attempt.task_set.job_id]
        if job.delivered[output]:
            self._refund_result(attempt)
            return
        job.delivered[output] = True
        job.remaining -= 1
        self._merge(report)
        self._context.commands.append(DeliverResult(job.id, output, report.value))
        if not job.remaining:
            self._dag.finish_job(stage)

    def _register(self, attempt: Attempt, shuffle_id: int, report: TaskEnded) -> None:
        tracker, partition = self._context.tracker, attempt.task.partition
        assert report.map_status is not None, f"{attempt!r} succeeded without a map status"
        if tracker.status(shuffle_id, partition) is None and self._recovery.trusts(attempt):
            tracker.register(shuffle_id, partition, report.map_status)
            if report.accumulator_updates is not None and self._is_first_count(shuffle_id, partition):
                self._merge(report)

    def _is_first_count(self, shuffle_id: int, partition: int) -> bool:
        counted = self._dag.counted.setdefault(shuffle_id, set())
        first = partition not in counted
        counted.add(partition)
        return first

    def _merge(self, report: TaskEnded) -> None:
        if report.accumulator_updates is not None:
            self._context.commands.append(MergeAccumulators(report.accumulator_updates))

    def _failed(self, attempt: Attempt, reason: EndReason) -> None:
        task, task_set, stage = attempt.task, attempt.task_set, attempt.task_set.stage
        if isinstance(reason, values.FetchFailed):
            self._recovery.fetch_failed(attempt, reason)
            return
        if task_set.zombie or task.state is TaskState.DONE:
            return
        cause = reason if isinstance(reason, ExceptionFailure) else None
        if stage.barrier:
            self._recovery.fail_barrier(stage, f"{describe(attempt.info)} failed: {_explain(reason)}", cause)
        elif self._exhausts_task(attempt, reason):
            self._dag.abort(stage, _final_failure(attempt, reason), cause)
        elif task.state is TaskState.RUNNING and all(copy.kill_reason is not None for copy in task.copies):
            task_set.requeue(task, self._context.now)
            self._context.revive()

    def _exhausts_task(self, attempt: Attempt, reason: EndReason) -> bool:
        """Count the failure, if it is of a kind that counts."""
        task = attempt.task
        if isinstance(reason, ExecutorLostFailure) and not reason.caused_by_app:
            task.losses += 1
            return task.losses >= max(MAX_BLAMELESS_LOSSES, self._max_task_failures)
        if not isinstance(reason, ExceptionFailure | ExecutorLostFailure | values.ResultLost):
            return False
        task.failures += 1
        if task.failures >= self._max_task_failures or (isinstance(reason, ExceptionFailure) and not reason.retryable):
            return True
        self._exclusion.task_failed(attempt, _explain(reason))
        self._context.revive()
        log.info("Retrying after the failure of %s: %s", describe(attempt.info), _explain(reason))
        return False

    def _charge_result(self, attempt: Attempt, size: int) -> None:
        stage = attempt.task_set.stage
        if stage.shuffle_id is not None or attempt.kill_reason is not None:
            return
        job = stage.jobs[attempt.task_set.job_id]
        # While one copy's result is being fetched, a second copy's adds nothing: only one of them will be kept.
        if job.delivered[attempt.task.output] or any(copy.result_bytes for copy in attempt.task.copies):
            return
        attempt.result_bytes = size
        job.result_bytes += size
        if job.result_bytes > self._max_result_bytes > 0:
            attempt.kill_reason = "its result was too large"
            self._abort_for_size(stage, job.result_bytes)

    def _refund_result(self, attempt: Attempt) -> None:
        if attempt.result_bytes and (job := attempt.task_set.stage.jobs.get(attempt.task_set.job_id)):
            job.result_bytes -= attempt.result_bytes

    def _abort_for_size(self, stage: Stage, total: int) -> None:
        self._dag.abort(
            stage,
            f"the total size of its serialized results ({total / 2**20:.1f} MiB so far) is bigger than "
            f"{MAX_RESULT_SIZE.key} ({self._max_result_bytes / 2**20:.1f} MiB). "
            "Collect less, save the RDD to files, or raise the limit (0 means none).",
        )


def _final_failure(attempt: Attempt, reason: EndReason) -> str:
    info, count = attempt.info, attempt.task.failures + attempt.task.losses
    times = "1 time, in" if count == 1 else f"{count} times, last in"
    return (
        f"partition {info.partition} failed {times} task {info.id} "
        f"(stage attempt {info.stage_attempt}, executor {info.executor_id} on {info.host}): {_explain(reason)}"
    )


def _explain(reason: EndReason) -> str:
    match reason:
        case ExceptionFailure(class_name=name, description=description, traceback=traceback):
            summary = description if description.startswith(name) else f"{name}: {description}".removesuffix(": ")
            return f"{summary}\n\n{traceback}".rstrip()
        case ExecutorLostFailure():
            return f"its executor was lost: {reason.reason}"
        case TaskKilled():
            return f"it was killed: {reason.reason}"
        case values.ResultLost():
            return "its result could not be fetched from the executor."
        case _:
            return type(reason).__name__
