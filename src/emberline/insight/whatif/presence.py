"""When each executor could really take tasks, which is less than from its logged arrival to its removal."""

from __future__ import annotations

from msgspec.structs import replace

from emberline.events.values import Locality
from emberline.insight.analysis.setup import Setup
from emberline.insight.records import Application, Executor, Task

_LONGEST_START_S = 30.0
_PROMPT_S = 0.1


def workers(app: Application) -> list[Executor]:
    """Copies of the executors that could run tasks, whose `added` and `removed` say from when until when."""
    first: dict[str, Task] = {}
    last_busy: dict[str, float] = {}
    for task in app.tasks.values():
        first.setdefault(task.executor_id, task)
        last_busy[task.executor_id] = max(task.finished or app.last_time, last_busy.get(task.executor_id, 0.0))
    found = [executor for executor in app.executors.values() if executor.cores or executor.id in first]
    if app.is_emberline or not found:
        return found or [Executor("unknown", "unknown", 0.0)]
    setup = Setup(app)
    timeout_s = setup.seconds("spark.dynamicAllocation.executorIdleTimeout", 60)
    for index, executor in enumerate(found):
        removed = executor.removed
        if removed is not None and setup.is_dynamic:  # it gets no task once it is asked to go, and going takes a while
            removed = min(removed, last_busy.get(executor.id, executor.added) + timeout_s)
        found[index] = replace(executor, added=_ready(app, setup, executor, first.get(executor.id)), removed=removed)
    return found


def _ready(app: Application, setup: Setup, executor: Executor, first: Task | None) -> float:
    """An executor is logged when it registers, and has still to start. A task that was waiting shows until when."""
    if first is None or first.launched - executor.added > _LONGEST_START_S:
        return executor.added
    stage = app.stage_of(first)
    was_waiting = first.launched - (stage.submitted or first.launched) > _PROMPT_S and not first.speculative
    was_choosy = first.locality not in (Locality.PROCESS_LOCAL, Locality.NO_PREF) and setup.seconds(
        "spark.locality.wait", 3
    )
    return first.launched if was_waiting and not was_choosy else executor.added
