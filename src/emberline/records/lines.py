"""Lines of a text file that are still the file's bytes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from emberline.records.batch import Batch, Objects
from emberline.records.types import Type

_ENDING = re.compile(rb"\r\n?|\n")
_MOST_FOUND_SINGLY = 1024


class TextLines(Batch):
    """`data` is whole lines of valid UTF-8. Each ends in `delimiter` or, if that is None, in LF, CRLF or CR.

    The last line may lack its ending. `length` is None until it is known; a reader that has found it may set it.
    """

    __slots__ = ("_split", "data", "delimiter", "length")

    def __init__(self, data: bytes, delimiter: bytes | None = None, length: int | None = None) -> None:
        self.data = data
        self.delimiter = delimiter
        self.length = length
        self._split: Objects | None = None

    @property
    def type(self) -> Type:
        return str

    @property
    def nbytes(self) -> int:
        return len(self.data)

    def split(self) -> Objects:
        """The lines as objects, which are kept from then on."""
        if self._split is None:
            self._split = Objects(_split_lines(self.data.decode(), self.delimiter))
            self.length = len(self._split)
        return self._split

    def __bool__(self) -> bool:
        return bool(self.data)

    def __len__(self) -> int:
        if self.length is None:
            self.length = _count_lines(self.data, self.delimiter) if self.data else 0
        return self.length

    def __iter__(self) -> Iterator[Any]:
        return iter(self.split())

    def slice(self, start: int, stop: int) -> Batch:
        return self.split().slice(start, stop)

    def split_at(self, count: int) -> tuple[Batch, Batch]:
        if self.delimiter or self._split is not None or count > _MOST_FOUND_SINGLY:
            return super().split_at(count)
        end = max([ending.end() for ending in islice(_ENDING.finditer(self.data), count)], default=len(self.data))
        return TextLines(self.data[:end]), TextLines(self.data[end:])

    def line_at(self, offset: int) -> tuple[Batch, int]:
        """The line that starts at this byte, and where the next one starts. There must be no `delimiter`."""
        ending = _ENDING.search(self.data, offset)
        end, after = ending.span() if ending else (len(self.data), len(self.data))
        return Objects([self.data[offset:end].decode()]), after

    def __reduce__(self) -> tuple[Any, ...]:
        return TextLines, (self.data, self.delimiter, self.length)


def _split_lines(text: str, delimiter: bytes | None) -> list[str]:
    if delimiter:
        lines = text.split(delimiter.decode())
    else:
        # `str.splitlines` would also break at form feeds and Unicode's separators.
        lines = (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).split("\n")
    if not lines[-1]:
        lines.pop()
    return lines


def _count_lines(data: bytes, delimiter: bytes | None) -> int:
    if delimiter:
        return data.count(delimiter, 0, -1) + 1  # one that the last byte completes starts no further line
    endings = data.count(b"\n") + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)
    return endings + (data[-1] not in b"\r\n")
