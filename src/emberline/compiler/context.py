"""The words through which Python and a kernel talk. Every function of the IR is given their address."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

cancel = array("q", [0])
"""While this is not 0, a kernel that is in a loop hands its record back, and so lets Python see a signal."""


spare_work: list[Callable[[], object]] = []
"""Each compiles a kernel that will be wanted soon. They fill the time while another process compiles."""


@contextmanager
def meanwhile(work: Callable[[], object]) -> Iterator[None]:
    """It is the first spare work, until the block ends."""
    spare_work.append(work)
    try:
        yield
    finally:
        if work in spare_work:
            spare_work.remove(work)


IDLE, IN_TASK, IN_KERNEL = range(3)


class Activity:
    """What this process is doing. An executor puts a byte here that its agent can read if it dies."""

    byte: Any = bytearray(1)


class Context(IntEnum):
    """The first words. A kernel's arguments and inputs follow."""

    ARENA_TOP = 0
    """Where the next allocation goes. Each record starts again from `ARENA_START`."""
    ARENA_END = 1
    ARENA_START = 2
    CANCEL = 3
    POSITION = 4
    """The record to start at, and afterwards the first one that was not done."""
    ROWS = 5
    """How many records the output has."""
    DONE = 6
    """How many records the kernel has done in all."""
    WANTED = 7
    """After `UNLINKED`, the address of two words: the place for a routine's address, and the digest of its name."""
