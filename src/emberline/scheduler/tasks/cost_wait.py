"""The default waiting policy: a task waits for its data only while that is cheaper than moving the data.

A task leaves its preferred place on either of two grounds, each by a margin (`spark.emberline.locality.patience`):

- *Backlog.* At the stage's measured task time, the queue there is longer than the move. A cached block must also move
  in less than a task's time: its holder has to encode it, and would otherwise lose more than it is spared.
- *Stall.* The place has started none of the stage's tasks for a task's time plus the move. This needs no measurement
  and bounds every wait.
"""

from __future__ import annotations

import math

from emberline.config.scheduling import LOCALITY_PATIENCE
from emberline.events.values import Locality, TaskMetrics
from emberline.scheduler.context import Context
from emberline.scheduler.model.executors import Executor, Executors
from emberline.scheduler.model.work import Attempt, Task, TaskSet, Waiting
from emberline.scheduler.tasks.waiting import is_preferred, preferred_executors

_ROUND_TRIP_S = 0.001
_ASSUMED_BYTES_PER_S = 100e6  # encoding and decoding bound the rate, more than the wire does
_SMALLEST_SAMPLE = 256 * 1024  # the time of a smaller read is mostly latency and noise
_MEMORY = 0.8  # the weight that past reads keep at each new one


class TransferRates:
    """How fast blocks have moved between executors in this application, within a host and between hosts."""

    def __init__(self, context: Context, executors: Executors) -> None:
        self._directory = context.directory
        self._executors = executors
        self._totals = dict.fromkeys((True, False), (4e6, 4e6 / _ASSUMED_BYTES_PER_S))  # bytes and seconds

    def seconds(self, size: int, *, same_host: bool) -> float:
        moved, took_s = self._totals[same_host]
        return _ROUND_TRIP_S + size * took_s / moved

    def observe(self, reader: Executor, metrics: TaskMetrics) -> None:
        for read in metrics.block_reads:
            if read.source != "remote":
                continue
            # Estimates start from the size that the holder reports, which need not be the size on the wire.
            size = self._directory.size(read.block) or read.bytes
            if size >= _SMALLEST_SAMPLE:
                same_host = read.from_executor in reader.host.executors
                moved, took_s = self._totals[same_host]
                self._totals[same_host] = (moved * _MEMORY + size, took_s * _MEMORY + read.seconds)


class CostWait(Waiting):
    candidates = 4

    def __init__(self, context: Context, executors: Executors, rates: TransferRates) -> None:
        self._executors = executors
        self._rates = rates
        self._patience_s = context.settings[LOCALITY_PATIENCE]
        self._created = context.now
        self._last_start: dict[str, float] = {}  # by executor, of a task that wanted to be there
        self._successes = 0
        self._total_s = 0.0

    def allows(self, task_set: TaskSet, task: Task, executor: Executor, level: Locality, now: float) -> bool:
        # A reduce task fetches most of its input wherever it runs, so it has little to wait for.
        if task.preference is None or task.preference.origin == "shuffle" or is_preferred(task, level):
            return True
        holders = list(preferred_executors(self._executors, task_set, task))
        if not holders:
            return True
        move_s = self.move_cost_s(task, level)
        task_s = self._total_s / (self._successes or 1)
        starts = [self._last_start.get(holder.id, self._created) for holder in holders]
        stalled_at = max(starts) + task_s + move_s + self._patience_s
        if now >= stalled_at:
            return True
        if task.preference.origin != "cache" or move_s < task_s:
            rounds_ahead = (self._queue_length(task_set, holders[0]) - 1) // len(holders)
            if rounds_ahead * task_s + max(0.0, min(starts) + task_s - now) > move_s + self._patience_s:
                return True
        self.retry_at = min(self.retry_at, stalled_at)
        return False

    def move_cost_s(self, task: Task, level: Locality) -> float:
        size = task.preference.data_bytes if task.preference else 0
        return self._rates.seconds(size, same_host=level is Locality.NODE_LOCAL)

    def explain(self, task: Task, now: float) -> str:
        return f"waiting looks cheaper than moving its data (about {self.move_cost_s(task, Locality.ANY):.3g} s)"

    def offered(self, task_set: TaskSet, now: float) -> None:
        self.retry_at = math.inf

    def launched(self, attempt: Attempt, now: float) -> None:
        if is_preferred(attempt.task, attempt.info.locality):
            self._last_start[attempt.executor.id] = now

    def succeeded(self, duration_s: float, metrics: TaskMetrics | None) -> None:
        if metrics is not None and metrics.block_reads:
            duration_s -= sum(read.seconds for read in metrics.block_reads if read.source == "remote")
        self._successes += 1
        self._total_s += max(duration_s, 0.0)

    @staticmethod
    def _queue_length(task_set: TaskSet, holder: Executor) -> int:
        pending = task_set.pending
        return len(pending.by_executor.get(holder.id) or pending.by_host.get(holder.host.name) or ())
