"""Reads an iterator of bytes as one file, for decoders that want a file."""

import io
from collections.abc import Iterator
from typing import Any


def as_file(chunks: Iterator[bytes], buffer_bytes: int = io.DEFAULT_BUFFER_SIZE) -> "io.BufferedReader[Any]":
    """An empty chunk ends it."""
    return io.BufferedReader(_Chained(chunks), buffer_bytes)


class _Chained(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(rest))
        buffer[:count], self._rest = rest[:count], rest[count:]
        return count
