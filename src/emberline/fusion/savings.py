"""The kinds of work that the kernels for columns can do for a sink, from which `choose` tells when they pay."""

from __future__ import annotations

from typing import NamedTuple


class Work(NamedTuple):
    saved_s: float
    """About how much quicker than Python they are, for each record."""
    libraries: str
    """The modules of `compiler.kernels` that it needs."""


PLACING = Work(3e-7, "moving placing")
PLACING_OBJECTS = Work(6e-8, "moving placing")
GATHERING = Work(4e-7, "moving matching")
PLACING_TO_GATHER = Work(PLACING.saved_s + GATHERING.saved_s, "matching moving placing")
PLACING_OBJECTS_TO_GATHER = Work(2e-7, PLACING_TO_GATHER.libraries)
SORTING = Work(6e-7, "moving ordering")
SPILLING = Work(1e-6, "moving placing")
WRITING_LINES = Work(2e-7, "moving")
NUMBERING = Work(1e-7, "moving")
ADDING = Work(2e-8, "totals")
MEASURING = Work(1.5e-7, "totals")
COUNTING = Work(8e-8, "moving matching")
RANKING = Work(1e-7, "comparable moving ordering")
