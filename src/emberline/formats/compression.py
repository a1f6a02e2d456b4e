"""Hadoop's compression codecs, as transformations of streams of blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from emberline.config.files import COMPRESS_OUTPUT, OUTPUT_CODEC
from emberline.config.setting import Settings
from emberline.errors import UnsupportedError
from emberline.filesystems import name_of
from emberline.formats.blocks import Cursor, FormatError, gathered, sliced

Transform = Callable[[Iterable[bytes]], Iterator[bytes]]

_PACKAGE = "org.apache.hadoop.io.compress."
_ZLIB, _GZIP = 15, 31  # zlib's `wbits` for each wrapper
_FRAMED_BYTES = 128 << 10  # Hadoop's snappy and LZ4 readers have 256 KiB buffers, and compression can expand


class Codec(NamedTuple):
    name: str
    java_class: str
    suffix: str
    compress: Transform
    expand: Transform

    def decompress(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        return sliced(gathered(self.expand(blocks)))


def codec_of(path: str) -> Codec | None:
    """The codec that a file's name asks for."""
    name = name_of(path)
    return _BY_SUFFIX.get(name[name.rfind(".") :].lower())


def is_splittable(path: str) -> bool:
    return codec_of(path) in (None, BZIP2)


def codec_named(name: str) -> Codec:
    """The codec of a Hadoop class name, or of a short name such as `gzip`."""
    for codec in CODECS:
        if name == codec.java_class or str(name).lower() == codec.name:
            return codec
    known = ", ".join(codec.java_class.removeprefix(_PACKAGE) for codec in CODECS)
    raise UnsupportedError(f"There is no compression codec {name!r}. Those in {_PACKAGE[:-1]} are: {known}.")


def output_codec(name: str | None, settings: Settings) -> Codec | None:
    """The codec that a save names, or else the one that the settings ask for."""
    if name:
        return codec_named(name)
    return codec_named(settings[OUTPUT_CODEC]) if settings[COMPRESS_OUTPUT] else None


def _stream_compress(start: Callable[[], Any], blocks: Iterable[bytes]) -> Iterator[bytes]:
    compressor = start()
    yield from map(compressor.compress, blocks)
    yield compressor.flush()


def _stream_expand(
    name: str, start: Callable[[], tuple[Any, type[Exception]]], blocks: Iterable[bytes]
) -> Iterator[bytes]:
    """Reads any number of streams, one after another, as `cat a.gz b.gz` makes."""
    stream = None
    # Feeding little at a time bounds what one call can give back.
    for data in sliced(blocks, 16 << 10 if name in ("gzip", "deflate") else 1 << 10):
        while data := data if stream else data.lstrip(b"\0"):  # tapes pad a stream with zeros
            if stream is None:
                stream, failure = start()
            try:
                yield stream.decompress(data)
            except failure as error:
                raise FormatError(f"is damaged, or is not {name} data ({error})") from None
            data, stream = (stream.unused_data, None) if stream.eof else (b"", stream)
    if stream:
        raise FormatError(f"is cut short: its {name} data has no end")


def _zlib_compressor(wbits: int) -> Any:
    import zlib

    return zlib.compressobj(wbits=wbits)


def _zlib_decompressor(wbits: int) -> tuple[Any, type[Exception]]:
    import zlib

    return zlib.decompressobj(wbits), zlib.error


def _bzip2_compressor() -> Any:
    import bz2

    return bz2.BZ2Compressor()


def _bzip2_decompressor() -> tuple[Any, type[Exception]]:
    import bz2

    return bz2.BZ2Decompressor(), OSError


def _zstd_compressor() -> Any:
    import zstandard

    return zstandard.ZstdCompressor(write_checksum=True).compressobj()


def _zstd_decompressor() -> tuple[Any, type[Exception]]:
    import zstandard

    return zstandard.ZstdDecompressor(max_window_size=1 << 31).decompressobj(), zstandard.ZstdError


def _framed_compress(name: str, blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Hadoop's own framing of snappy and LZ4: each block's plain length, then its parts with their lengths."""
    import cramjam

    for block in sliced(gathered(blocks), _FRAMED_BYTES):
        compressed = (
            cramjam.lz4.compress_block(block, store_size=False) if name == "lz4" else cramjam.snappy.compress_raw(block)
        )
        yield len(block).to_bytes(4) + len(compressed).to_bytes(4) + bytes(compressed)


def _framed_expand(name: str, blocks: Iterable[bytes]) -> Iterator[bytes]:
    import cramjam

    cursor = Cursor(blocks)
    try:
        while not cursor.at_end():
            missing = cursor.integer()
            while missing:
                compressed = cursor.take(cursor.integer())
                plain = (
                    _lz4_part(compressed, missing)
                    if name == "lz4"
                    else bytes(cramjam.snappy.decompress_raw(compressed))
                )
                if not 0 < len(plain) <= missing:
                    raise FormatError
                missing -= len(plain)
                yield plain
    except (FormatError, cramjam.DecompressionError):
        raise FormatError(
            f"is cut short, damaged, or not in Hadoop's {name} framing, which differs from the {name} tool's"
        ) from None


def _lz4_part(compressed: bytes, at_most: int) -> bytes:
    import cramjam

    room = bytearray(max(0, min(at_most, 255 * len(compressed))))  # LZ4 never does better than 255 to 1
    return bytes(room[: cramjam.lz4.decompress_block_into(compressed, room, output_len=len(room))])


def _streaming(
    name: str, java_name: str, suffix: str, compressor: Callable[[], Any], decompressor: Callable[[], Any]
) -> Codec:
    compress, expand = partial(_stream_compress, compressor), partial(_stream_expand, name, decompressor)
    return Codec(name, _PACKAGE + java_name, suffix, compress, expand)


def _framed(name: str, java_name: str) -> Codec:
    return Codec(name, _PACKAGE + java_name, "." + name, partial(_framed_compress, name), partial(_framed_expand, name))


BZIP2 = _streaming("bzip2", "BZip2Codec", ".bz2", _bzip2_compressor, _bzip2_decompressor)
_DEFLATE = _streaming(
    "deflate", "DefaultCodec", ".deflate", partial(_zlib_compressor, _ZLIB), partial(_zlib_decompressor, _ZLIB)
)
CODECS = (
    _streaming("gzip", "GzipCodec", ".gz", partial(_zlib_compressor, _GZIP), partial(_zlib_decompressor, _GZIP)),
    BZIP2,
    _streaming("zstd", "ZStandardCodec", ".zst", _zstd_compressor, _zstd_decompressor),
    _DEFLATE,
    _DEFLATE._replace(java_class=_PACKAGE + "DeflateCodec"),
    _framed("snappy", "SnappyCodec"),
    _framed("lz4", "Lz4Codec"),
)
_BY_SUFFIX = {codec.suffix: codec for codec in CODECS}
