"""Broadcasts travel in pieces, and every host that has a piece serves it, so the driver's link is not the limit.

The driver holds its pieces in memory. Executors hold theirs on disk, where the agent serves them whatever the executor
is doing, and where the host's other executors read them directly.
"""

from __future__ import annotations

import logging
import random
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from emberline.config.storage import BROADCAST_COMPRESS, BROADCAST_PIECE
from emberline.errors import DamagedDataError
from emberline.storage.frames import Sealed, Sealer, compression_wanted, unseal
from emberline.storage.manager import DISK_ONLY
from emberline.storage.master import DRIVER

if TYPE_CHECKING:
    from emberline.storage.manager import BlockManager

log = logging.getLogger("emberline.storage")


class Manifest(Struct, frozen=True):
    """What it takes to fetch a broadcast, and to know each piece for the one that was published."""

    broadcast_id: int
    checksums: tuple[int, ...]
    size: int


def piece_name(broadcast_id: int, index: int) -> str:
    return f"broadcast_{broadcast_id}_piece{index}"


def publish(blocks: BlockManager, broadcast_id: int, data: bytes) -> Manifest:
    step = blocks.settings[BROADCAST_PIECE]
    sealer = Sealer(compression_wanted(blocks.settings, BROADCAST_COMPRESS))
    pieces = [sealer.seal(data[start : start + step], 0) for start in range(0, len(data), step)]
    blocks.published.update({piece_name(broadcast_id, index): piece for index, piece in enumerate(pieces)})
    log.debug("Broadcast %d published: %d bytes in %d pieces", broadcast_id, len(data), len(pieces))
    return Manifest(broadcast_id, tuple(checksum for _, _, checksum, _ in pieces), len(data))


def assemble(blocks: BlockManager, manifest: Manifest) -> bytes:
    """Pieces are fetched in random order, so that executors that start together soon have some to offer each other."""
    count = len(manifest.checksums)
    parts = [b""] * count
    failed: set[str] = set()
    for index in random.Random().sample(range(count), count):
        name, checksum = piece_name(manifest.broadcast_id, index), manifest.checksums[index]
        piece = _held(blocks, name, checksum) or _fetch(blocks, name, checksum, failed)
        if piece is None:
            raise DamagedDataError(
                f"Nobody could supply {name}. Broadcast {manifest.broadcast_id} has been destroyed, "
                "or the driver cannot be reached."
            )
        parts[index] = unseal(piece)
    return b"".join(parts)


def _held(blocks: BlockManager, name: str, checksum: int) -> Sealed | None:
    if name not in blocks.published and blocks.local.level_of(name) is None:
        return None
    try:
        return _the_piece(checksum, blocks.export(name))
    except DamagedDataError:
        return None


def _fetch(blocks: BlockManager, name: str, checksum: int, failed: set[str]) -> Sealed | None:
    """`failed` sends a holder to the back of the line, so that a silent one is not waited for once per piece."""
    holders = blocks.peers.holders(name)
    holders.sort(key=lambda holder: (holder.executor_id in failed, holder.executor_id == DRIVER))
    for holder in holders:
        from_driver = holder.executor_id == DRIVER
        take = partial(_the_piece, checksum)
        piece = blocks.peers.fetch(name, holder, take, maybe_on_disk=not from_driver, patient=from_driver)
        if piece is None:
            failed.add(holder.executor_id)
            continue
        log.debug("Block %s fetched from executor %s", name, holder.executor_id)
        if from_driver or holder.host != blocks.peers.host:  # one copy serves a host
            try:
                blocks.local.put_on_disk(name, DISK_ONLY, [piece], "stored")
            except OSError as error:
                log.warning("Block %s will not be offered to peers. %s", name, error)
        return piece
    return None


def _the_piece(checksum: int, frames: Iterator[Sealed]) -> Sealed:
    received = list(frames)
    if len(received) != 1 or xxh3_64_intdigest(received[0][0]) != checksum:
        raise DamagedDataError("it is not the piece that was published")
    return received[0]
