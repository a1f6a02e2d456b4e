"""The failures within one task set, and the executors that they bar its tasks from. Tasks go by their index."""

from __future__ import annotations

from collections import Counter

from emberline.config import scheduling
from emberline.config.setting import Settings
from emberline.scheduler.model.executors import Executor


class StageExclusions:
    def __init__(self, settings: Settings, *, enforced: bool) -> None:
        self._settings = settings
        self._enforced = enforced
        self._on_host: Counter[tuple[str, int]] = Counter()
        self._barred_executors: dict[str, set[str]] = {}  # by host
        self.on_executor: dict[str, Counter[int]] = {}  # failures by task index
        self.failed: dict[int, None] = {}  # task indexes, in order of first failure
        self.last_failure = ""

    def record(self, index: int, executor: Executor) -> bool:
        """Returns whether this failure is the one that bars the executor from the set."""
        self.failed[index] = None
        self._on_host[executor.host.name, index] += 1
        failures = self.on_executor.setdefault(executor.id, Counter())
        failures[index] += 1
        barred = self._barred_executors.setdefault(executor.host.name, set())
        if executor.id in barred or len(failures) < self._settings[scheduling.STAGE_TASKS_PER_EXECUTOR]:
            return False
        barred.add(executor.id)
        return self._enforced

    def bars(self, index: int, executor: Executor) -> bool:
        settings, barred = self._settings, self._barred_executors.get(executor.host.name)
        if barred is None or not self._enforced:
            return False
        return (
            executor.id in barred
            or len(barred) >= settings[scheduling.STAGE_EXECUTORS_PER_HOST]
            or self._on_host[executor.host.name, index] >= settings[scheduling.TASK_ATTEMPTS_PER_HOST]
            or self.on_executor.get(executor.id, Counter())[index] >= settings[scheduling.TASK_ATTEMPTS_PER_EXECUTOR]
        )
