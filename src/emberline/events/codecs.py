"""The compressed streams of Spark's event logs: zstd, lz4-java, snappy-java and lzf.

Each is a run of small blocks, so both directions work a block at a time. No length found in a stream is believed
beyond MAX_BLOCK_BYTES, which bounds memory whatever the input.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

import cramjam
import xxhash
import zstandard

from emberline.errors import DamagedDataError

MAX_BLOCK_BYTES = 64 * 1024**2

_WRITE_BLOCK_BYTES = 32 * 1024

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_ZSTD_RLE_BLOCK = 1
_LZ4_MAGIC = b"LZ4Block"
_LZ4_HEADER = struct.Struct("<8sBIII")  # magic, token, compressed length, original length, checksum
_LZ4_STORED, _LZ4_COMPRESSED = 0x10, 0x20
_LZ4_LEVEL = 5  # the token's low nibble: blocks hold up to 2 ** (10 + level) bytes
_SNAPPY_MAGIC = b"\x82SNAPPY\x00"
_SNAPPY_HEADER = _SNAPPY_MAGIC + struct.pack(">II", 1, 1)
_LZF_MAGIC = b"ZV"


class _Source:
    """Exact reads from a file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def take(self, count: int) -> bytes:
        data = self._file.read(_checked(count))
        while len(data) < count:
            more = self._file.read(count - len(data))
            if not more:
                raise EOFError
            data += more
        return data

    def take_or_end(self, count: int) -> bytes:
        """The next bytes, or none where the stream ends between blocks."""
        first = self._file.read(1)
        return first and first + self.take(count - 1)


def _checked(length: int) -> int:
    if length > MAX_BLOCK_BYTES:
        raise ValueError(f"a block claims {length:,} bytes, and the limit is {MAX_BLOCK_BYTES:,}")
    return length


def _expect(found: bytes, magic: bytes) -> None:
    if found != magic:
        raise ValueError("a block does not start as this codec's blocks do")


def _read_zstd(source: _Source) -> Iterator[bytes]:
    """Walks the frames here, because the library's readers either hide a cut end or return unbounded output."""
    decompressor = zstandard.ZstdDecompressor()
    while magic := source.take_or_end(4):
        if magic[1:] == b"\x2a\x4d\x18" and magic[0] >> 4 == 5:  # a skippable frame
            source.take(int.from_bytes(source.take(4), "little"))
            continue
        _expect(magic, _ZSTD_MAGIC)
        header = magic + source.take(1)
        header += source.take(zstandard.frame_header_size(header) - len(header))
        frame = decompressor.decompressobj()
        frame.decompress(header)
        is_last = False
        while not is_last:
            block_header = source.take(3)
            bits = int.from_bytes(block_header, "little")
            is_last = bool(bits & 1)
            yield frame.decompress(block_header + source.take(1 if bits >> 1 & 3 == _ZSTD_RLE_BLOCK else bits >> 3))
        if zstandard.get_frame_parameters(header).has_checksum:
            frame.decompress(source.take(4))


def _lz4_checksum(data: bytes) -> int:
    return xxhash.xxh32_intdigest(data, seed=0x9747B28C) & 0x0FFFFFFF


def _read_lz4(source: _Source) -> Iterator[bytes]:
    while header := source.take_or_end(_LZ4_HEADER.size):
        magic, token, stored_length, length, checksum = _LZ4_HEADER.unpack(header)
        _expect(magic, _LZ4_MAGIC)
        data = source.take(stored_length)
        if token & 0xF0 == _LZ4_COMPRESSED:
            data = bytes(cramjam.lz4.decompress_block(data, output_len=_checked(length)))
        if length and _lz4_checksum(data) != checksum:
            raise ValueError("a block fails its checksum")
        yield data


def _write_lz4(data: bytes) -> bytes:
    compressed, method = bytes(cramjam.lz4.compress_block(data, store_size=False)), _LZ4_COMPRESSED
    if len(compressed) >= len(data):
        compressed, method = data, _LZ4_STORED
    header = _LZ4_HEADER.pack(_LZ4_MAGIC, method | _LZ4_LEVEL, len(compressed), len(data), _lz4_checksum(data))
    return header + compressed


