"""One executor's two stores as a whole, and its reports to the driver.

The task's thread shares this with the threads that serve peers, and a kill can raise in the task's thread between any
two steps. So a change is *noted* before it is made, and a report says where each noted block is at the time of
reporting: it is true however far the change got. A note goes only after its report has. `end_task` mends the rest.
"""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from emberline.errors import DamagedDataError
from emberline.events.values import BlockStatus, Level
from emberline.records.frozen import Frozen
from emberline.storage.disk_store import DiskStore
from emberline.storage.frames import Sealed, Sealer
from emberline.storage.master import Master
from emberline.storage.memory import MemoryPool
from emberline.storage.memory_store import EXECUTION, MemoryBlock, MemoryStore

log = logging.getLogger("emberline.storage")

Cause = Literal["stored", "replica", "evicted", "promoted", "removed", "damaged", "did-not-fit", "reported"]
NOWHERE = Level(use_disk=False, use_memory=False)


class _Note(Struct, frozen=True):
    level: Level
    cause: Cause
    evicted_by: str | None
    task_id: int | None


class LocalBlocks:
    def __init__(self, pool: MemoryPool, disk: DiskStore, master: Master, compress: bool) -> None:
        self.memory = MemoryStore(pool, self._serialized, self._evict)
        self.disk = disk
        self._pool = pool
        self._master = master
        self._compress = compress
        self._notes: dict[str, _Note] = {}
        self._reporting = threading.RLock()
        self._task_reservations: list[MemoryBlock] = []
        pool.reclaim = self._reclaim

    def level_of(self, block: str) -> Level | None:
        held = self.memory.blocks.get(block) or self.disk.blocks.get(block)
        return held.level if held else None

    def names(self) -> list[str]:
        return list(self.memory.blocks.copy() | self.disk.blocks.copy())

    def put(
        self, block: str, level: Level, batches: Iterator[Frozen], cause: Cause, task_id: int | None = None
    ) -> MemoryBlock | None:
        """Stores a block where its level allows and there is room.

        If it is in memory, or fitted nowhere, the result holds the batches that were taken and `batches` still has the
        others; a task's reservation for them lasts until `release` or the task's end. If it went to disk, None.
        """
        unrolled = MemoryBlock(block, level)
        if task_id is not None:
            self._task_reservations.append(unrolled)
        try:
            if (level.use_memory or level.use_off_heap) and self.memory.unroll(unrolled, batches):
                with self._reporting:
                    self.note(block, level, cause, task_id=task_id)
                    self.memory.commit(unrolled)
            elif level.use_disk and cause != "promoted":
                self.put_on_disk(block, level, self.seal(drain(unrolled, batches)), cause, task_id)
                self.memory.release(unrolled)
                return None
            else:
                if cause == "stored":
                    self.note(block, level, "did-not-fit", task_id=task_id)
                if task_id is None:
                    self.memory.release(unrolled)
        except BaseException:
            self.memory.release(unrolled)
            raise
        finally:
            self.report()
        return unrolled

    def put_on_disk(
        self, block: str, level: Level, frames: Iterable[Sealed], cause: Cause, task_id: int | None = None
    ) -> int:
        # Writing is too slow to hold back other reports, so here the note comes after, and `end_task` repeats it.
        try:
            return self.disk.put(block, level, frames)
        finally:
            if block in self.disk.blocks:
                self.note(block, level, cause, task_id=task_id)
                self.report()

    def remove(self, block: str, cause: Cause = "removed") -> None:
        with self._reporting:
            self.note(block, self.level_of(block) or NOWHERE, cause)
            self.memory.remove(block)
            self.disk.remove(block)
            self.report()

    def discard_damaged(self, block: str, error: DamagedDataError) -> None:
        if held := self.disk.blocks.get(block):
            log.warning("Dropped block %s from disk, because %s", block, error)
            with self._reporting:
                self.note(block, held.level, "damaged")
                self.disk.remove(block)
                self.report()

    def seal(self, batches: Iterable[Frozen]) -> Iterator[Sealed]:
        sealer = Sealer(self._compress)
        return (sealer.seal(batch.encoded(), batch.count) for batch in batches)

    def note(
        self, block: str, level: Level, cause: Cause, evicted_by: str | None = None, task_id: int | None = None
    ) -> None:
        if not block.startswith("taskresult_"):  # only the driver wants a result, and it knows where that is
            self._notes[block] = _Note(level, cause, evicted_by, task_id)

    def report(self) -> None:
        if not self._notes:
            return
        with self._reporting:
            with self._pool.lock:
                notes = self._notes.copy()
                statuses = [self._status(block, note) for block, note in notes.items()]
            if statuses:
                self._master.report(statuses)
            with self._pool.lock:
                for block, note in notes.items():
                    if self._notes.get(block) is note:
                        del self._notes[block]

    def end_task(self, interrupted: bool) -> None:
        self.memory.pins.clear()
        while self._task_reservations:
            block = self._task_reservations.pop()
            self.memory.release(block)
            if interrupted and block.name in self.disk.blocks and block.name not in self._notes:
                self.note(block.name, block.level, "reported")
        if self._pool.execution_bytes:
            self._pool.release_execution(self._pool.execution_bytes)
        if interrupted:
            self.memory.recount()
        self.report()

    def _status(self, block: str, note: _Note) -> BlockStatus:
        in_memory, on_disk = self.memory.blocks.get(block), self.disk.blocks.get(block)
        memory_bytes = max(1, in_memory.size) if in_memory else 0  # an empty partition is still there
        disk_bytes = on_disk.size if on_disk else 0
        log.debug("Block %s %s: %d bytes in memory, %d on disk", block, note.cause, memory_bytes, disk_bytes)
        return BlockStatus(block, note.level, memory_bytes, disk_bytes, note.cause, note.evicted_by, note.task_id)

    def _reclaim(self, wanted_bytes: int) -> None:
        self.memory.make_room(wanted_bytes, EXECUTION)
        self.report()

    def _serialized(self, block: MemoryBlock) -> None:
        if block.name not in self._notes:
            self.note(block.name, block.level, "reported")

    def _evict(self, block: MemoryBlock, incoming: str) -> None:
        self.note(block.name, block.level, "evicted", incoming)
        if block.level.use_disk and block.name not in self.disk.blocks:
            try:
                self.disk.put(block.name, block.level, self.seal(block.batches))
            except OSError as error:  # the task that needs the room is not to blame, and the block can be recomputed
                log.warning("Dropped block %s altogether. %s", block.name, error)


def drain(unrolled: MemoryBlock, rest: Iterator[Frozen]) -> Iterator[Frozen]:
    """The batches of a block that did not fit, letting go of each as it is passed on."""
    taken, unrolled.batches = unrolled.batches[::-1], []
    while taken:
        yield taken.pop()
    yield from rest
