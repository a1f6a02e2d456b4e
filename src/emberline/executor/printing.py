"""Keeps the lines that tasks print whole, though a host's executors all write to the same two descriptors."""

from __future__ import annotations

import io
import os
import select
import sys
import threading
from typing import Any, TextIO

_LONGEST_HELD_BYTES = 1 << 20


def write_whole_lines() -> None:
    """Replaces standard output and error, however they were buffered."""
    for name in ("stdout", "stderr"):
        stream: TextIO | None = getattr(sys, name)
        if stream is not None:
            raw = _LineWriter(stream.fileno(), stream.name)
            text = io.TextIOWrapper(raw, stream.encoding, stream.errors, write_through=True)
            vars(text)["mode"] = "w"
            setattr(sys, name, text)
            setattr(sys, f"__{name}__", text)


class _LineWriter(io.FileIO):
    """Holds each thread's unfinished line until it ends, or until `flush`."""

    def __init__(self, descriptor: int, name: str) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self.name = name
        self._unfinished: dict[int, bytearray] = {}

    def write(self, data: Any) -> int:
        thread = threading.get_ident()
        held = self._unfinished.pop(thread, None) or bytearray()
        start = len(held)
        held.extend(memoryview(data))
        count = len(held) - start
        end = len(held) if len(held) > _LONGEST_HELD_BYTES else held.rfind(b"\n", start) + 1
        if end:
            self._send(held[:end])
            del held[:end]
        if held:
            self._unfinished[thread] = held
        return count

    def flush(self) -> None:
        for thread in list(self._unfinished):
            self._send(self._unfinished.pop(thread, bytearray()))

    def _send(self, lines: bytearray) -> None:
        """A pipe keeps only PIPE_BUF bytes together, so longer text is cut between lines."""
        start = 0
        while start < len(lines):
            end = lines.rfind(b"\n", start, start + select.PIPE_BUF) + 1 or lines.find(b"\n", start) + 1 or len(lines)
            start += os.write(self.fileno(), lines[start:end])
