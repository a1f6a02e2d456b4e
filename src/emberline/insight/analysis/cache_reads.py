"""How each task came by the partitions of persisted RDDs: from where, or why it had to compute them.

Emberline logs every read. For Spark the reads are inferred, from block updates where the log has them, and otherwise
from who computed a partition last and whether the task read any input bytes.
"""

from __future__ import annotations

import statistics
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from emberline.events.values import BlockRead
from emberline.insight.records import Application, BlockEvent, Rdd, Stage, Task

Outcome = Literal["local", "disk", "remote", "first", "evicted", "never-fitted", "lost", "missing"]
"""A hit, a first computation, or the cause of a recomputation. "missing" is a cause that the log does not give."""

NETWORK_BYTES_PER_S = 100e6  # assumed where a remote read was not timed
_time_of = attrgetter("time")


class CacheRead(Struct, gc=False):
    task: Task
    rdd_id: int
    block: str
    outcome: Outcome
    holder: str | None = None  # the executor that served a hit
    bytes: int = 0
    seconds: float = 0.0  # what it cost beyond a read from the executor's own memory

    @property
    def is_hit(self) -> bool:
        return self.outcome in ("local", "disk", "remote")

    @property
    def is_recomputation(self) -> bool:
        return not self.is_hit and self.outcome != "first"


def is_persisted_in(rdd: Rdd, stage: Stage) -> bool:
    if rdd.level is None or stage.submitted is None:
        return False
    since, until = rdd.persisted_from, rdd.unpersisted
    began = stage.first_launch or stage.submitted
    return (since is None or since <= began) and (until is None or until > stage.submitted)


def cache_reads(app: Application, only: Stage | None = None) -> list[CacheRead]:
    """The reads of every task that succeeded, stage by stage, or those of `only`."""
    reader = _Reader(app)
    ran = sorted((stage for stage in app.stages.values() if stage.tasks), key=lambda stage: stage.tasks[0].launched)
    reads: list[CacheRead] = []
    for stage in ran:  # what a stage found depends on the stages before it
        found = reader.reads_of(stage)
        if stage is only:
            return found
        reads += found
    return [] if only else reads


