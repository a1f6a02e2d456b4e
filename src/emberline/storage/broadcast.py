"""Broadcasts travel in pieces, and every host that has a piece serves it, so the driver's link is not the limit.

A value is two streams: its pickle, and the buffers (of arrays, mostly) that pickle lets travel out of band. Both are
cut as they are written, so the driver never has a whole copy in memory. Executors keep pieces on disk, where the agent
serves them. The buffers are put together in one file for each host, which its executors map copy-on-write: they share
the memory, and a task that writes to an array changes only its own executor's pages.
"""

from __future__ import annotations

import fcntl
import logging
import mmap
import os
import pickle
import random
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from xxhash import xxh3_64, xxh3_64_intdigest

from emberline.config.storage import BROADCAST_COMPRESS, BROADCAST_PIECE
from emberline.errors import DamagedDataError
from emberline.storage.chained import as_file
from emberline.storage.folder import shared_file
from emberline.storage.frames import Sealed, Sealer, compression_wanted, unseal
from emberline.storage.manager import DISK_ONLY
from emberline.storage.master import DRIVER

if TYPE_CHECKING:
    from emberline.storage.manager import BlockManager

log = logging.getLogger("emberline.storage")

_WORTH_A_FILE_BYTES = 8 << 20  # each takes a descriptor for as long as the broadcast lives
_OUT_OF_BAND_BYTES = 1024
_ALIGNMENT = 64  # of each buffer, which has a header of this size that gives its length


class Stream(Struct, frozen=True):
    first_piece: int
    checksums: tuple[int, ...]  # of its pieces, as stored
    size: int
    digest: int  # of the whole


class Manifest(Struct, frozen=True):
    """What it takes to fetch a broadcast, and to know each piece for the one that was published."""

    broadcast_id: int
    piece_bytes: int
    pickled: Stream
    buffers: Stream


class Publication:
    """A value on its way into pieces: the `file` and the `buffer_callback` of one pickler."""

    def __init__(self, blocks: BlockManager) -> None:
        self._blocks = blocks
        self.file = _Cutter(blocks)
        self._buffers = _Cutter(blocks)

    def buffer_callback(self, buffer: pickle.PickleBuffer) -> bool:
        data = buffer.raw()
        if len(data) < _OUT_OF_BAND_BYTES:
            return True
        for part in (len(data).to_bytes(_ALIGNMENT, "little"), data, bytes(-len(data) % _ALIGNMENT)):
            self._buffers.write(part)
        return False

    def publish(self, broadcast_id: int) -> Manifest:
        pickled = self.file.finish(0)
        buffers = self._buffers.finish(len(pickled.checksums))
        pieces = self.file.pieces + self._buffers.pieces
        self._blocks.published.update({_piece_name(broadcast_id, index): read for index, read in enumerate(pieces)})
        log.debug(
            "Broadcast %d published: %d bytes in %d pieces", broadcast_id, pickled.size + buffers.size, len(pieces)
        )
        return Manifest(broadcast_id, self._blocks.settings[BROADCAST_PIECE], pickled, buffers)


def load(blocks: BlockManager, manifest: Manifest, *, shared: bool) -> Any:
    """The value. If `shared`, its large arrays lie in memory that the host's other executors use too."""
    pickled, buffers = (_Pieces(blocks, manifest, stream) for stream in (manifest.pickled, manifest.buffers))
    memory = buffers.mapped() if shared and manifest.buffers.size >= _WORTH_A_FILE_BYTES else None
    return pickle.load(as_file(pickled.in_order()), buffers=_split(memory or buffers.copied()))


class _Cutter:
    """Cuts what is written to it into pieces. Those of a large stream wait on disk."""

    def __init__(self, blocks: BlockManager) -> None:
        self.pieces: list[Callable[[], Sealed]] = []
        self._folder = blocks.folder.path
        self._piece_bytes = blocks.settings[BROADCAST_PIECE]
        self._sealer = Sealer(compression_wanted(blocks.settings, BROADCAST_COMPRESS))
        self._pending = bytearray()
        self._checksums: list[int] = []
        self._digest = xxh3_64()
        self._size = 0
        self._spool: _Spool | None = None

    def write(self, data: bytes | memoryview, /) -> None:
        rest = pickle.PickleBuffer(data).raw()
        while rest:
            room = self._piece_bytes - len(self._pending)
            self._pending += rest[:room]
            rest = rest[room:]
            if len(self._pending) == self._piece_bytes:
                self._cut()

    def finish(self, first_piece: int) -> Stream:
        if self._pending:
            self._cut()
        return Stream(first_piece, tuple(self._checksums), self._size, self._digest.intdigest())

    def _cut(self) -> None:
        data = bytes(self._pending)
        self._pending.clear()
        self._digest.update(data)
        self._size += len(data)
        piece = self._sealer.seal(data, 0)
        self._checksums.append(piece[2])
        self.pieces.append(self._spooled(piece) or (lambda: piece))

    def _spooled(self, piece: Sealed) -> Callable[[], Sealed] | None:
        if self._size <= _WORTH_A_FILE_BYTES:
            return None
        try:
            self._spool = self._spool or _Spool(self._folder)
            return self._spool.keep(piece)
        except OSError as error:
            log.debug("A piece of a broadcast stays in the driver's memory. %s", error)
            return None


