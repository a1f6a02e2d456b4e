"""The little data that the driver holds or takes in: broadcasts, slices of collections, and large results."""

from __future__ import annotations

import itertools
import logging
import os
import sys
import threading
from collections.abc import Callable, Sequence
from functools import partial
from queue import SimpleQueue
from typing import TYPE_CHECKING

from emberline import rpc
from emberline.cluster.machine import listen_address
from emberline.config.cluster import RESULT_THREADS
from emberline.config.setting import Settings
from emberline.events.values import BlockStatus
from emberline.storage.master import DRIVER, Node

if TYPE_CHECKING:
    from emberline.storage.broadcast import Manifest, Publication
    from emberline.storage.client import Client
    from emberline.storage.manager import BlockManager

log = logging.getLogger("emberline.storage")


class _NoMaster:
    """The driver's blocks are in no directory: it is assumed to have every piece of a live broadcast."""

    def locations(self, block: str) -> Sequence[Node]:
        return ()

    def peers(self) -> Sequence[Node]:
        return ()

    def report(self, statuses: Sequence[BlockStatus]) -> None:
        pass


class DriverData:
    """The block manager, its server and the result pool each come into being when first needed."""

    def __init__(self, settings: Settings, credentials: rpc.Credentials, scratch: str, bind_host: str | None) -> None:
        self.slices: dict[int, list[list[bytes]]] = {}
        self.node: Node | None = None
        self._settings = settings
        self._credentials = credentials
        self._scratch = scratch
        self._bind_host = bind_host
        # With one host, the driver is on it, and reads large results straight from their files.
        self._host = DRIVER if bind_host else "localhost"
        self._lock = threading.RLock()
        self._broadcast_ids = itertools.count()
        self._blocks: BlockManager | None = None
        self._closing: list[Client | rpc.Listener] = []
        self._pool_size = settings[RESULT_THREADS]
        self._pool: list[threading.Thread] = []
        self._fetches: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    @property
    def blocks(self) -> BlockManager:
        with self._lock:
            if self._blocks is None:
                self._blocks = self._open_blocks()
            return self._blocks

    def broadcast(self, publication: Publication) -> Manifest:
        from emberline.storage.server import serve_blocks

        with self._lock:
            if self.node is None:
                address = listen_address(self._bind_host, self._scratch, "blocks")
                server = rpc.Listener(address, self._credentials, partial(serve_blocks, self.blocks)).start()
                self._closing.append(server)
                self.node = Node(DRIVER, self._host, server.address)
        return publication.publish(next(self._broadcast_ids))

    def destroy_broadcast(self, broadcast_id: int) -> None:
        if self._blocks is not None:
            self._blocks.remove_owner(f"broadcast_{broadcast_id}")

    def fetch_result(self, block: str, holder: Node, fetched: Callable[[list[bytes] | None], None]) -> None:
        """Returns at once. `fetched` is called on a thread of the pool, with None if the block is lost."""
        self._fetches.put(partial(self._fetch, block, holder, fetched))
        if len(self._pool) < self._pool_size:
            thread = threading.Thread(target=self._work, name=f"emberline-result-{len(self._pool)}", daemon=True)
            self._pool.append(thread)
            thread.start()

    def close(self) -> None:
        """Broadcasts stay readable on the driver."""
        self.slices.clear()
        for _ in self._pool:
            self._fetches.put(None)
        with self._lock:
            while self._closing:
                self._closing.pop().close()

    def _work(self) -> None:
        while fetch := self._fetches.get():
            fetch()

    def _fetch(self, block: str, holder: Node, fetched: Callable[[list[bytes] | None], None]) -> None:
        frames = None
        try:
            frames = self.blocks.fetch_bytes(block, holder)
        except Exception:
            log.exception("Block %s could not be fetched from executor %s", block, holder.executor_id)
        fetched(frames)

    def _open_blocks(self) -> BlockManager:
        from emberline.storage.client import Client
        from emberline.storage.folder import HostFolder
        from emberline.storage.manager import BlockManager
        from emberline.storage.memory import MemoryPool

        settings = self._settings
        client = Client(self._credentials, settings)
        self._closing.append(client)
        folder = HostFolder(os.path.join(self._scratch, self._host))
        memory = MemoryPool(sys.maxsize, settings)
        return BlockManager(DRIVER, self._host, None, folder, memory, settings, _NoMaster(), client)
