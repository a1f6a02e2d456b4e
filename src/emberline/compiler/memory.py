"""The memory that Python lends to kernels. All of it can be read for `VECTOR_BYTES` past its end."""

from __future__ import annotations

import ctypes
import mmap
import threading
from typing import Any

from emberline.compiler.operations import VECTOR_BYTES

ARENA_BYTES = 64 << 20

_local = threading.local()


class Buffer:
    """Zeroed bytes that stay where they are. A page costs nothing until it is written."""

    __slots__ = ("address", "bytes", "size")

    def __init__(self, size: int) -> None:
        self.size = size
        self.bytes = memoryview(mmap.mmap(-1, size + 2 * VECTOR_BYTES, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS))
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.bytes))

    def cast(self, code: Any) -> Any:
        """A view of it as numbers, by `array`'s code."""
        return self.bytes.cast(code)


def arena() -> Buffer:
    """Where this thread's kernels make the strings and lists of one record."""
    if not hasattr(_local, "arena"):
        _local.arena = Buffer(ARENA_BYTES)
    found: Buffer = _local.arena
    return found


def address_of_bytes(data: bytes, kept: list[object]) -> int:
    """Valid while `kept` is. Reading on to the end of a page is harmless, so few strings have to be copied."""
    address = _address(data)
    if (address + len(data)) % mmap.PAGESIZE >= mmap.PAGESIZE - VECTOR_BYTES:
        address = _address(data := data + bytes(VECTOR_BYTES))
    kept.append(data)
    return address


def _address(data: bytes) -> int:
    return ctypes.c_void_p.from_buffer(ctypes.c_char_p(data)).value or 0
