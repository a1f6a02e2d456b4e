"""`io.StringIO`, which is how many programs give a line to `csv.reader`."""

from __future__ import annotations

import io
from collections.abc import Iterator

from emberline.compiler.primitives.machine import require, size_of
from emberline.compiler.primitives.text import find_in, view
from emberline.compiler.table import machine, primitive


@primitive(io.StringIO)
def lines_of(text: str, /, newline: str | None = "\n") -> Iterator[str]:
    """Only as an iterator of lines."""
    require(newline == "\n" or ((newline is None or newline == "") and "\r" not in text))
    return _lines(text)


@machine
def _lines(text: str) -> Iterator[str]:
    at = 0
    while at < size_of(text):
        end = find_in(text, "\n", at) + 1 or size_of(text)
        yield view(text, at, end)
        at = end