class _Reader:
    def __init__(self, app: Application) -> None:
        self._app = app
        self._computed_by: dict[str, Task] = {}  # the latest task to compute each block
        self._replayed: dict[str, tuple[int, dict[str, int]]] = {}  # events applied, and the copies then held

    def reads_of(self, stage: Stage) -> list[CacheRead]:
        tasks = [task for task in stage.tasks if task.succeeded]
        if self._app.is_emberline:
            return [self._logged(task, read) for task in tasks for read in task.metrics.block_reads]
        rdds = {rdd_id: self._app.rdds[rdd_id] for rdd_id in stage.rdd_ids}
        persisted = {rdd.id for rdd in rdds.values() if is_persisted_in(rdd, stage)}
        if not persisted:
            return []
        reads = [read for task in tasks for read in self._inferred(task, stage.rdd_ids[0], rdds, persisted)]
        _estimate_costs(reads)
        return reads

    def _logged(self, task: Task, read: BlockRead) -> CacheRead:
        rdd_id = int(read.block.split("_")[1])
        if read.source == "computed":
            bound_s = self._computing_bound_s(task, read.block)
            outcome = self._why_computed(task, rdd_id, read.block)
            # What does not fit is computed as the task pulls it, so the logged time covers only the start.
            seconds = bound_s if outcome == "never-fitted" else read.seconds
            return CacheRead(task, rdd_id, read.block, outcome, None, read.bytes, seconds)
        if read.source == "memory":
            return CacheRead(task, rdd_id, read.block, "local", task.executor_id, read.bytes)
        holder = read.from_executor or task.executor_id
        return CacheRead(task, rdd_id, read.block, read.source, holder, read.bytes, read.seconds)

    def _inferred(self, task: Task, last: int, rdds: dict[int, Rdd], persisted: set[int]) -> Iterator[CacheRead]:
        """Walk up from the task's partition as far as the first hit on each path."""
        ahead, seen = [(last, task.partition)], set()
        while ahead:
            rdd_id, partition = place = ahead.pop()
            if place in seen:
                continue
            seen.add(place)
            if rdd_id in persisted:
                read = self._infer(task, rdd_id, f"rdd_{rdd_id}_{partition}")
                yield read
                if read.is_hit:
                    continue
            ahead += _parent_partitions(rdds[rdd_id], partition, rdds)

    def _infer(self, task: Task, rdd_id: int, block: str) -> CacheRead:
        copies = self._copies(task, block) if task.metrics.input_bytes else {}
        if task.executor_id in copies:
            return CacheRead(task, rdd_id, block, "local", task.executor_id, copies[task.executor_id])
        for holder, size in copies.items():
            return CacheRead(task, rdd_id, block, "remote", holder, size)
        seconds = self._computing_bound_s(task, block)
        return CacheRead(task, rdd_id, block, self._why_computed(task, rdd_id, block), seconds=seconds)

    def _computing_bound_s(self, task: Task, block: str) -> float:
        """Computing a block takes no longer than any task that did so."""
        return min(task.metrics.run_s, self._computed_by.get(block, task).metrics.run_s)

    def _copies(self, task: Task, block: str) -> dict[str, int]:
        """The size of each copy that there was when the task began, by executor."""
        if self._app.has_block_updates:
            return self._holders_before(block, task.launched)
        earlier = self._computed_by.get(block)
        if earlier is None or self._is_gone(earlier.executor_id, task.launched):
            return {}
        return {earlier.executor_id: task.metrics.input_bytes}

    def _why_computed(self, task: Task, rdd_id: int, block: str) -> Outcome:
        earlier, self._computed_by[block] = self._computed_by.get(block), task
        if earlier is None or (earlier.finished or 0) > task.launched:
            return "first"
        if not self._app.has_block_updates:
            if not is_persisted_in(self._app.rdds[rdd_id], self._app.stage_of(earlier)):
                return "first"
            return "lost" if self._is_gone(earlier.executor_id, task.launched) else "missing"
        history = self._history(block)
        start = bisect_left(history, earlier.launched, key=_time_of)
        end = bisect_right(history, task.finished or task.launched, key=_time_of)
        drops = [event for event in history[start:end] if not event.held]
        if not drops:
            return "missing" if self._holders_before(block, task.launched) else "never-fitted"
        return _AFTER_DROP.get(_last_before(drops, task).cause, "first")

    def _holders_before(self, block: str, time: float) -> dict[str, int]:
        """Tasks come nearly in time order, so each block's history is replayed onwards from the last question."""
        history = self._history(block)
        end = bisect_left(history, time, key=_time_of)
        start, holders = self._replayed.get(block, (0, {}))
        if start > end:
            start, holders = 0, {}
        for event in history[start:end]:
            holders.pop(event.executor_id, None)
            if event.held:
                holders[event.executor_id] = event.size
        self._replayed[block] = end, holders
        return holders

    def _history(self, block: str) -> list[BlockEvent]:
        return self._app.blocks[block].history if block in self._app.blocks else []

    def _is_gone(self, executor_id: str, time: float) -> bool:
        executor = self._app.executors.get(executor_id)
        return executor is not None and executor.removed is not None and executor.removed <= time


_AFTER_DROP: dict[str, Outcome] = {
    "evicted": "evicted",
    "did-not-fit": "never-fitted",
    "executor-lost": "lost",
    "damaged": "lost",
}


def _last_before(drops: list[BlockEvent], task: Task) -> BlockEvent:
    return next((drop for drop in reversed(drops) if drop.time < task.launched), drops[0])


def _parent_partitions(rdd: Rdd, partition: int, in_stage: dict[int, Rdd]) -> list[tuple[int, int]]:
    """Logs do not say how partitions map, so only one-to-one steps and unions are followed."""
    parents = [in_stage[parent] for parent in rdd.parent_ids if parent in in_stage]
    if len(parents) > 1 and sum(parent.num_partitions for parent in parents) == rdd.num_partitions:
        for parent in parents:
            if partition < parent.num_partitions:
                return [(parent.id, partition)]
            partition -= parent.num_partitions
    return [(parent.id, partition) for parent in parents if parent.num_partitions == rdd.num_partitions]


def _estimate_costs(reads: list[CacheRead]) -> None:
    """Price a stage's misses against its tasks that read the same RDD from their own executor."""
    local_s: dict[int, list[float]] = defaultdict(list)
    remote_s: dict[int, list[float]] = defaultdict(list)
    for read in reads:
        if read.is_hit:
            (remote_s if read.outcome == "remote" else local_s)[read.rdd_id].append(read.task.metrics.run_s)
    local = {rdd_id: statistics.median(times) for rdd_id, times in local_s.items()}
    # The low median, because the first task on each new executor also pays for its start.
    penalty = {rdd_id: statistics.median_low(remote_s[rdd_id]) - local[rdd_id] for rdd_id in remote_s.keys() & local}
    for read in reads:
        run_s = read.task.metrics.run_s
        if read.outcome == "remote":
            read.seconds = min(run_s, max(read.bytes / NETWORK_BYTES_PER_S, penalty.get(read.rdd_id, 0.0)))
        elif read.is_recomputation and read.rdd_id in local:
            read.seconds = max(0.0, min(read.seconds, run_s - local[read.rdd_id]))
