"""Streams of bytes in blocks, which is how every reader here gets its input."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

BLOCK_BYTES = 256 << 10
"""Large enough that the work per block vanishes, and small enough that a block's records stay in the CPU's cache."""


class FormatError(Exception):
    """Bytes are not what their format allows. The message goes on from the file's name: "is cut short"."""


def sliced(blocks: Iterable[bytes], size: int = BLOCK_BYTES) -> Iterator[bytes]:
    """The same bytes, in blocks that are neither empty nor longer than `size`."""
    for block in blocks:
        for start in range(0, len(block), size):
            yield block[start : start + size]


def gathered(chunks: Iterable[bytes], size: int = BLOCK_BYTES) -> Iterator[bytes]:
    """The same bytes, with small chunks joined until they reach `size`. What came before damage is not held back."""
    held: list[bytes] = []
    held_bytes = 0
    try:
        for chunk in chunks:
            held.append(chunk)
            held_bytes += len(chunk)
            if held_bytes >= size:
                yield b"".join(held)
                held, held_bytes = [], 0
    except FormatError:
        yield b"".join(held)
        raise
    if held_bytes:
        yield b"".join(held)


class Cursor:
    """Takes exact numbers of bytes from a stream of blocks."""

    def __init__(self, blocks: Iterable[bytes], position: int = 0) -> None:
        self._blocks = iter(blocks)
        self._buffer = b""
        self._at = 0
        self._buffer_position = position

    @property
    def position(self) -> int:
        return self._buffer_position + self._at

    def at_end(self) -> bool:
        return self._at == len(self._buffer) and not self._fill(1)

    def take(self, count: int) -> bytes:
        if count < 0:
            raise FormatError("is damaged: it gives a negative length")
        if self._at + count > len(self._buffer) and not self._fill(count):
            raise FormatError("is cut short or damaged")
        self._at += count
        return self._buffer[self._at - count : self._at]

    def integer(self, size: int = 4) -> int:
        return int.from_bytes(self.take(size), signed=True)

    def skip_to(self, marker: bytes) -> bool:
        """Moves to the start of the next `marker`, if there is one."""
        while (found := self._buffer.find(marker, self._at)) < 0:
            self._at = max(self._at, len(self._buffer) - len(marker) + 1)
            if not self._fill(len(marker)):
                return False
        self._at = found
        return True

    def _fill(self, count: int) -> bool:
        chunks = [self._buffer[self._at :]]
        missing = count - len(chunks[0])
        while missing > 0 and (block := next(self._blocks, None)) is not None:
            chunks.append(block)
            missing -= len(block)
        self._buffer_position += self._at
        self._buffer, self._at = b"".join(chunks), 0
        return missing <= 0