class _Spool:
    """A file with no name. It lasts as long as its pieces, which the driver can still read after its context stops."""

    def __init__(self, folder: str) -> None:
        import tempfile

        os.makedirs(folder, 0o700, exist_ok=True)
        self._descriptor, path = tempfile.mkstemp(dir=folder)
        weakref.finalize(self, os.close, self._descriptor).atexit = False
        os.unlink(path)
        self._end = 0

    def keep(self, piece: Sealed) -> Callable[[], Sealed]:
        offset, length, seal = self._end, len(piece[0]), piece[1:]
        _write_at(self._descriptor, piece[0], offset)
        self._end += length
        return lambda: (os.pread(self._descriptor, length, offset), *seal)


class _Pieces:
    """Fetches one stream. The order is random, so that executors that start together soon have some to offer."""

    def __init__(self, blocks: BlockManager, manifest: Manifest, stream: Stream) -> None:
        self._blocks = blocks
        self._manifest = manifest
        self._stream = stream
        count = len(stream.checksums)
        self._order = random.Random().sample(range(count), count) if count > 1 else range(count)
        self._failed: set[str] = set()  # they go to the back of the line, or a silent one would delay every piece

    def in_order(self) -> Iterator[bytes]:
        """Lets go of each piece as it is passed on."""
        fetched = {index: self._get(index) for index in self._order if not self._is_held(self._name(index))}
        for index in range(len(self._order)):
            yield fetched.pop(index, b"") or self._get(index)

    def copied(self) -> memoryview:
        memory = memoryview(bytearray(self._stream.size))
        for offset, data in self._at_offsets():
            memory[offset : offset + len(data)] = data
        return memory

    def mapped(self) -> memoryview | None:
        """The host's copy, which the first executor to want it writes. None if the disk is full or has damaged it."""
        folder, size = self._blocks.folder, self._stream.size
        file = shared_file(f"broadcast_{self._manifest.broadcast_id}")
        try:
            with open(folder.create(file, os.O_RDWR), "r+b", buffering=0) as host_copy:
                descriptor = host_copy.fileno()
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                if os.fstat(descriptor).st_size <= size:
                    for offset, data in self._at_offsets():
                        _write_at(descriptor, data, offset)
                    _write_at(descriptor, b"\0", size)  # one byte more says that it is complete
                fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing would not do it: the mapping keeps a duplicate
                memory = memoryview(mmap.mmap(descriptor, size, access=mmap.ACCESS_COPY))
            if xxh3_64_intdigest(memory) == self._stream.digest:
                return memory
            problem = "its file does not match its checksum"
        except OSError as error:
            problem = str(error)
        log.warning("Broadcast %d is not shared among this host's executors: %s", self._manifest.broadcast_id, problem)
        folder.remove(file)
        return None

    def _at_offsets(self) -> Iterator[tuple[int, bytes]]:
        return ((index * self._manifest.piece_bytes, self._get(index)) for index in self._order)

    def _name(self, index: int) -> str:
        return _piece_name(self._manifest.broadcast_id, self._stream.first_piece + index)

    def _get(self, index: int) -> bytes:
        name, checksum = self._name(index), self._stream.checksums[index]
        piece = self._held(name, checksum) or self._fetch(name, checksum)
        if piece is None:
            raise DamagedDataError(
                f"Nobody could supply {name}. Broadcast {self._manifest.broadcast_id} has been destroyed, "
                "or the driver cannot be reached."
            )
        return unseal(piece)

    def _is_held(self, name: str) -> bool:
        return name in self._blocks.published or self._blocks.local.level_of(name) is not None

    def _held(self, name: str, checksum: int) -> Sealed | None:
        try:
            return _the_piece(checksum, self._blocks.export(name)) if self._is_held(name) else None
        except DamagedDataError:
            return None

    def _fetch(self, name: str, checksum: int) -> Sealed | None:
        peers = self._blocks.peers
        holders = peers.holders(name)
        holders.sort(key=lambda holder: (holder.executor_id in self._failed, holder.executor_id == DRIVER))
        for holder in holders:
            from_driver = holder.executor_id == DRIVER
            take = partial(_the_piece, checksum)
            piece = peers.fetch(name, holder, take, maybe_on_disk=not from_driver, patient=from_driver)
            if piece is None:
                self._failed.add(holder.executor_id)
                continue
            log.debug("Block %s fetched from executor %s", name, holder.executor_id)
            if from_driver or holder.host != peers.host:  # one copy serves a host
                try:
                    self._blocks.local.put_on_disk(name, DISK_ONLY, [piece], "stored")
                except OSError as error:
                    log.warning("Block %s will not be offered to peers. %s", name, error)
            return piece
        return None


def _piece_name(broadcast_id: int, index: int) -> str:
    return f"broadcast_{broadcast_id}_piece{index}"


def _the_piece(checksum: int, frames: Iterator[Sealed]) -> Sealed:
    received = list(frames)
    if len(received) != 1 or xxh3_64_intdigest(received[0][0]) != checksum:
        raise DamagedDataError("it is not the piece that was published")
    return received[0]


def _split(buffers: memoryview) -> Iterator[memoryview]:
    while buffers:
        end = _ALIGNMENT + int.from_bytes(buffers[:_ALIGNMENT], "little")
        yield buffers[_ALIGNMENT:end]
        buffers = buffers[end + -end % _ALIGNMENT :]


def _write_at(descriptor: int, data: bytes, offset: int) -> None:
    written = 0
    while written < len(data):
        written += os.pwrite(descriptor, memoryview(data)[written:], offset + written)
