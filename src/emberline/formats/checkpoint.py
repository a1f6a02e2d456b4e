"""The files of a reliable checkpoint: opaque frames, checksummed and versioned.

Version 1, big-endian:

    header   "EMBRCKPT", u16 version, u8 1 if frames are zstd-compressed, u32 partition index
    frame    u64 length, the bytes, u64 checksum
    end      u64 of all ones, u64 checksum

Each checksum is the XXH3 of everything before it but the checksums. So a frame is handed out only once it and all
before it are known to be as written, and a file cut between frames is caught by its missing end. A part appears under
its name whole or not at all. Every later release must go on reading every version listed here.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import IO

import xxhash

from emberline.config.files import COMPRESS_CHECKPOINTS
from emberline.config.setting import Settings
from emberline.errors import DamagedDataError
from emberline.filesystems import filesystem_of, join
from emberline.formats.output import write_file, writing
from emberline.formats.splits import Partitions, Split

VERSION = 1
_MAGIC = b"EMBRCKPT"
_HEADER = struct.Struct(">8sHBI")
_END = b"\xff" * 8


def make_folder(folder: str, settings: Settings) -> str:
    """Creates a qualified folder with its parents, and returns it."""
    with writing(folder):
        filesystem_of(folder, settings).make_folder(folder)
    return folder


def remove_folder(folder: str, settings: Settings) -> None:
    filesystem_of(folder, settings).remove(folder)


def write_part(folder: str, index: int, frames: Iterable[bytes], attempt_id: int | str, settings: Settings) -> None:
    """Writes one partition into a folder from `make_folder`. Of rival attempts, the last to finish stays."""
    fs = filesystem_of(folder, settings)
    path = _part_path(folder, index)
    temporary = join(folder, f".part-{index:05d}-attempt-{attempt_id}")
    write_file(fs, temporary, _encode(index, frames, settings[COMPRESS_CHECKPOINTS]), path)
    with writing(path):
        fs.move(temporary, path)


def read_part(folder: str, index: int, settings: Settings) -> Iterator[bytes]:
    fs = filesystem_of(folder, settings)
    path = _part_path(folder, index)
    try:
        entry = fs.stat(path)
        if entry is None:
            raise ValueError("is missing. Checkpoints need a folder that lasts, and that every host can see")
        with closing(fs.stream(path)) as file:
            yield from _decode(file, entry.size, index)
    except ValueError as error:
        raise DamagedDataError(f"The checkpoint file {path} {error}.") from None
    except OSError as error:
        raise DamagedDataError(f"The checkpoint file {path} cannot be read: {error.strerror or error}.") from error


def parts_in(folder: str, count: int, settings: Settings) -> Partitions:
    """Each part as one split, if the file system can tell where they lie."""
    fs = filesystem_of(folder, settings)
    with writing(folder):
        sizes = {entry.path: entry.size for entry in fs.list(folder)} if fs.has_blocks else {}
    paths = [_part_path(folder, index) for index in range(count)] if sizes else []
    return [(Split(path, 0, sizes.get(path, 0), sizes.get(path, 0)),) for path in paths]


def _part_path(folder: str, index: int) -> str:
    return join(folder, f"part-{index:05d}")


def _encode(index: int, frames: Iterable[bytes], compress: bool) -> Iterator[bytes]:
    if compress:
        import zstandard

        frames = map(zstandard.ZstdCompressor(level=1).compress, frames)
    header = _HEADER.pack(_MAGIC, VERSION, compress, index)
    checksum = xxhash.xxh3_64(header)
    yield header
    for frame in frames:
        for chunk in (len(frame).to_bytes(8), frame):
            checksum.update(chunk)
            yield chunk
        yield checksum.digest()
    checksum.update(_END)
    yield _END + checksum.digest()


def _decode(file: IO[bytes], size: int, index: int) -> Iterator[bytes]:
    checksum = xxhash.xxh3_64()

    def take(count: int) -> bytes:
        # A damaged length must not become an allocation.
        if count > size - file.tell() or len(data := file.read(count)) < count:
            raise ValueError("is cut short or damaged")
        return data

    def checked(*chunks: bytes) -> None:
        for chunk in chunks:
            checksum.update(chunk)
        if take(8) != checksum.digest():
            raise ValueError("is damaged: it fails its checksum")

    header = take(_HEADER.size)
    compressed = _check_header(header, index)
    checksum.update(header)
    while (length := take(8)) != _END:
        frame = take(int.from_bytes(length))
        checked(length, frame)
        yield _decompress(frame) if compressed else frame
    checked(_END)
    if file.tell() != size:
        raise ValueError("is damaged: it goes on after its end")


def _check_header(header: bytes, index: int) -> bool:
    magic, version, compressed, written_index = _HEADER.unpack(header)
    if magic != _MAGIC:
        raise ValueError("is damaged, or was not written by Emberline")
    if version != VERSION:
        raise ValueError(
            f"has format version {version}, and this release reads version {VERSION}. Use the release that wrote it"
        )
    if written_index != index:
        raise ValueError(f"holds partition {written_index}, not {index}")
    return bool(compressed)


def _decompress(frame: bytes) -> bytes:
    import zstandard

    return zstandard.decompress(frame)
