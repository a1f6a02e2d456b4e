"""The block manager: how a task comes by a persisted partition, and what peers and the driver may do to blocks.

A partition is looked for in memory, on disk, and on other executors, and only then computed. A source is chosen before
the task sees its first record and never switched after, so records are neither lost nor doubled.
"""

from __future__ import annotations

import itertools
import logging
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Literal

from emberline.config import storage as config
from emberline.errors import DamagedDataError
from emberline.events.values import BlockRead, Level, TaskMetrics
from emberline.records.frozen import Frozen, encoded, freeze, freeze_encoded
from emberline.storage.disk_store import DiskStore
from emberline.storage.folder import HostFolder, shared_file
from emberline.storage.frames import Sealed, Sealer, check, unseal
from emberline.storage.local import NOWHERE, LocalBlocks, drain
from emberline.storage.master import Master, Node
from emberline.storage.memory_store import MemoryBlock, owner_of
from emberline.storage.peers import Peers

if TYPE_CHECKING:
    from emberline.config.setting import Settings
    from emberline.records.batch import Batch
    from emberline.storage.client import Client
    from emberline.storage.memory import MemoryPool

log = logging.getLogger("emberline.storage")

DISK_ONLY = Level(use_disk=True, use_memory=False)


class BlockManager:
    def __init__(
        self,
        executor_id: str,
        host: str,
        rack: str | None,
        folder: HostFolder,
        pool: MemoryPool,
        settings: Settings,
        master: Master,
        client: Client,
    ) -> None:
        self.settings = settings
        self.folder = folder
        self.local = LocalBlocks(pool, DiskStore(folder, executor_id), master, settings[config.RDD_COMPRESS])
        self.peers = Peers(executor_id, host, rack, folder, master, client)
        self.published: dict[str, Callable[[], Sealed]] = {}
        """On the driver, the pieces of live broadcasts. They cannot be recomputed, so they are never evicted."""
        self._fetch_to_memory_bytes = min(settings[config.FETCH_TO_MEMORY], pool.capacity // 8)
        self._capacity_bytes = pool.capacity

    # For tasks

    def get_or_compute(
        self, block: str, level: Level, compute: Callable[[], Iterable[Batch]], task_id: int, metrics: TaskMetrics
    ) -> Iterator[Batch]:
        """The batches of a persisted partition. One that has to be computed is stored whole before any is returned."""
        started = time.perf_counter()

        def record(source: Literal["memory", "disk", "remote", "computed"], size: int, peer: str | None = None) -> None:
            log.debug("Block %s read by task %d: %s, %d bytes", block, task_id, source, size)
            metrics.block_reads.append(BlockRead(block, source, size, time.perf_counter() - started, peer))
            if source != "computed":
                metrics.input_bytes += size

        if in_memory := self.local.memory.get(block):
            record("memory", in_memory.size)
            return _counted(self._pinned(in_memory), metrics)
        if (on_disk := self.local.disk.blocks.get(block)) and (frames := self._checked_from_disk(block)):
            stored = self._from_disk(block, frames)
            promote = level.use_memory and on_disk.size <= self._capacity_bytes
            batches = self._promote(block, level, stored, task_id) if promote else _thawed(stored)
            record("disk", on_disk.size)
            return _counted(batches, metrics)
        for holder in self.peers.holders(block):
            if fetched := self.peers.fetch(block, holder, partial(self._take_in, block), maybe_on_disk=level.use_disk):
                record("remote", fetched[1], holder.executor_id)
                return _counted(_thawed(map(_as_batch, fetched[0])), metrics)
        batches, size = self._store(block, level, compute, task_id)
        record("computed", size)
        if level.replication > 1:
            self._copy(block, level.replication - 1)
        return batches

    def end_task(self, interrupted: bool) -> None:
        """Frees all that the task held. `interrupted` says that it may have been stopped at any point."""
        self.local.end_task(interrupted)

    def put_bytes(self, block: str, frames: Iterable[bytes], task_id: int | None = None) -> int:
        """Stores a block of opaque frames and returns their size. It goes to disk, for the agent to serve."""
        sealer = Sealer(compress=False)
        size = 0

        def sealed() -> Iterator[Sealed]:
            nonlocal size
            for frame in frames:
                size += len(frame)
                yield sealer.seal(frame, 0)

        self.local.put_on_disk(block, DISK_ONLY, sealed(), "stored", task_id)
        log.debug("Block %s stored by task %s: %d bytes", block, task_id, size)
        return size

    # For the driver

    def fetch_bytes(self, block: str, holder: Node) -> list[bytes] | None:
        """What `put_bytes` stored there, or None if it is lost."""
        return self.peers.fetch(block, holder, lambda got: list(map(unseal, got)), maybe_on_disk=True, patient=True)

    def remove(self, block: str) -> None:
        self.local.remove(block)

    def remove_owner(self, owner: str) -> None:
        """Removes every block of an RDD (`rdd_3`) or a broadcast (`broadcast_7`)."""
        for block in [*self.published, *self.local.names()]:
            if owner_of(block) == owner and self.published.pop(block, None) is None:
                self.local.remove(block)
        self.folder.remove(shared_file(owner))

    def replicate(self, block: str, copies: int) -> None:
        """Copies a block until `copies` executors hold it."""
        self._copy(block, copies - 1 - len(self.peers.holders(block)))

    # For peers

    def export(self, block: str) -> Iterator[Sealed]:
        """A block's frames. Being asked for one that is not here shows that the driver needs correcting."""
        if read_piece := self.published.get(block):
            yield read_piece()
        elif in_memory := self.local.memory.get(block):
            yield from self.local.seal(in_memory.batches)
        elif block in self.local.disk.blocks:
            try:
                yield from map(check, self.local.disk.stream(block))
            except DamagedDataError as error:
                self.local.discard_damaged(block, error)
                raise
        else:
            self.local.note(block, NOWHERE, "reported")
            self.local.report()
            raise DamagedDataError("it is no longer there")

    def accept_replica(self, block: str, level: Level, frames: Iterator[Sealed]) -> bool:
        if self.local.level_of(block) is None:
            try:
                self.local.put(block, level, map(_as_batch, frames), "replica")
            except DamagedDataError as error:
                log.warning("Refused a replica of block %s, because %s", block, error)
        return self.local.level_of(block) is not None

    def _store(
        self, block: str, level: Level, compute: Callable[[], Iterable[Batch]], task_id: int
    ) -> tuple[Iterator[Batch], int]:
        batches = map(freeze if level.use_memory or level.use_off_heap else freeze_encoded, compute())
        unrolled = self.local.put(block, level, batches, "stored", task_id)
        if unrolled is not None:
            return self._read_on(unrolled, batches), unrolled.size
        try:
            size, frames = self.local.disk.blocks[block].size, self.local.disk.stream(block)
        except (KeyError, DamagedDataError):  # unpersisted in the moment since it was written
            return iter(compute()), 0
        return _thawed(self._from_disk(block, frames)), size

    def _promote(self, block: str, level: Level, batches: Iterator[Frozen], task_id: int) -> Iterator[Batch]:
        unrolled = self.local.put(block, level, batches, "promoted", task_id)
        assert unrolled is not None, "a promotion never writes to disk"
        return self._read_on(unrolled, batches)

    def _read_on(self, unrolled: MemoryBlock, rest: Iterator[Frozen]) -> Iterator[Batch]:
        if unrolled.committed:
            return self._pinned(unrolled)
        return _thawed(drain(unrolled, self._after_release(unrolled, rest)))

    def _after_release(self, unrolled: MemoryBlock, rest: Iterator[Frozen]) -> Iterator[Frozen]:
        self.local.memory.release(unrolled)
        yield from rest

    def _pinned(self, block: MemoryBlock) -> Iterator[Batch]:
        pins, reader = self.local.memory.pins, object()
        pins[reader] = block.name

        def batches() -> Iterator[Batch]:
            yield from _thawed(block.batches)
            pins.pop(reader, None)

        return batches()

    def _checked_from_disk(self, block: str) -> Iterator[Sealed] | None:
        try:
            return self.local.disk.read(block)
        except DamagedDataError as error:
            self.local.discard_damaged(block, error)
            return None

    def _from_disk(self, block: str, frames: Iterator[Sealed]) -> Iterator[Frozen]:
        """Damage that happens during the read fails this attempt; the next one recomputes the block."""
        try:
            yield from map(_as_batch, frames)
        except DamagedDataError as error:
            self.local.discard_damaged(block, error)
            raise DamagedDataError(f"Block {block} was damaged while it was being read: {error}.") from None

    def _take_in(self, block: str, frames: Iterator[Sealed]) -> tuple[Iterator[Sealed], int]:
        """A remote block whole and checked, in memory if it is small and else on disk, and its size."""
        size = 0

        def measured() -> Iterator[Sealed]:
            nonlocal size
            for frame in frames:
                size += len(check(frame)[0])
                yield frame

        incoming = measured()
        held = []
        for frame in incoming:
            held.append(frame)
            if size > self._fetch_to_memory_bytes:
                spooled = self.local.disk.spool(block, itertools.chain(held, incoming))
                return spooled, size
        return iter(held), size

    def _copy(self, block: str, wanted: int) -> None:
        level = self.local.level_of(block)
        if level is not None and wanted > 0:
            tolerated = self.settings[config.REPLICATION_FAILURES]
            self.peers.replicate(block, level, partial(self.export, block), wanted, tolerated)


def _as_batch(frame: Sealed) -> Frozen:
    return encoded(unseal(frame), frame[1])


def _thawed(batches: Iterable[Frozen]) -> Iterator[Batch]:
    return (batch.thaw() for batch in batches)


def _counted(batches: Iterable[Batch], metrics: TaskMetrics) -> Iterator[Batch]:
    for batch in batches:
        metrics.input_records += len(batch)
        yield batch
