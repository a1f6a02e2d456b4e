"""Filling a string out to a width."""

from __future__ import annotations

from emberline.compiler.primitives.machine import allocate, is_narrow, require, select, size_of, text_like
from emberline.compiler.primitives.strings import append_text
from emberline.compiler.primitives.text import byte_at, view
from emberline.compiler.table import machine, primitive, routine

LEFT, CENTRE, RIGHT, CENTRE_OF_STR = range(4)
"""Where the text goes. `str.center` differs from a format in the side that gets an odd space."""

_WIDEST = 1 << 24
_PLUS, _MINUS, _SPACE = b"+- "


@routine
def padded(text: str, width: int, filler: str, side: int, kept: int) -> str:
    """The first `kept` bytes stay in front."""
    require((len(filler) == 1) & (width < _WIDEST))
    if width <= (length := len(text)):
        return text
    missing = width - length
    before = (missing >> 1) + (missing & width & 1 if side == CENTRE_OF_STR else 0)
    before = select(side == LEFT, 0, select(side == RIGHT, missing, before))
    start = allocate(size_of(text) + missing * size_of(filler))
    end = _append_times(append_text(start, view(text, 0, kept)), filler, before)
    end = _append_times(append_text(end, view(text, kept, size_of(text))), filler, missing - before)
    return text_like(text, start, end - start, is_narrow(text) & is_narrow(filler))


@routine
def _append_times(end: int, filler: str, times: int) -> int:
    while times:
        end, times = append_text(end, filler), times - 1
    return end


@machine
def sign_size(text: str, or_space: bool) -> int:
    first = byte_at(text, 0)
    return int((size_of(text) > 0) & ((first == _PLUS) | (first == _MINUS) | or_space & (first == _SPACE)))


@primitive(str.ljust)
def justify_left(text: str, width: int, filler: str = " ", /) -> str:
    return padded(text, width, filler, LEFT, 0)


@primitive(str.rjust)
def justify_right(text: str, width: int, filler: str = " ", /) -> str:
    return padded(text, width, filler, RIGHT, 0)


@primitive(str.center)
def centre(text: str, width: int, filler: str = " ", /) -> str:
    return padded(text, width, filler, CENTRE_OF_STR, 0)


@primitive(str.zfill)
def fill_with_zeros(text: str, width: int, /) -> str:
    return padded(text, width, "0", RIGHT, sign_size(text, False))
