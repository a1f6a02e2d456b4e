"""One executor's memory budget, shared by cached blocks (storage) and a task's sorts and tables (execution).

Either side may use what the other leaves free. Execution may also push storage down to its protected share; storage
never takes from execution.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from emberline.config.storage import MEMORY_FRACTION, STORAGE_FRACTION

if TYPE_CHECKING:
    from emberline.config.setting import Settings


class MemoryPool:
    def __init__(self, total_bytes: int, settings: Settings) -> None:
        """`total_bytes` is the executor's whole memory, of which the pool is `spark.memory.fraction`."""
        self.capacity = int(total_bytes * settings[MEMORY_FRACTION])
        self.protected_bytes = int(self.capacity * settings[STORAGE_FRACTION])
        self.execution_bytes = 0
        self.storage_bytes = 0
        self.lock = threading.RLock()
        """Guards both counts, and the stores' contents, because taking memory can move blocks."""
        self.reclaim: Callable[[int], None] = lambda wanted_bytes: None
        """Asks storage to give back memory. The block manager sets it."""

    @property
    def free_bytes(self) -> int:
        return max(0, self.capacity - self.execution_bytes - self.storage_bytes)

    def acquire_execution(self, wanted_bytes: int) -> int:
        """How many of the bytes were granted. A task that gets less should spill."""
        reclaimable = min(wanted_bytes - self.free_bytes, self.storage_bytes - self.protected_bytes)
        if reclaimable > 0:
            self.reclaim(reclaimable)
        with self.lock:
            granted = min(wanted_bytes, self.free_bytes)
            self.execution_bytes += granted
        return granted

    def release_execution(self, released_bytes: int) -> None:
        with self.lock:
            self.execution_bytes = max(0, self.execution_bytes - released_bytes)
