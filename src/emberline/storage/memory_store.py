"""Blocks in memory, and the choice of what has to make room.

`pool.storage_bytes` is the size of the blocks plus the open reservations. Changes take the pool's lock. Reads take no
lock, so a block can be served while another is being written to disk; a block's batches are replaced, never changed.

Room is made in two ways. Live objects take several times the space of their encoding, so blocks whose level allows it
are first serialized, which loses nothing but speed. Only then are blocks evicted, least recently used first.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

from emberline.events.values import Level
from emberline.records.frozen import Frozen, encoded
from emberline.storage.memory import MemoryPool

EXECUTION = "execution"


def owner_of(block: str) -> str:
    """`rdd_3` for `rdd_3_1`, and `broadcast_7` for `broadcast_7_piece0`."""
    return "_".join(block.split("_", 2)[:2])


class MemoryBlock:
    """A block's batches. While it is being unrolled it is a reservation, and nobody else can see it."""

    __slots__ = ("batches", "last_used", "level", "name", "serializable", "size")

    def __init__(self, name: str, level: Level) -> None:
        self.name = name
        self.level = level
        self.batches: list[Frozen] = []
        self.size = 0
        self.serializable = not level.deserialized
        self.last_used = 0

    @property
    def committed(self) -> bool:
        return self.last_used > 0

    def serialize(self) -> None:
        self.batches = [serialized(batch) for batch in self.batches]
        self.size = sum(batch.size for batch in self.batches)
        self.serializable = False


def serialized(batch: Frozen) -> Frozen:
    """The smaller of the batch's two forms."""
    return min(batch, encoded(batch.encoded(), batch.count), key=lambda form: form.size)


class MemoryStore:
    def __init__(
        self,
        pool: MemoryPool,
        on_serialized: Callable[[MemoryBlock], None],
        on_evict: Callable[[MemoryBlock, str], None],
    ) -> None:
        """`on_evict` gets the block that is about to go, and the name of what displaces it."""
        self.blocks: dict[str, MemoryBlock] = {}
        self.pins: dict[object, str] = {}
        """The block that each unfinished read is using. Evicting it would free nothing."""
        self._pool = pool
        self._on_serialized = on_serialized
        self._on_evict = on_evict
        self._reserved: dict[MemoryBlock, int] = {}
        self._clock = itertools.count(1)

    def get(self, name: str) -> MemoryBlock | None:
        block = self.blocks.get(name)
        if block is not None:
            block.last_used = next(self._clock)
        return block

    def unroll(self, block: MemoryBlock, batches: Iterator[Frozen]) -> bool:
        """Moves batches into `block` while there is room, overshooting by one batch at most, and says if all fitted.

        Either way the caller holds a reservation, and has to `commit` or `release` it.
        """
        serializing = False
        for batch in batches:
            block.batches.append(serialized(batch) if serializing else batch)
            block.size += block.batches[-1].size
            if block.serializable and not self._reserve(block, evict=False):
                block.serialize()
                serializing = True
            if not self._reserve(block, evict=True):
                return False
        return True

    def commit(self, block: MemoryBlock) -> None:
        with self._pool.lock:
            self.release(block)
            self.remove(block.name)
            block.last_used = next(self._clock)
            self.blocks[block.name] = block
            self._pool.storage_bytes += block.size

    def release(self, block: MemoryBlock) -> None:
        with self._pool.lock:
            self._pool.storage_bytes -= self._reserved.pop(block, 0)

    def remove(self, name: str) -> None:
        with self._pool.lock:
            if block := self.blocks.pop(name, None):
                self._pool.storage_bytes -= block.size

    def make_room(self, wanted_bytes: int, incoming: str, *, evict: bool = True) -> bool:
        """Frees that much, or else evicts nothing. `incoming` is a block's name, or `EXECUTION`."""
        with self._pool.lock:
            pinned = set(self.pins.copy().values())
            idle = sorted((b for b in self.blocks.values() if b.name not in pinned), key=lambda b: b.last_used)
            for block in idle:
                if wanted_bytes > 0 and block.serializable:
                    wanted_bytes -= self._serialize(block)
            if wanted_bytes <= 0 or not evict:
                return wanted_bytes <= 0
            # An RDD that evicted its own partitions would push each one out just before the next pass wanted it.
            victims = [block for block in idle if owner_of(block.name) != owner_of(incoming)]
            if sum(block.size for block in victims) < wanted_bytes:
                return False
            for block in victims:
                if wanted_bytes > 0:
                    self._on_evict(block, incoming)
                    self.remove(block.name)
                    wanted_bytes -= block.size
            return True

    def recount(self) -> None:
        """Derives the pool's count afresh, in case a kill landed between a change and its accounting."""
        with self._pool.lock:
            self._pool.storage_bytes = sum(self._reserved.values()) + sum(b.size for b in self.blocks.values())

    def _reserve(self, block: MemoryBlock, *, evict: bool) -> bool:
        """Makes the block's reservation equal to its size."""
        pool = self._pool
        with pool.lock:
            growth = block.size - self._reserved.get(block, 0)
            if growth > pool.free_bytes and not (
                block.size <= pool.capacity - pool.execution_bytes
                and self.make_room(growth - pool.free_bytes, block.name, evict=evict)
            ):
                return False
            self._reserved[block] = block.size
            pool.storage_bytes += growth
            return True

    def _serialize(self, block: MemoryBlock) -> int:
        """The bytes saved."""
        before = block.size
        block.serialize()
        self._pool.storage_bytes -= before - block.size
        if block.size < before:
            self._on_serialized(block)
        return before - block.size
