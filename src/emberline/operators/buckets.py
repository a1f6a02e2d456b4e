"""Partitions records into numbered buckets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from emberline.fusion.engines import Columns
from emberline.records.batch import Batch, Groups, Objects, items_of
from emberline.records.tuples import Layout, is_grouped, picker, put_together, take_apart


class Buckets:
    """Holds each bucket's records as one flat list of their fields, so that no tuple is kept.

    Batches with typed columns wait as they are instead, for `columns` to partition them all at once.
    """

    def __init__(self, count: int, emit: Callable[[int, Batch], None], columns: Columns | None = None) -> None:
        self.held = 0
        self._count = count
        self._emit = emit
        self._columns = columns
        self._lists: defaultdict[int, list[Any]] = defaultdict(list)
        self._waiting: list[tuple[Sequence[int], Batch]] = []
        self._form: tuple[Layout, bool, bool] = (), False, False
        self._width = 1

    def add(self, numbers: Sequence[int], batch: Batch) -> None:
        """Each record goes to the bucket of its number."""
        waits = self._columns is not None and self._columns.moves(batch)
        fields = self._admit(batch, waits)
        if waits:
            self._waiting.append((numbers, batch))
            return
        targets = picker(numbers)(self._lists)
        # Both methods return None, so `any` runs through all the records, and runs no Python code.
        if len(fields) == 1:
            any(map(list.append, targets, fields[0]))
        else:
            any(map(list.extend, targets, zip(*fields, strict=False)))

    def add_runs(self, runs: Iterable[tuple[int, int, int]], order: Sequence[int], batch: Batch) -> None:
        """Each run is a bucket's number, and the start and end in `order` of the positions that go to it."""
        fields, pick = self._admit(batch), picker(order)
        width = len(fields)
        flat: list[Any] = [None] * (width * len(order))
        for index, field in enumerate(fields):
            flat[index::width] = pick(items_of(field))
        for number, start, end in runs:
            self._lists[number] += flat[start * width : end * width]

    def flush(self) -> None:
        """Emits each bucket that has records as one batch, of the form that was added."""
        for number, batch in self._contents():
            self._emit(number, batch)
        self._lists.clear()
        self._waiting.clear()
        self.held = 0

    def _contents(self) -> Iterator[tuple[int, Batch]]:
        if self._waiting and (columns := self._columns):
            numbers, batches = zip(*self._waiting, strict=True)
            positions, offsets = columns.partition(numbers, self._count)
            ordered = columns.take(columns.concatenate(batches), positions)
            for number, (start, end) in enumerate(pairwise(offsets)):
                if start < end:
                    yield number, ordered.slice(start, end)
        layout, grouped, _ = self._form
        kinds = [Objects] * (self._width - 1) + [Groups if grouped else Objects]
        for number, flat in self._lists.items():
            yield number, put_together(layout, (kind(flat[i :: self._width]) for i, kind in enumerate(kinds)))

    def _admit(self, batch: Batch, waits: bool = False) -> list[Batch]:
        fields: list[Batch] = []
        form = take_apart(batch, fields), is_grouped(batch), waits
        if form != self._form:
            self.flush()
            self._form, self._width = form, len(fields)
        self.held += len(batch)
        return fields
