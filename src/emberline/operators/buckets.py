"""Deals records into numbered buckets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from emberline.records.chunks import Chunk, Grouped, Layout, Rows, picker, put_together, take_apart


class Buckets:
    """Holds each bucket's records as one flat list of their fields, so that no tuple is kept."""

    def __init__(self, emit: Callable[[int, Chunk], None]) -> None:
        self.held = 0
        self._emit = emit
        self._lists: defaultdict[int, list[Any]] = defaultdict(list)
        self._form: tuple[Layout, bool] = (), False
        self._width = 1

    def add(self, numbers: Sequence[int], chunk: Chunk) -> None:
        """Each record goes to the bucket of its number."""
        fields = self._admit(chunk)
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
        (layout, grouped), width = self._form, self._width
        for number, flat in self._lists.items():
            chunk = put_together(layout, iter([flat[index::width] for index in range(width)]))
            self._emit(number, Grouped(*chunk.columns) if grouped and isinstance(chunk, Rows) else chunk)
        self._lists.clear()
        self.held = 0

    def _admit(self, chunk: Chunk) -> list[Chunk]:
        fields: list[Chunk] = []
        form = take_apart(chunk, fields), isinstance(chunk, Grouped)
        if form != self._form:
            self.flush()
            self._form, self._width = form, len(fields)
        self.held += len(chunk)
        return fields
