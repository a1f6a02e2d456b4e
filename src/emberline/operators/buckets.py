"""Deals records into numbered buckets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from emberline.records.arrays import is_loaded
from emberline.records.chunks import Chunk, Grouped, Layout, Rows, picker, put_together, take_apart
from emberline.records.shapes import packed_fields


class Buckets:
    """Holds each bucket's records as one flat list of their fields, so that no tuple is kept.

    Chunks that have packed numbers wait as they are instead, for NumPy to deal them all at once.
    """

    def __init__(self, emit: Callable[[int, Chunk], None]) -> None:
        self.held = 0
        self._emit = emit
        self._lists: defaultdict[int, list[Any]] = defaultdict(list)
        self._waiting: list[tuple[Sequence[int], Chunk]] = []
        self._form: tuple[Layout, bool, bool] = (), False, False
        self._width = 1

    def add(self, numbers: Sequence[int], chunk: Chunk) -> None:
        """Each record goes to the bucket of its number."""
        waits = is_loaded() and any(packed_fields(chunk))
        fields = self._admit(chunk, waits)
        if waits:
            self._waiting.append((numbers, chunk))
            return
        targets = picker(numbers)(self._lists)
        # Both methods return None, so `any` runs through all the records, and runs no Python code.
        if len(fields) == 1:
            any(map(list.append, targets, fields[0]))
        else:
            any(map(list.extend, targets, zip(*fields, strict=False)))

    def add_runs(self, runs: Iterable[tuple[int, int, int]], order: Sequence[int], chunk: Chunk) -> None:
        """Each run is a bucket's number, and the start and end in `order` of the positions that go to it."""
        fields, pick = self._admit(chunk), picker(order)
        width = len(fields)
        flat: list[Any] = [None] * (width * len(order))
        for index, field in enumerate(fields):
            flat[index::width] = pick(field)
        for number, start, end in runs:
            self._lists[number] += flat[start * width : end * width]

    def flush(self) -> None:
        """Emits each bucket that has records as one chunk, of the form that was added."""
        for number, chunk in self._dealt():
            self._emit(number, Grouped(*chunk.columns) if self._form[1] and isinstance(chunk, Rows) else chunk)
        self._lists.clear()
        self._waiting.clear()
        self.held = 0

    def _dealt(self) -> Iterator[tuple[int, Chunk]]:
        if self._waiting:
            from emberline.operators.numeric import deal

            yield from deal(*zip(*self._waiting, strict=True))
        for number, flat in self._lists.items():
            yield number, put_together(self._form[0], (flat[index :: self._width] for index in range(self._width)))

    def _admit(self, chunk: Chunk, waits: bool = False) -> list[Chunk]:
        fields: list[Chunk] = []
        form = take_apart(chunk, fields), isinstance(chunk, Grouped), waits
        if form != self._form:
            self.flush()
            self._form, self._width = form, len(fields)
        self.held += len(chunk)
        return fields
