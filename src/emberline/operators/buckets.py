"""Deals records into numbered buckets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from emberline.records.chunks import Chunk, Rows

_Layout = tuple[type[Rows], "tuple[_Layout, ...]"] | None


class Buckets:
    """Holds each bucket's records as one flat list of their innermost fields, so that no tuple is built or kept."""

    def __init__(self, count: int, emit: Callable[[int, Chunk], None]) -> None:
        self.held = 0
        self._count = count
        self._emit = emit
        self._lists: defaultdict[int, list[Any]] = defaultdict(list)
        self._layout: _Layout = None
        self._width = 1

    def add(self, numbers: Iterable[int], chunk: Chunk) -> None:
        """Each record goes to the bucket of its number, modulo the count."""
        fields: list[Chunk] = []
        layout = _flatten(chunk, fields)
        if layout != self._layout:
            self.flush()
            self._layout, self._width = layout, len(fields)
        lists, count = self._lists, self._count
        if len(fields) == 1:
            for number, only in zip(numbers, fields[0], strict=True):
                lists[number % count].append(only)
        elif len(fields) == 2:
            for number, first, second in zip(numbers, *fields, strict=True):
                bucket = lists[number % count]
                bucket.append(first)
                bucket.append(second)
        else:
            for number, row in zip(numbers, zip(*fields, strict=True), strict=True):
                lists[number % count].extend(row)
        self.held += len(chunk)

    def flush(self) -> None:
        """Emits each bucket that has records as one chunk, of the form that was added."""
        width = self._width
        for number, flat in self._lists.items():
            self._emit(number, _rebuild(self._layout, (flat[index::width] for index in range(width))))
        self._lists.clear()
        self.held = 0


def _flatten(chunk: Chunk, fields: list[Chunk]) -> _Layout:
    if isinstance(chunk, Rows):
        return type(chunk), tuple([_flatten(column, fields) for column in chunk.columns])
    fields.append(chunk)
    return None


def _rebuild(layout: _Layout, fields: Iterator[Chunk]) -> Chunk:
    if layout is None:
        return next(fields)
    kind, columns = layout
    return kind(*[_rebuild(column, fields) for column in columns])
