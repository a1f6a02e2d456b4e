"""Stack frames as text, the way that failures and thread dumps carry them: Python's own format."""

from __future__ import annotations

import re

FRAME = re.compile(r'^ *File "([^"\n]+)", line (\d+), in (\S+)\n?(?: {4,}(?!File ")(\S.*)\n?)?', re.MULTILINE)
"""The file, the line's number, the function and, where it is known, the line."""

_LIBRARY_FILE = re.compile(
    r"/(?:site|dist)-packages/|pyspark(?:\.zip)?/|^emberline/|/lib(?:64)?/python3|^<(?:frozen|emberline)"
)


def frame_text(file: str, number: int, function: str, line: str | None) -> str:
    return f'  File "{file}", line {number}, in {function}\n' + (f"    {line}\n" if line else "")


def is_library(file: str) -> bool:
    """Whether a frame's file is Python's, an installed package's or the engine's, and so not the user's."""
    return _LIBRARY_FILE.search(file) is not None
