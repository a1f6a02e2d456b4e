"""Reads a bzip2 file from the middle, so that it can be split.

A bzip2 stream is a 4-byte header, blocks that can each be decompressed alone, and a trailer. Blocks and the trailer
start with a 48-bit marker, at any bit. A block belongs to the split in which its marker starts. To decompress one, it
is shifted to a byte boundary and wrapped as a stream of its own.
"""

from __future__ import annotations

import bz2
import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from emberline.formats.blocks import FormatError
from emberline.formats.input import InputFile

_BLOCK, _TRAILER = 0x314159265359, 0x177245385090
_MARKER_BITS, _CHECKSUM_BITS, _HEADER_BITS = 48, 32, 32
_DAMAGED = "is cut short or damaged, or is not bzip2 data"


class _Marker(NamedTuple):
    bit: int
    value: int | None  # None for the end of the file


def decompress_blocks(file: InputFile, start: int, end: int) -> Iterator[bytes]:
    """The plain bytes of each block that starts from byte `start` up to byte `end`."""
    if start == 0 < end and not re.match(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", next(file.blocks())):
        raise FormatError(_DAMAGED)
    # The first block goes with the header, however small the splits are.
    start, end = (at and max(at, _HEADER_BITS // 8 + 1) for at in (start, end))
    size = file.split.size
    spans = pairwise(chain(_markers(file, start), [_Marker(size * 8, None)]))
    for marker, following in spans:
        if marker.bit >= end * 8:
            return
        if marker.value == _TRAILER:
            _check_after_trailer(file, marker, following)
        else:
            yield _decompress(file, marker.bit, following)


def _markers(file: InputFile, start: int) -> Iterator[_Marker]:
    carried = b""
    for block in chain(file.blocks(start), [b"\0"]):
        window = carried + block
        yield from sorted(
            _Marker(start * 8 + bit, value) for value in (_BLOCK, _TRAILER) for bit in _find(window, value)
        )
        carried = window[-6:]
        start += len(window) - len(carried)


def _find(window: bytes, value: int) -> Iterator[int]:
    """The bits at which `value` starts, among all but the last six bytes."""
    for shift in range(8):
        # At any shift the marker lies within seven bytes, and fills the middle five.
        middle = (value << 8 - shift).to_bytes(7)[1:6]
        at = 0
        while (at := window.find(middle, at + 1, len(window) - 1)) > 0:
            if int.from_bytes(window[at - 1 : at + 6]) >> 8 - shift & (1 << _MARKER_BITS) - 1 == value:
                yield (at - 1) * 8 + shift


def _check_after_trailer(file: InputFile, trailer: _Marker, following: _Marker) -> None:
    """Only padding or another stream may follow. Anything else could be a block that has lost its marker."""
    stream_end = (trailer.bit + _MARKER_BITS + _CHECKSUM_BITS + 7) // 8
    if following.value is not None:
        intact = following.bit == stream_end * 8 + _HEADER_BITS
    else:
        intact = stream_end * 8 <= following.bit and not any(block.strip(b"\0") for block in file.blocks(stream_end))
    if not intact:
        raise FormatError(_DAMAGED)


def _decompress(file: InputFile, start_bit: int, following: _Marker) -> bytes:
    length = following.bit - start_bit
    if following.value is None or length < _MARKER_BITS + _CHECKSUM_BITS:
        raise FormatError(_DAMAGED)
    first_byte, end_byte = start_bit // 8, (following.bit + 7) // 8
    bits = int.from_bytes(file.read(first_byte, end_byte - first_byte)) >> -following.bit % 8 & (1 << length) - 1
    # The checksum of a stream of one block is that of the block, which follows its marker.
    checksum = bits >> length - _MARKER_BITS - _CHECKSUM_BITS & (1 << _CHECKSUM_BITS) - 1
    bits = (bits << _MARKER_BITS | _TRAILER) << _CHECKSUM_BITS | checksum
    length += _MARKER_BITS + _CHECKSUM_BITS
    try:
        return bz2.decompress(b"BZh9" + (bits << -length % 8).to_bytes((length + 7) // 8))
    except (OSError, ValueError):
        raise FormatError(_DAMAGED) from None
