"""What a dataset may ask of the task that computes it."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from emberline.config.setting import Settings
    from emberline.events.types import TaskInfo
    from emberline.events.values import TaskMetrics
    from emberline.shuffle.access import ShuffleAccess
    from emberline.shuffle.spill import SpillSpace
    from emberline.storage.manager import BlockManager


class Task(Protocol):
    @property
    def info(self) -> TaskInfo: ...
    @property
    def settings(self) -> Settings: ...
    @property
    def metrics(self) -> TaskMetrics: ...
    @property
    def blocks(self) -> BlockManager: ...
    @property
    def shuffles(self) -> ShuffleAccess: ...
    @property
    def spills(self) -> SpillSpace: ...
    @property
    def pool_bytes(self) -> int: ...

    def source_slice(self, rdd_id: int, index: int) -> list[bytes]:
        """One slice of a parallelized collection that was too large to travel with the stage."""

    def source_text(self, filename: str) -> str | None:
        """A Python source file or notebook cell, as the driver sees it."""

    def request_commit(self) -> None:
        """Returns if this attempt may commit its output. Otherwise it raises, and the task ends as denied."""

    def on_completion(self, callback: Callable[[], object]) -> None:
        """Runs `callback` when the task ends, however it ends."""


current_task: ContextVar[Task] = ContextVar("current_task")
"""Set by the executor while a task runs, for steps that are handed only their records."""
