"""Whether a task should keep waiting for the place that it prefers, or take the free executor on offer.

This module has what the policies share. `cost_wait` is the default, and `delay_wait` is Spark's rule.
"""

from __future__ import annotations

from collections.abc import Iterator

from emberline.events.values import Locality
from emberline.scheduler.model.executors import Executor, Executors
from emberline.scheduler.model.work import Task, TaskSet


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
