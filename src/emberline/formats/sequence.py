"""Hadoop's SequenceFiles, version 6: plain, or compressed by record or by block.

A file's header ends with 16 random bytes. They recur as a sync mark every 100 KB or so, and before each compressed
block. A split reads from the first mark that starts in it to the first that starts after it.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from emberline.errors import UnsupportedError
from emberline.formats.blocks import BLOCK_BYTES, Cursor, FormatError, gathered
from emberline.formats.compression import Codec, codec_named
from emberline.formats.input import InputFile
from emberline.formats.writables import TEXT, Writable, read_varint, varint, writable_named

SYNC_INTERVAL = 100 << 10
_MAGIC = b"SEQ\x06"
_SYNC_ESCAPE = b"\xff" * 4  # where a record's length would be

RawPair = tuple[bytes, bytes]


class Layout(NamedTuple):
    """What a file's header says."""

    key: Writable
    value: Writable
    codec: Codec | None = None
    by_block: bool = False


def read_pairs(file: InputFile) -> Iterator[list[tuple[Any, Any]]]:
    layout, batches = read_raw_pairs(file)
    key, value = layout.key.decode, layout.value.decode
    for batch in batches:
        try:
            yield [(key(raw_key), value(raw_value)) for raw_key, raw_value in batch]
        except UnsupportedError as error:
            raise _unreadable(error) from None


def read_raw_pairs(file: InputFile) -> tuple[Layout, Iterator[list[RawPair]]]:
    """The layout of the file, and batches of the split's keys and values as their classes encode them."""
    cursor = Cursor(file.blocks())
    layout, sync = _read_header(cursor)
    start, end = file.split.start, file.split.end
    if start:
        start = max(start, cursor.position)
        cursor = Cursor(file.blocks(start), start)
        if not cursor.skip_to(sync):
            return layout, iter(())
    return layout, (_read_blocks if layout.by_block else _read_records)(cursor, layout.codec, sync, end)


def encode_pairs(pairs: Iterable[tuple[Any, Any]], layout: Layout, block_bytes: int = 1_000_000) -> Iterator[bytes]:
    """A whole file."""
    sync = _SYNC_ESCAPE + os.urandom(16)
    codec = TEXT.write(layout.codec.java_class) if layout.codec else b""
    classes = TEXT.write(layout.key.java_class) + TEXT.write(layout.value.java_class)
    header = _MAGIC + classes + bytes([bool(codec), layout.by_block]) + codec + bytes(4) + sync[4:]
    yield header
    raw = ((layout.key.encode(key), layout.value.encode(value)) for key, value in pairs)
    if layout.codec and layout.by_block:
        yield from _write_blocks(raw, layout.codec, sync, block_bytes)
    else:
        yield from gathered(_write_records(raw, layout.codec, sync, len(header)))


def _read_header(cursor: Cursor) -> tuple[Layout, bytes]:
    magic = cursor.take(len(_MAGIC))
    if magic[:3] != _MAGIC[:3]:
        raise FormatError("is not a SequenceFile, as saveAsSequenceFile and saveAsPickleFile write")
    if magic != _MAGIC:
        raise FormatError(f"is a SequenceFile of version {magic[3]}, and only version {_MAGIC[3]} can be read")
    try:
        key, value = writable_named(TEXT.read(cursor)), writable_named(TEXT.read(cursor))
        compressed, by_block = cursor.take(2)
        codec = codec_named(TEXT.read(cursor)) if compressed else None
    except UnsupportedError as error:
        raise _unreadable(error) from None
    for _ in range(2 * cursor.integer()):  # metadata, which Spark does not show
        TEXT.read(cursor)
    return Layout(key, value, codec, bool(by_block)), _SYNC_ESCAPE + cursor.take(16)


def _unreadable(error: UnsupportedError) -> FormatError:
    return FormatError(f"cannot be read. {str(error).removesuffix('.')}")


def _read_records(cursor: Cursor, codec: Codec | None, sync: bytes, end: int) -> Iterator[list[RawPair]]:
    batch: list[RawPair] = []
    held = 0
    try:
        while not cursor.at_end():
            length = cursor.integer()
            if length == -1:
                if cursor.position - 4 >= end:
                    break
                _expect(cursor, sync[4:])
                continue
            key = cursor.take(cursor.integer())
            value = _expanded(codec, cursor.take(length - len(key)))
            batch.append((key, value))
            held += len(key) + len(value) + 32
            if held >= BLOCK_BYTES:
                yield batch
                batch, held = [], 0
    except FormatError:
        yield batch  # for those who ignore corrupt files
        raise
    yield batch


def _read_blocks(cursor: Cursor, codec: Codec | None, sync: bytes, end: int) -> Iterator[list[RawPair]]:
    def column(count: int) -> list[bytes]:
        lengths, data = (Cursor([_expanded(codec, cursor.take(read_varint(cursor)))]) for _ in range(2))
        return [data.take(read_varint(lengths)) for _ in range(count)]

    while cursor.position < end and not cursor.at_end():
        _expect(cursor, sync)
        count = read_varint(cursor)
        yield list(zip(column(count), column(count), strict=True))


def _expect(cursor: Cursor, sync: bytes) -> None:
    if cursor.take(len(sync)) != sync:
        raise FormatError(f"is damaged: a sync mark is wrong before byte {cursor.position}")


def _expanded(codec: Codec | None, data: bytes) -> bytes:
    return b"".join(codec.expand([data])) if codec else data


def _write_records(pairs: Iterable[RawPair], codec: Codec | None, sync: bytes, since_sync: int) -> Iterator[bytes]:
    for key, value in pairs:
        if since_sync >= SYNC_INTERVAL:
            yield sync
            since_sync = 0
        stored = b"".join(codec.compress([value])) if codec else value
        yield (len(key) + len(stored)).to_bytes(4) + len(key).to_bytes(4) + key + stored
        since_sync += 8 + len(key) + len(stored)


def _write_blocks(pairs: Iterable[RawPair], codec: Codec, sync: bytes, block_bytes: int) -> Iterator[bytes]:
    batch: list[RawPair] = []
    held = 0
    for pair in pairs:
        batch.append(pair)
        held += len(pair[0]) + len(pair[1]) or 1
        if held >= block_bytes:
            yield sync + _encode_block(batch, codec)
            batch, held = [], 0
    if batch:
        yield sync + _encode_block(batch, codec)


def _encode_block(batch: list[RawPair], codec: Codec) -> bytes:
    parts = [varint(len(batch))]
    for column in zip(*batch, strict=True):
        for plain in (b"".join([varint(len(item)) for item in column]), b"".join(column)):
            stored = b"".join(codec.compress([plain]))
            parts += [varint(len(stored)), stored]
    return b"".join(parts)
