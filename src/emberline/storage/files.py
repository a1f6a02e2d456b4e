"""The one file format, for map outputs (a bucket per reducer) and disk blocks (a single bucket).

    frames      in the order written, whatever their buckets
    listings    for each bucket that has frames: a checksum, a count, and an entry per frame
    slots       a hash table with linear probing: a bucket, and how far from the file's end its listing starts, or 0
    the number of slots

So a few small reads find a bucket among any number, and empty buckets take no room.

Damage never reads as fewer records. A reader asks only for a bucket that it knows to have a listing; the listing's
checksum covers the file's name and the bucket's number, and its entries hold each frame's checksum. So a wrong slot, a
cut or a swapped file leads to bytes that fail that checksum.
"""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from struct import Struct, pack

from xxhash import xxh3_64_intdigest

from emberline.errors import DamagedDataError
from emberline.storage.folder import FileId, HostFolder
from emberline.storage.frames import Sealed, Sealer

_SLOT = Struct("<II")
_SLOT_COUNT = Struct("<I")
_LISTING = Struct("<QI")  # checksum, frames
_ENTRY = Struct("<QQQQ?")  # offset, length, records, checksum, compressed
_BUFFER_BYTES = 256 * 1024
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class FileWriter:
    """Touches the disk only when its buffer fills, so a small file is one write. After an error, call `abort`."""

    def __init__(self, folder: HostFolder, file: FileId, name: str | None = None) -> None:
        """`name` is what the file will be called when it is read, if it is to be renamed."""
        self._folder = folder
        self._file = file
        self._name = name or file[1]
        self._descriptor: int | None = None
        self._buffer = bytearray()
        self._entries: dict[int, bytearray] = {}
        self.size = 0

    def append(self, bucket: int, frame: Sealed) -> None:
        data, records, checksum, compressed = frame
        entries = self._entries.setdefault(bucket, bytearray())
        entries += _ENTRY.pack(self.size, len(data), records, checksum, compressed)
        self.size += len(data)
        if len(self._buffer) + len(data) > _BUFFER_BYTES:
            self._write(self._buffer)
            self._buffer = bytearray()
        if len(data) > _BUFFER_BYTES:
            self._write(data)
        else:
            self._buffer += data

    def finish(self) -> None:
        """Writes the index. With no frames at all, bucket 0 is listed as empty."""
        listed = self._entries or {0: bytearray()}
        count = min(max(listed) + 1, 2 * len(listed) + 1)
        slots = [b""] * count
        distance = sum(map(len, listed.values())) + _LISTING.size * len(listed) + _SLOT.size * count + _SLOT_COUNT.size
        self.size += distance
        for bucket, entries in listed.items():
            slot = bucket % count
            while slots[slot]:
                slot = (slot + 1) % count
            slots[slot] = _SLOT.pack(bucket, distance)
            self._buffer += _LISTING.pack(_checksum(self._name, bucket, entries), len(entries) // _ENTRY.size)
            self._buffer += entries
            distance -= _LISTING.size + len(entries)
        self._write(self._buffer + b"".join([slot or bytes(_SLOT.size) for slot in slots]) + _SLOT_COUNT.pack(count))
        self._close()

    def abort(self) -> None:
        self._folder.remove(self._file)
        self._close()

    def _write(self, data: bytes | bytearray) -> None:
        try:
            if self._descriptor is None:
                self._descriptor = self._folder.create(self._file)
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]
        except OSError as error:
            cause = "The disk is full" if error.errno in _NO_ROOM else "Scratch space is unusable"
            raise OSError(
                error.errno,
                f"{cause}: {self._name} could not be written under {self._folder.path} ({error.strerror or error}). "
                "Free some space there, or point spark.local.dir at a larger, writable disk.",
            ) from None

    def _close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)


def read_bucket(folder: HostFolder, file: FileId, bucket: int = 0) -> Iterator[Sealed]:
    """A bucket's frames in written order, still to be unsealed. Whatever goes wrong is a `DamagedDataError`."""
    with _opened(folder, file) as descriptor:
        for offset, length, records, checksum, compressed in _ENTRY.iter_unpack(_listing(descriptor, file, bucket)):
            yield _read(descriptor, offset, length), records, checksum, compressed


def read_whole(folder: HostFolder, file: FileId) -> Iterator[Sealed]:
    """A file's bytes, for copying it. Its own checksums travel inside, so damage is still found by its readers."""
    sealer = Sealer(compress=False)
    with _opened(folder, file) as descriptor:
        while data := os.read(descriptor, _BUFFER_BYTES):
            yield sealer.seal(data, 0)


@contextmanager
def _opened(folder: HostFolder, file: FileId) -> Iterator[int]:
    try:
        descriptor = os.open(folder.path_of(file), os.O_RDONLY | os.O_NOFOLLOW)
        try:
            yield descriptor
        finally:
            os.close(descriptor)
    except FileNotFoundError:
        raise DamagedDataError("its file is missing") from None
    except OSError as error:
        raise DamagedDataError(f"its file cannot be read: {error}") from None


def _listing(descriptor: int, file: FileId, bucket: int) -> bytes:
    size = os.lseek(descriptor, 0, os.SEEK_END)
    distance = _distance(descriptor, size - _SLOT_COUNT.size, bucket)
    checksum, count = _LISTING.unpack(_read(descriptor, size - distance, _LISTING.size))
    if count * _ENTRY.size < distance:
        entries = _read(descriptor, size - distance + _LISTING.size, count * _ENTRY.size)
        if _checksum(file[1], bucket, entries) == checksum:
            return entries
    raise DamagedDataError("its file's index does not match its checksum")


def _distance(descriptor: int, slots_end: int, bucket: int) -> int:
    (count,) = _SLOT_COUNT.unpack(_read(descriptor, slots_end, _SLOT_COUNT.size))
    for probe in range(bucket, bucket + count):
        found, distance = _SLOT.unpack(_read(descriptor, slots_end - _SLOT.size * (count - probe % count), _SLOT.size))
        if found == bucket or not distance:
            return int(distance)
    return 0


def _checksum(name: str, bucket: int, entries: bytes | bytearray) -> int:
    return xxh3_64_intdigest(name.encode() + pack("<Q", bucket) + entries)


def _read(descriptor: int, offset: int, length: int) -> bytes:
    parts = []
    while length:
        part = os.pread(descriptor, length, offset) if offset >= 0 else b""
        if not part:
            raise DamagedDataError("its file is cut short or altered")
        parts.append(part)
        offset += len(part)
        length -= len(part)
    return b"".join(parts)
