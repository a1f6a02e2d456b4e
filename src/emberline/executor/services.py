"""What an executor has for its tasks to use: memory, blocks, shuffles, files and a link to the driver."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec import Struct

from emberline import rpc
from emberline.config.cluster import MAX_DIRECT_RESULT, START_TIMEOUT, TRACE
from emberline.config.scheduling import MAX_RESULT_SIZE
from emberline.config.setting import Settings
from emberline.events.values import Level, TaskMetrics
from emberline.executor.diagnostics import Tracer
from emberline.executor.environment import Environment, HostFiles
from emberline.executor.link import DriverLink
from emberline.records.batch import Batch
from emberline.shuffle.access import Shuffles
from emberline.storage.client import Client
from emberline.storage.folder import HostFolder
from emberline.storage.manager import BlockManager
from emberline.storage.memory import MemoryPool


class ExecutorSpec(Struct, frozen=True):
    id: str
    host: str
    rack: str | None
    folder: str  # the host's
    memory_bytes: int
    listen: rpc.Address
    agent: rpc.Address
    driver: rpc.Address
    credentials: rpc.Credentials
    settings: Settings


class Services:
    def __init__(self, spec: ExecutorSpec) -> None:
        self.id = spec.id
        self.folder = spec.folder
        self.settings = settings = spec.settings
        self.max_direct_bytes = settings[MAX_DIRECT_RESULT]
        self.max_result_bytes = settings[MAX_RESULT_SIZE] or sys.maxsize
        self.link = link = DriverLink(spec.driver, spec.credentials, settings[START_TIMEOUT])
        self.trace = Tracer(f"executor {spec.id}", lambda step: link.tell(step)) if settings[TRACE] else None
        self.memory = MemoryPool(spec.memory_bytes, settings)
        self.files = HostFiles(spec.folder, link.read_file)
        self.environment: Environment | None = None  # the one that was entered last
        self.broadcast_values: dict[str, Any] = {}  # by the name that owns their blocks
        self.broadcast_loading = threading.RLock()
        self.client = Client(spec.credentials, settings)
        folder = HostFolder(spec.folder)
        self.shuffles = Shuffles(spec.id, spec.host, folder, settings, link, self.client)
        parts = spec.id, spec.host, spec.rack, folder, self.memory, settings, link, self.client
        self.blocks = _TracedBlockManager(self.trace, *parts) if self.trace else BlockManager(*parts)


class _TracedBlockManager(BlockManager):
    def __init__(self, trace: Tracer, *parts: Any) -> None:
        super().__init__(*parts)
        self._trace = trace

    def get_or_compute(
        self, block: str, level: Level, compute: Callable[[], Iterable[Batch]], task_id: int, metrics: TaskMetrics
    ) -> Iterator[Batch]:
        def after_miss() -> Iterable[Batch]:
            self._trace("cache-check", f"{block} is nowhere, so it is computed", task_id=task_id, depth=2)
            return compute()

        batches = super().get_or_compute(block, level, after_miss, task_id, metrics)
        if (source := metrics.block_reads[-1].source) != "computed":
            self._trace("cache-check", f"{block} is found: {source}", task_id=task_id, depth=2)
        return batches
