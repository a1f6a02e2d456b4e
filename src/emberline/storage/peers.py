"""Blocks to and from other processes. A peer that fails or stays silent is passed over."""

from __future__ import annotations

import logging
import random
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

from emberline.errors import DamagedDataError
from emberline.storage.files import read_bucket
from emberline.storage.folder import HostFolder, block_file
from emberline.storage.frames import Sealed
from emberline.storage.requests import GetBlock, PutReplica, ReadFiles
from emberline.storage.streams import Incoming, send_files

if TYPE_CHECKING:
    from emberline.events.values import Level
    from emberline.rpc import Address
    from emberline.storage.client import Client
    from emberline.storage.master import Master, Node

log = logging.getLogger("emberline.storage")
T = TypeVar("T")


class Peers:
    def __init__(
        self, executor_id: str, host: str, rack: str | None, folder: HostFolder, master: Master, client: Client
    ) -> None:
        self.host = host
        self._executor_id = executor_id
        self._rack = rack
        self._folder = folder
        self._master = master
        self._client = client
        self._random = random.Random()  # the module's generator is the user's

    def holders(self, block: str) -> list[Node]:
        """Others that hold the block: on this host, then on this rack, then the rest, each in random order."""
        others = [node for node in self._master.locations(block) if node.executor_id != self._executor_id]
        self._random.shuffle(others)
        return sorted(others, key=lambda node: (node.host != self.host, node.rack != self._rack))

    def fetch(
        self,
        block: str,
        holder: Node,
        take: Callable[[Iterator[Sealed]], T],
        *,
        maybe_on_disk: bool,
        patient: bool = False,
    ) -> T | None:
        """What `take` makes of all the block's frames, or None if this holder cannot supply them.

        A file is tried first, since reading it needs nothing of the holder, who may be busy. Failing that, the holder
        is asked, and so learns if its copy is damaged or gone.
        """
        timeout_s = self._client.patient_timeout_s if patient else self._client.brief_timeout_s
        file = block_file(holder.executor_id, block)
        sources = [self._ask(holder.address, GetBlock(block), timeout_s)]
        if maybe_on_disk and holder.agent_address and holder.host == self.host:
            sources.insert(0, read_bucket(self._folder, file))
        elif maybe_on_disk and holder.agent_address:
            sources.insert(0, self._ask(holder.agent_address, ReadFiles([file]), timeout_s))
        for frames in sources:
            try:
                return take(frames)
            except DamagedDataError as error:
                log.debug("Block %s was not had from executor %s: %s", block, holder.executor_id, error)
        return None

    def replicate(
        self,
        block: str,
        level: Level,
        frames: Callable[[], Iterable[Sealed]],
        wanted: int,
        tolerated_failures: int,
    ) -> None:
        """Makes up to `wanted` more copies."""
        passed = {self._executor_id, *(node.executor_id for node in self._master.locations(block))}
        chooser = random.Random(block)
        hosts = {self.host}
        made = failures = 0
        while made < wanted and failures <= tolerated_failures:
            peers = [peer for peer in self._master.peers() if peer.executor_id not in passed]
            if not peers:
                break
            # Executors are many to a host, and a second copy on the same one would not survive it.
            peer = chooser.choice([p for p in peers if p.host not in hosts] or peers)
            passed.add(peer.executor_id)
            if self._upload(block, level, frames(), peer):
                made += 1
                hosts.add(peer.host)
            else:
                failures += 1
        if made < wanted:
            log.warning(
                "Block %s was copied to %d of the %d further executors that should hold it", block, made, wanted
            )

    def _upload(self, block: str, level: Level, frames: Iterable[Sealed], peer: Node) -> bool:
        try:
            with self._client.exchange(peer.address, PutReplica(block, level), self._client.brief_timeout_s) as link:
                send_files(link, [frames])
                held: bool = link.receive()
        except OSError as error:
            log.debug("Block %s could not be sent to executor %s: %s", block, peer.executor_id, error)
            return False
        log.debug("Block %s was %s by executor %s", block, "replicated" if held else "refused", peer.executor_id)
        return held

    def _ask(self, address: Address, request: object, timeout_s: float) -> Iterator[Sealed]:
        """Network errors become `DamagedDataError`, which keeps them apart from errors of the reader's own disk."""
        try:
            with self._client.exchange(address, request, timeout_s) as link:
                yield from Incoming(link).next_file()
        except OSError as error:
            raise DamagedDataError(f"its holder does not answer ({error})") from None
