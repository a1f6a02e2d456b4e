"""Turns a task's traceback, or its stack, into the user's own frames.

An inlined loop is compiled under the user's file name, with the user's line numbers, so warnings point to the right
place unaided. Which function, of which file, an instruction came from is written into its columns: they are
shifted right by `COLUMN_STRIDE` times that function's number in a table of `Origin`s. The table is the last constant of
the loop's code, and of any code nested in it.
"""

from __future__ import annotations

import os
from types import CodeType, FrameType, TracebackType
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

    filename: str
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
        _add_frame(places, tb.tb_frame.f_code, tb.tb_lasti, tb.tb_lineno)
        tb = tb.tb_next
    return [FrameSummary(*place, lookup_line=False) for place in places if not is_engine_file(place[0])]


def stack_places(frames: list[FrameType]) -> list[Place]:
    """Where a thread is, outermost first, inlined functions included. The engine's files lose their folder."""
    places: list[Place] = []
    for frame in frames:
        _add_frame(places, frame.f_code, *_last_located(frame))
    return [(file.replace(_PACKAGE, "emberline/"), line, name) for file, line, name in places if file != LOOP_FILE]


def _last_located(frame: FrameType) -> tuple[int, int]:
    """An instruction and its line. A thread often stops at a loop's jump, which may have no line of its own."""
    positions = list(frame.f_code.co_positions())[: max(0, frame.f_lasti) // 2 + 1]
    located = ((2 * index, line) for index, (line, *_) in reversed(list(enumerate(positions))) if line is not None)
    return next(located, (0, frame.f_code.co_firstlineno))


def _add_frame(places: list[Place], code: CodeType, instruction: int, line: int) -> None:
    if code.co_consts and isinstance(origins := code.co_consts[-1], Origins):
        _add_inlined(places, origins, code, instruction, line)
    else:
        places.append((code.co_filename, line, code.co_name))


def _add_inlined(places: list[Place], origins: Origins, code: CodeType, instruction: int, line: int) -> None:
    """Adds the functions that a frame of inlined code stands for.

    A generator expression, and before Python 3.12 any comprehension, has a frame of its own. Helpers may be inlined
    into that one too, and they have higher numbers than the function that owns it.
    """
    numbers = [(end_column or 0) // COLUMN_STRIDE for *_, end_column in code.co_positions()]
    owner = 0 if code.co_name == LOOP_FILE else min(filter(None, numbers))
    number, start = numbers[instruction // 2], len(places)
    while number > owner:
        origin = origins[number]
        places.insert(start, (origin.filename, line, origin.name))
        number, line = origin.caller, origin.call_line
    if code.co_name == "<lambda>":  # It only makes a generator expression, for the function whose frame came last.
        places[-1] = origins[owner].filename, line, places[-1][2]
    elif owner:
        places.insert(start, (origins[owner].filename, line, code.co_name))
