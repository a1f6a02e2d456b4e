"""Keeps each block's history, and each executor's storage totals equal to the sum of the copies it holds.

Spark's REST API has its own idea of an executor's memory, which is kept alongside for ours to match. It leaves task
results out, counts a broadcast again when it is removed, and never releases those of a lost executor.
"""

from __future__ import annotations

import sys

from emberline.events import schema
from emberline.events.schema import or_none
from emberline.insight.records import Application, Block, BlockEvent, Executor


class BlockTracker:
    def __init__(self, app: Application) -> None:
        self._app = app
        self._held_by_rdd: dict[int, dict[str, Block]] = {}
        self._held_by_executor: dict[str, dict[str, Block]] = {}

    def update(self, line: schema.BlockUpdated, executor: Executor, time: float) -> None:
        info, extra = line.block_updated_info, line.emberline
        level = info.storage_level
        # Spark repeats a copy's old size when it goes; only the level says what is left.
        memory = info.memory_size if level.use_memory and level.replication else 0
        disk = info.disk_size if level.use_disk and level.replication else 0
        block = self._block(info.block_id)
        before = block.holders.get(executor.id)
        size = max(memory, disk) or (before.size if before else max(info.memory_size, info.disk_size))
        cause = sys.intern(extra.cause) if extra.cause else _likely_cause(block, before, level, memory, disk)
        event = BlockEvent(
            time, executor.id, cause, memory, disk, size, or_none(extra.evicted_by), or_none(extra.task_id)
        )
        event.is_off_heap = level.use_off_heap
        if block.name.startswith("broadcast_"):
            released = before.memory_bytes if before and not level.use_memory else 0
            executor.rest_memory_bytes += level.use_memory * info.memory_size - released
        self._record(block, event)
        if block.rdd_partition:
            executor.rest_memory_at_last_cache_change = executor.rest_memory_bytes

    def did_not_fit(self, extra: schema.Extra, time: float) -> None:
        event = BlockEvent(time, extra.executor_id, "did-not-fit", 0, 0, 0, task_id=or_none(extra.task_id))
        self._block(extra.block).history.append(event)

    def unpersist(self, rdd_id: int, time: float) -> None:
        for block in list(self._held_by_rdd.get(rdd_id, {}).values()):
            for copy in list(block.holders.values()):
                self._record(block, BlockEvent(time, copy.executor_id, "unpersisted", 0, 0, copy.size))
        self._held_by_rdd.pop(rdd_id, None)

    def lose(self, executor: Executor, time: float) -> tuple[str, ...]:
        """Drops all that an executor held, and names the RDD blocks among it."""
        held = list(self._held_by_executor.get(executor.id, {}).values())
        for block in held:
            self._record(block, BlockEvent(time, executor.id, "executor-lost", 0, 0, block.holders[executor.id].size))
        return tuple(block.name for block in held if block.rdd_partition)

    def _block(self, name: str) -> Block:
        self._app.has_block_updates = True
        if name not in self._app.blocks:
            self._app.blocks[name] = Block(name)
        return self._app.blocks[name]

    def _record(self, block: Block, event: BlockEvent) -> None:
        block.history.append(event)
        executor = self._app.executors[event.executor_id]
        held = self._held_by_executor.setdefault(executor.id, {})
        place = block.rdd_partition
        if before := block.holders.pop(executor.id, None):
            del held[block.name]
            _charge(executor, before, -1, is_rdd=place is not None)
        if event.held:
            block.holders[executor.id] = event
            held[block.name] = block
            _charge(executor, event, 1, is_rdd=place is not None)
        if place and block.holders:
            self._held_by_rdd.setdefault(place[0], {})[block.name] = block
        elif place:
            self._held_by_rdd.get(place[0], {}).pop(block.name, None)


def _charge(executor: Executor, copy: BlockEvent, sign: int, *, is_rdd: bool) -> None:
    executor.memory_bytes += sign * copy.memory_bytes
    executor.off_heap_bytes += sign * copy.memory_bytes * copy.is_off_heap
    executor.disk_bytes += sign * copy.disk_bytes
    if is_rdd:
        executor.rdd_blocks += sign
        executor.rest_memory_bytes += sign * copy.memory_bytes


def _likely_cause(block: Block, before: BlockEvent | None, level: schema.StorageLevel, memory: int, disk: int) -> str:
    """Real Spark logs no cause, so it is read from how the copy changed."""
    if before is None:
        if not (memory or disk):
            return "removed"
        return "replica" if block.holders and (level.replication > 1 or not block.rdd_partition) else "stored"
    if memory:
        return "reported" if before.memory_bytes else "promoted"
    if disk:
        return "evicted" if before.memory_bytes else "reported"
    return "evicted" if level.replication and before.memory_bytes and block.rdd_partition else "removed"
