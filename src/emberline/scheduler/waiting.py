"""Whether a task should keep waiting for the place that it prefers, or take the free executor on offer.

This module has what the policies share. `cost_wait` is the default, and `delay_wait` is Spark's rule.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from emberline.events.values import Locality, TaskMetrics
from emberline.scheduler.executors import Executor, Executors

if TYPE_CHECKING:
    from emberline.scheduler.taskset import Attempt, Task, TaskSet


class Waiting:
    """The policy of one task set. This base never waits, which suits barrier stages and tasks with no preference."""

    gave_up: Literal["moving-is-cheaper", "wait-expired"] = "moving-is-cheaper"
    candidates = 1  # how many tasks of a bucket are worth asking about
    retry_at = math.inf  # after a refusal, when the answer may change

    def allows(self, task_set: TaskSet, task: Task, executor: Executor, level: Locality, now: float) -> bool:
        """May this task run at `level`, which is worse than PROCESS_LOCAL?"""
        return True

    def allowed_level(self, launched: Locality) -> Locality:
        return launched

    def move_cost_s(self, task: Task, level: Locality) -> float:
        return 0.0

    def explain(self, task: Task, now: float) -> str:
        return "it will take the next free executor"

    def offered(self, task_set: TaskSet, now: float) -> None:
        """Called before the set is offered one executor, or all of them at one level."""

    def round_ended(self, best: Locality | None, *, rejected: bool, full: bool, now: float) -> None:
        """`best` is the best level launched; `rejected` says that an executor stayed free while tasks waited."""

    def launched(self, attempt: Attempt, now: float) -> None:
        """Called for each attempt, speculative ones too."""

    def succeeded(self, duration_s: float, metrics: TaskMetrics | None) -> None:
        """Called for each first success."""

    def executors_changed(self, task_set: TaskSet) -> None:
        """An executor has been added, lost or decommissioned."""


NEVER = Waiting()


def preferred_executors(executors: Executors, task_set: TaskSet, task: Task) -> Iterator[Executor]:
    """The executors at this task's preferred places that could ever be given it."""
    for place in task.preference.places if task.preference else ():
        if place.executor_id is not None:
            executor = executors.by_id.get(place.executor_id)
            found = [executor] if executor else []
        else:
            host = executors.hosts.get(executors.names.resolve(place.host) or "")
            found = list(host.executors.values()) if host else []
        yield from (executor for executor in found if executor.usable and task_set.admits(task, executor))


def is_preferred(task: Task, level: Locality) -> bool:
    """Whether running at this level gives the task a place that it asked for."""
    if level is Locality.NODE_LOCAL:
        return task.preference is not None and all(place.executor_id is None for place in task.preference.places)
    return level is Locality.PROCESS_LOCAL
