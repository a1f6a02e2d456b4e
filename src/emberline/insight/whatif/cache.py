"""One executor's cache in a replay. As in the real one, the least recently used block of another RDD makes room."""

from __future__ import annotations

from collections import OrderedDict

from emberline.events.values import BlockStatus
from emberline.insight.whatif.blocks import BlockCost


class Cache:
    def __init__(self, capacity_bytes: float) -> None:
        self._free_bytes = capacity_bytes
        self.in_memory: OrderedDict[str, BlockCost] = OrderedDict()
        self.on_disk: dict[str, BlockCost] = {}
        self.last_stage_id: int | None = None  # of the tasks that its executor has run

    def store(self, block: BlockCost) -> list[BlockStatus]:
        """Returns a report of each block that has changed."""
        if block.name in self.in_memory or block.name in self.on_disk:
            return []
        victims = self._victims(block) if block.level.use_memory else None
        if victims is None:
            return [self._spill(block)]
        for victim in victims:
            self._free_bytes += self.in_memory.pop(victim.name).size
        self.in_memory[block.name] = block
        self._free_bytes -= block.size
        return [*map(self._spill, victims), BlockStatus(block.name, block.level, block.size, 0, "stored")]

    def make_room(self, size: int) -> list[BlockStatus]:
        """For something that is not kept."""
        evicted = []
        while self.in_memory and self._free_bytes < size:
            _, victim = self.in_memory.popitem(last=False)
            self._free_bytes += victim.size
            evicted.append(self._spill(victim))
        return evicted

    def drop_rdd(self, rdd_id: int) -> None:
        for block in [block for block in self.in_memory.values() if block.rdd_id == rdd_id]:
            self._free_bytes += self.in_memory.pop(block.name).size
        self.on_disk = {name: block for name, block in self.on_disk.items() if block.rdd_id != rdd_id}

    def _victims(self, block: BlockCost) -> list[BlockCost] | None:
        victims, room = [], self._free_bytes
        for other in self.in_memory.values():
            if room >= block.size:
                break
            if other.rdd_id != block.rdd_id:
                victims.append(other)
                room += other.size
        return victims if room >= block.size else None

    def _spill(self, block: BlockCost) -> BlockStatus:
        if block.level.use_disk:
            self.on_disk[block.name] = block
        return BlockStatus(block.name, block.level, 0, block.size if block.level.use_disk else 0, "evicted")