def _read_snappy(source: _Source) -> Iterator[bytes]:
    started = False
    while word := source.take_or_end(4):
        if not started or word == _SNAPPY_MAGIC[:4]:  # joined streams repeat the header
            _expect((word + source.take(len(_SNAPPY_HEADER) - 4))[: len(_SNAPPY_MAGIC)], _SNAPPY_MAGIC)
            started = True
            continue
        compressed = source.take(int.from_bytes(word, "big"))
        _checked(cramjam.snappy.decompress_raw_len(compressed))
        yield bytes(cramjam.snappy.decompress_raw(compressed))


def _write_snappy(data: bytes) -> bytes:
    compressed = bytes(cramjam.snappy.compress_raw(data))
    return len(compressed).to_bytes(4, "big") + compressed


def _read_lzf(source: _Source) -> Iterator[bytes]:
    while header := source.take_or_end(5):
        _expect(header[:2], _LZF_MAGIC)
        length = int.from_bytes(source.take(2), "big") if header[2] else None
        data = source.take(int.from_bytes(header[3:], "big"))
        yield data if length is None else _decompress_lzf(data, length)


def _decompress_lzf(compressed: bytes, length: int) -> bytes:
    out, at = bytearray(), 0
    while at < len(compressed):
        control = compressed[at]
        if control < 32:  # a run of literal bytes
            out += compressed[at + 1 : at + control + 2]
            at += control + 2
            continue
        count = (control >> 5) + 2
        if count == 9:
            at += 1
            count += compressed[at]
        distance = ((control & 31) << 8) + compressed[at + 1] + 1
        at += 2
        start = len(out) - distance
        if start < 0:
            raise ValueError("a block refers to bytes before its start")
        out += (out[start : start + count] * (count // distance + 1))[:count]  # a copy may overlap its own output
    if len(out) != length:
        raise ValueError("a block has the wrong length")
    return bytes(out)


def _write_lzf(data: bytes) -> bytes:
    """A stored block: valid lzf, though no smaller. Matching bytes in Python would stall the driver."""
    return _LZF_MAGIC + b"\0" + len(data).to_bytes(2, "big") + data


class _Codec(NamedTuple):
    magic: bytes
    read: Callable[[_Source], Iterator[bytes]]
    write: Callable[[bytes], bytes]
    block_bytes: int = _WRITE_BLOCK_BYTES
    header: bytes = b""
    trailer: bytes = b""


_LZ4_END = _LZ4_HEADER.pack(_LZ4_MAGIC, _LZ4_STORED | _LZ4_LEVEL, 0, 0, 0)
_CODECS = {
    "zstd": _Codec(_ZSTD_MAGIC, _read_zstd, lambda data: zstandard.compress(data, 1), block_bytes=1024**2),
    "lz4": _Codec(_LZ4_MAGIC, _read_lz4, _write_lz4, trailer=_LZ4_END),
    "snappy": _Codec(_SNAPPY_MAGIC, _read_snappy, _write_snappy, header=_SNAPPY_HEADER),
    "lzf": _Codec(_LZF_MAGIC, _read_lzf, _write_lzf),
}
CODECS = tuple(_CODECS)
"""The codecs' names, which are also their files' extensions."""


def sniff(head: bytes) -> str | None:
    """The codec of a stream, from its first eight bytes."""
    return next((name for name, codec in _CODECS.items() if head.startswith(codec.magic)), None)


def decode(file: IO[bytes], codec: str) -> Iterator[bytes]:
    """A stream's blocks. An end inside a block raises EOFError, and bytes that are wrong DamagedDataError."""
    try:
        yield from filter(None, _CODECS[codec].read(_Source(file)))
    except (ValueError, IndexError, zstandard.ZstdError, cramjam.DecompressionError) as error:
        raise DamagedDataError(f"The {codec} stream is damaged: {error}.") from error


class Writer:
    """Encodes onto a file, which it owns. After each `write`, all that was written so far can be decoded."""

    def __init__(self, file: IO[bytes], codec: str | None) -> None:
        self._file = file
        self._codec = None if codec is None else _CODECS[codec]
        if self._codec:
            file.write(self._codec.header)

    def write(self, data: bytes) -> None:
        if codec := self._codec:
            size = codec.block_bytes
            data = b"".join(codec.write(data[at : at + size]) for at in range(0, len(data), size))
        self._file.write(data)

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        with self._file:
            if self._codec:
                self._file.write(self._codec.trailer)
