"""Files as bytes: whole, or in records of one length."""

from __future__ import annotations

from collections.abc import Iterator

from emberline.filesystems import uri
from emberline.formats.blocks import BLOCK_BYTES, Cursor, FormatError
from emberline.formats.compression import codec_of
from emberline.formats.input import InputFile


def read_whole_binary(file: InputFile) -> Iterator[list[tuple[str, bytes]]]:
    yield [(uri(file.split.path), file.read(0, file.split.size))]


def read_fixed_records(length: int, file: InputFile) -> Iterator[list[bytes]]:
    """The split must start at a multiple of `length`."""
    path, start, end, size = file.split
    if codec := codec_of(path):
        raise FormatError(f"is compressed with {codec.name}, and fixed-length records are read only from plain files")
    if size % length:
        raise FormatError(f"has {size} bytes, which is not a whole number of {length}-byte records")
    cursor = Cursor(file.blocks(start, end), start)
    step = length * max(1, BLOCK_BYTES // 8 // length)
    while not cursor.at_end():
        data = cursor.take(min(step, end - cursor.position))
        yield [data[at : at + length] for at in range(0, len(data), length)]
