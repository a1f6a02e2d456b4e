"""The driver's record of which executor holds which block (Spark's BlockManagerMaster).

It holds metadata only and changes only on the scheduler's loop. An executor that it does not know never becomes a
location or a peer, so a late report from a dead one does no harm.
"""

from __future__ import annotations

from emberline.events.values import BlockStatus, Place


def owner_of(block: str) -> str:
    """`rdd_3` for `rdd_3_1`, and `broadcast_7` for each piece of that broadcast."""
    return "_".join(block.split("_", 2)[:2])


class BlockDirectory:
    def __init__(self) -> None:
        self._places: dict[str, Place] = {}
        self._retiring: set[str] = set()
        self._by_owner: dict[str, dict[str, dict[str, BlockStatus]]] = {}  # owner, block, executor
        self._by_executor: dict[str, dict[str, BlockStatus]] = {}

    def locations(self, block: str) -> list[Place]:
        return [self._places[executor_id] for executor_id in self._copies(block)]

    def size(self, block: str) -> int:
        """Of the largest copy; 0 if there is none."""
        return max((max(copy.memory_bytes, copy.disk_bytes) for copy in self._copies(block).values()), default=0)

    def peers(self, executor_id: str) -> list[Place]:
        """The executors that may take a copy of a block from this one."""
        return [place for other, place in self._places.items() if other != executor_id and other not in self._retiring]

    def blocks_of(self, owner: str) -> list[str]:
        return list(self._by_owner.get(owner, ()))

    def count(self, owner: str) -> int:
        """How many different blocks of this RDD or broadcast are held."""
        return len(self._by_owner.get(owner, ()))

    def blocks_on(self, executor_id: str) -> list[str]:
        return list(self._by_executor.get(executor_id, ()))

    def add_executor(self, executor_id: str, host: str) -> None:
        self._places[executor_id] = Place(host, executor_id)
        self._by_executor[executor_id] = {}

    def retire_executor(self, executor_id: str) -> None:
        """Its blocks can still be read, but it takes no new ones."""
        self._retiring.add(executor_id)

    def remove_executor(self, executor_id: str) -> list[str]:
        """Returns the blocks that it held."""
        blocks = self.blocks_on(executor_id)
        for block in blocks:
            self._forget(executor_id, block)
        del self._places[executor_id], self._by_executor[executor_id]
        self._retiring.discard(executor_id)
        return blocks

    def update(self, executor_id: str, status: BlockStatus) -> None:
        held = self._by_executor.get(executor_id)
        if held is None:
            return
        if status.memory_bytes or status.disk_bytes:
            held[status.block] = status
            blocks = self._by_owner.setdefault(owner_of(status.block), {})
            blocks.setdefault(status.block, {})[executor_id] = status
        elif status.block in held:
            self._forget(executor_id, status.block)

    def remove_owner(self, owner: str) -> None:
        for block, copies in self._by_owner.pop(owner, {}).items():
            for executor_id in copies:
                del self._by_executor[executor_id][block]

    def validate(self) -> None:
        by_owner = {
            (block, executor_id)
            for blocks in self._by_owner.values()
            for block, copies in blocks.items()
            for executor_id in copies
        }
        by_executor = {(block, executor_id) for executor_id, held in self._by_executor.items() for block in held}
        assert by_owner == by_executor, f"the directory's indexes differ on {sorted(by_owner ^ by_executor)}"

    def _copies(self, block: str) -> dict[str, BlockStatus]:
        return self._by_owner.get(owner_of(block), {}).get(block, {})

    def _forget(self, executor_id: str, block: str) -> None:
        owner = owner_of(block)
        blocks = self._by_owner[owner]
        del self._by_executor[executor_id][block], blocks[block][executor_id]
        if not blocks[block]:
            del blocks[block]
            if not blocks:
                del self._by_owner[owner]
