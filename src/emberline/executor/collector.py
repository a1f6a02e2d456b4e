"""Keeps the cyclic collector off a task's hot path, without letting cycles pile up.

A task that builds millions of tuples has no use for a collection every 700 of them. So each collection that finds next
to nothing makes the next come later, and one that finds garbage brings the short period back.

A count of objects says nothing of what they hold, nor of garbage that has grown old. So memory is watched too, and each
time that it has grown by a good part, all generations are collected. That costs a constant amount for each byte.
"""

from __future__ import annotations

import gc
import signal
import time
from types import FrameType

from emberline.executor.interrupts import is_safe
from emberline.shuffle.spill import resident_bytes, return_free_memory

_SHORTEST_PERIOD = 4000  # net allocations of containers
_LONGEST_PERIOD = 2_000_000
_PERIOD_FOR_LARGE_GARBAGE = 700  # CPython's own, up to 3.12
_BYTES_PER_CONTAINER = 1024  # generous, so that a period's garbage is a small part of the executor's memory
_GROWTH = 8
_GARBAGE_SHARE = 0.02
_LONG_TASK_S = 1.0
_WATCH_EVERY_CPU_S = 0.004
_LEAST_HEADROOM_BYTES = 64 << 20


class Collector:
    def __init__(self, memory_bytes: int) -> None:
        self.seconds = 0.0
        self._longest = max(_SHORTEST_PERIOD, min(_LONGEST_PERIOD, memory_bytes // _BYTES_PER_CONTAINER))
        self._period = _SHORTEST_PERIOD
        self._started = 0.0
        self._memory_bytes = memory_bytes
        self._collect_at_bytes = 0

    def take_over(self) -> None:
        gc.set_threshold(self._period)
        gc.callbacks.append(self._observe)
        gc.enable()
        self._allow_growth()
        # A timer of processor time is silent while the executor waits. Unlike a thread, it takes the GIL from nobody,
        # and finalizers run on the thread that made their objects.
        signal.signal(signal.SIGVTALRM, self._watch_memory)
        signal.siginterrupt(signal.SIGVTALRM, False)
        signal.setitimer(signal.ITIMER_VIRTUAL, _WATCH_EVERY_CPU_S, _WATCH_EVERY_CPU_S)

    def after_task(self, run_s: float) -> None:
        """Cycles can hold files or connections. After a long task, looking for them is cheap beside what it took."""
        if run_s >= _LONG_TASK_S:
            gc.collect(1)

    def new_stage(self) -> None:
        """Other code runs now, and it may make cycles."""
        self._set_period(_SHORTEST_PERIOD)

    def _watch_memory(self, _: int, frame: FrameType | None) -> None:
        if is_safe(frame) and gc.isenabled() and resident_bytes() > self._collect_at_bytes:
            if gc.collect():
                return_free_memory()  # or what was freed would count as live, and each round would end higher
                self._set_period(_PERIOD_FOR_LARGE_GARBAGE)
            self._allow_growth()

    def _allow_growth(self) -> None:
        """Memory may double while it is a small part of the executor's, and then grow by a quarter."""
        live = resident_bytes()
        self._collect_at_bytes = live + max(min(max(live, _LEAST_HEADROOM_BYTES), self._memory_bytes // 4), live // 4)

    def _observe(self, phase: str, found: dict[str, int]) -> None:
        if phase == "start":
            self._started = time.perf_counter()
            return
        self.seconds += time.perf_counter() - self._started
        worthwhile = found["collected"] >= _GARBAGE_SHARE * self._period
        self._set_period(
            min(self._period, _SHORTEST_PERIOD) if worthwhile else min(self._period * _GROWTH, self._longest)
        )

    def _set_period(self, period: int) -> None:
        self._period = period
        gc.set_threshold(period)
