"""Turns a task's traceback into the user's own frames.

An inlined loop is compiled under the user's file name, with the user's line numbers, so warnings point to the right
place unaided. Which function an instruction came from is written into its columns: they are shifted right by
`COLUMN_STRIDE` times that function's number in a table of `Origin`s, the last constant of the loop's code.
"""

from __future__ import annotations

import os
from itertools import islice
from types import TracebackType
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from traceback import FrameSummary

LOOP_FILE = "<emberline loop>"
COLUMN_STRIDE = 10_000
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep

Place = tuple[str, int, str]
"""A file, a line and a function's name."""


class Origin(NamedTuple):
    """An inlined function. Number 0 stands for the loop's own code."""

    name: str
    caller: int
    call_line: int


class Origins(tuple[Origin, ...]):
    __slots__ = ()


def is_engine_file(filename: str) -> bool:
    return filename == LOOP_FILE or filename.startswith(_PACKAGE)


def user_frames(tb: TracebackType | None) -> list[FrameSummary]:
    """The traceback without the engine's frames, and with a frame for each inlined function, outermost first."""
    from traceback import FrameSummary

    places: list[Place] = []
    while tb is not None:
        code = tb.tb_frame.f_code
        if code.co_consts and isinstance(origins := code.co_consts[-1], Origins):
            tb = _add_inlined(places, origins, tb)
        else:
            places.append((code.co_filename, tb.tb_lineno, code.co_name))
        tb = tb.tb_next
    return [FrameSummary(*place, lookup_line=False) for place in places if not is_engine_file(place[0])]


def _add_inlined(places: list[Place], origins: Origins, tb: TracebackType) -> TracebackType:
    """Adds the functions that a loop's frame stands for, and gives the last entry that it has dealt with.

    Before Python 3.12 a comprehension has a frame of its own, and helpers may be inlined into that one too.
    """
    owner = 0
    while True:
        code = tb.tb_frame.f_code
        *_, end_column = next(islice(code.co_positions(), tb.tb_lasti // 2, None))
        innermost = (end_column or 0) // COLUMN_STRIDE
        number, line, start = innermost, tb.tb_lineno, len(places)
        while number > owner:
            origin = origins[number]
            places.insert(start, (code.co_filename, line, origin.name))
            number, line = origin.caller, origin.call_line
        if owner:
            places.insert(start, (code.co_filename, line, code.co_name))
        if tb.tb_next is None or not any(inner is tb.tb_next.tb_frame.f_code for inner in code.co_consts):
            return tb
        tb, owner = tb.tb_next, innermost
