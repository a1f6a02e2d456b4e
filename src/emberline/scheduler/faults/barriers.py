"""Running barrier stages: the wait for enough executors, and the calls in which all tasks meet."""

from __future__ import annotations

from emberline.config.scheduling import BARRIER_CHECK_INTERVAL, BARRIER_MAX_CHECKS, BARRIER_SYNC_TIMEOUT
from emberline.scheduler.commands import AnswerBarrier
from emberline.scheduler.context import Context, log
from emberline.scheduler.inputs import BarrierReached
from emberline.scheduler.jobs.dag import Dag
from emberline.scheduler.model.executors import Executors
from emberline.scheduler.model.work import Attempt, TaskSet

_FIRST_CHECK_S = 2.0  # executors that are still starting up deserve no warning


class Barriers:
    def __init__(self, context: Context, executors: Executors, dag: Dag) -> None:
        self._context = context
        self._executors = executors
        self._dag = dag
        self._calls: dict[TaskSet, dict[int, tuple[Attempt, BarrierReached]]] = {}  # by task index

    def watch(self, task_set: TaskSet) -> None:
        """See to it that a set which has not started does not wait for ever."""
        first_s = min(_FIRST_CHECK_S, self._context.settings[BARRIER_CHECK_INTERVAL])
        if ("slots", task_set) not in self._context.timers:
            self._check_in(first_s, task_set, 0)

    def reached(self, attempt: Attempt, call: BarrierReached) -> None:
        context, task_set = self._context, attempt.task_set
        if task_set.zombie or not task_set.stage.barrier:
            self._answer(attempt, (), "this task is not part of a running barrier stage")
            return
        calls = self._calls.setdefault(task_set, {})
        calls[attempt.task.index] = (attempt, call)
        if next(iter(calls.values()))[1].call != call.call:
            self._release(task_set, "some tasks called barrier() and others allGather(); all must make the same call")
        elif len(calls) == len(task_set.tasks):
            self._release(task_set, None)
        elif task_set.remaining < len(task_set.tasks):
            self.task_ended(task_set)
        else:
            timeout_s = context.settings[BARRIER_SYNC_TIMEOUT]
            late = f"not every task reached the barrier within {timeout_s:g} s ({BARRIER_SYNC_TIMEOUT.key})"
            context.timers.set(("sync", task_set), context.now + timeout_s, lambda: self._release(task_set, late))

    def task_ended(self, task_set: TaskSet) -> None:
        """Those that wait for it would wait in vain."""
        if task_set in self._calls:
            self._release(task_set, "another task ended without reaching this barrier; all must make the same calls")

    def _release(self, task_set: TaskSet, error: str | None) -> None:
        self._context.timers.cancel(("sync", task_set))
        calls = [call for _, call in sorted(self._calls.pop(task_set).items())]
        messages = () if error else tuple(call.message for _, call in calls)
        for attempt, _ in calls:
            if attempt.info.id in task_set.running:
                self._answer(attempt, messages, error)

    def _answer(self, attempt: Attempt, messages: tuple[str, ...], error: str | None) -> None:
        self._context.commands.append(AnswerBarrier(attempt.info.id, attempt.executor.id, messages, error))

    def _check_in(self, delay_s: float, task_set: TaskSet, failed: int) -> None:
        when = self._context.now + delay_s
        self._context.timers.set(("slots", task_set), when, lambda: self._check_slots(task_set, failed))

    def _check_slots(self, task_set: TaskSet, failed: int) -> None:
        if task_set.zombie or not task_set.pending.all:
            return
        settings = self._context.settings
        interval_s, needed = settings[BARRIER_CHECK_INTERVAL], len(task_set.tasks)
        slots = self._executors.capacity(task_set.stage.demand)
        if slots >= needed:
            self._check_in(interval_s, task_set, 0)
            return
        problem = (
            f"barrier execution mode needs a slot for each of the stage's {needed} tasks at once, and there are only "
            f"{slots}. Repartition to {max(slots, 1)} or fewer partitions, or add executors."
        )
        checks_left = settings[BARRIER_MAX_CHECKS] - failed
        if checks_left <= 0:
            self._dag.abort(task_set.stage, problem)
        else:
            log.warning("Stage %d will fail in %g s: %s", task_set.info.id, checks_left * interval_s, problem)
            self._check_in(interval_s, task_set, failed + 1)
