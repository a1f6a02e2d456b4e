"""Which task the calling code belongs to."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from emberline.lineage.task import current_task

if TYPE_CHECKING:
    from collections.abc import Callable

    from emberline.executor.task import RunningTask

process_task: Callable[[], RunningTask | None] | None = None
"""Set by an executor that has this process to itself. None on the driver, in debug mode too."""


def running_task() -> RunningTask | None:
    """Threads that a task starts do not inherit its context, but an executor's process runs only one task."""
    if process_task is not None:
        return process_task()
    return cast("RunningTask | None", current_task.get(None))
