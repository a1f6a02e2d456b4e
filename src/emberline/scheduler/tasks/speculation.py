"""Marks slow tasks for a second copy. Offers place the copy; the first success wins."""

from __future__ import annotations

import math

from emberline.config import scheduling
from emberline.scheduler.context import Context, log
from emberline.scheduler.model.executors import Executors
from emberline.scheduler.model.pending import Pending
from emberline.scheduler.model.work import Attempt, TaskSet, TaskState
from emberline.scheduler.tasks.lifecycle import Tasks


class Speculation:
    def __init__(self, context: Context, executors: Executors, tasks: Tasks) -> None:
        self._context = context
        self._executors = executors
        self._tasks = tasks

    def arm(self) -> None:
        context = self._context
        if self._tasks.pools.in_order():
            due = context.now + context.settings[scheduling.SPECULATION_INTERVAL]
            context.timers.set("speculation", due, self._check)

    def _check(self) -> None:
        for task_set in self._tasks.pools.in_order():
            if not task_set.stage.barrier:
                for attempt in self._slow_attempts(task_set):
                    self._mark(attempt)
        self.arm()

    def _slow_attempts(self, task_set: TaskSet) -> list[Attempt]:
        settings, now = self._context.settings, self._context.now
        count, durations_s = len(task_set.tasks), task_set.durations_s
        if len(durations_s) >= max(1, math.floor(settings[scheduling.SPECULATION_QUANTILE] * count)):
            durations_s.sort()
            median_s = durations_s[len(durations_s) // 2]
            threshold_s = max(
                settings[scheduling.SPECULATION_MULTIPLIER] * median_s, settings[scheduling.SPECULATION_MIN_RUNTIME]
            )
            return [
                attempt
                for attempt in task_set.running.values()
                if now - attempt.info.launched > threshold_s or self._will_be_cut_off(attempt, median_s)
            ]
        fixed_s = settings[scheduling.SPECULATION_THRESHOLD]
        if fixed_s is None or not any(count <= len(host.executors) for host in self._executors.hosts.values()):
            return []
        return [attempt for attempt in task_set.running.values() if now - attempt.info.launched > fixed_s]

    def _will_be_cut_off(self, attempt: Attempt, median_s: float) -> bool:
        since, life_s = attempt.executor.retiring_since, self._context.settings[scheduling.DECOMMISSION_KILL_INTERVAL]
        return since is not None and life_s is not None and attempt.info.launched + median_s > since + life_s

    def _mark(self, attempt: Attempt) -> None:
        task, task_set = attempt.task, attempt.task_set
        if task.state is not TaskState.RUNNING or len(task.copies) > 1 or attempt.fetching_since is not None:
            return
        if task_set.speculative is None:
            task_set.speculative = Pending(self._executors)
        if task.index not in task_set.speculative.all:
            task.pending_since = self._context.now
            task.declined_before = task_set.declined
            task_set.speculative.add(task)
            self._context.revive()
            log.debug("Marking task %d as speculatable", attempt.info.id)
