"""Keeps the cyclic collector off a task's hot path, without letting cycles pile up.

A task that builds millions of tuples has no use for a collection every 700 of them. So each collection that finds next
to nothing makes the next come later, and one that finds garbage brings the short period back.
"""

from __future__ import annotations

import gc
import time

_SHORTEST_PERIOD = 4000  # net allocations of containers
_LONGEST_PERIOD = 2_000_000
_BYTES_PER_CONTAINER = 1024  # generous, so that a period's garbage is a small part of the executor's memory
_GROWTH = 8
_GARBAGE_SHARE = 0.02
_LONG_TASK_S = 1.0


class Collector:
    def __init__(self, memory_bytes: int) -> None:
        self.seconds = 0.0
        self._longest = max(_SHORTEST_PERIOD, min(_LONGEST_PERIOD, memory_bytes // _BYTES_PER_CONTAINER))
        self._period = _SHORTEST_PERIOD
        self._started = 0.0

    def take_over(self) -> None:
        gc.set_threshold(self._period)
        gc.callbacks.append(self._observe)
        gc.enable()

    def after_task(self, run_s: float) -> None:
        """A few cycles can hold much memory. After a long task, looking for them is cheap beside what it took."""
        if run_s >= _LONG_TASK_S:
            gc.collect(1)

    def new_stage(self) -> None:
        """Other code runs now, and it may make cycles."""
        self._set_period(_SHORTEST_PERIOD)

    def _observe(self, phase: str, found: dict[str, int]) -> None:
        if phase == "start":
            self._started = time.perf_counter()
            return
        self.seconds += time.perf_counter() - self._started
        worthwhile = found["collected"] >= _GARBAGE_SHARE * self._period
        self._set_period(_SHORTEST_PERIOD if worthwhile else min(self._period * _GROWTH, self._longest))

    def _set_period(self, period: int) -> None:
        self._period = period
        gc.set_threshold(period)
