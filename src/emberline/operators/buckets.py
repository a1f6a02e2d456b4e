"""Partitions records into numbered buckets."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise, repeat
from typing import Any

from emberline.records.batch import Batch, Groups, Numbers, Objects, Structs, items_of
from emberline.records.tuples import Layout, is_grouped, picker, put_together, take_apart
from emberline.shuffle.spill import BYTES_PER_ENTRY


class Buckets:
    """Holds each bucket's records as one flat list of their fields, so that no tuple is kept.

    Batches that are for the kernels wait as they are instead, to be partitioned all at once.
    """

    def __init__(self, count: int, emit: Callable[[int, Batch], None]) -> None:
        self.held = 0
        self._count = count
        self._emit = emit
        self._bytes = 0
        self._lists: defaultdict[int, list[Any]] = defaultdict(list)
        self._waiting: list[Batch] = []
        self._numbers = array("q")
        self._form: tuple[Layout, bool] = (), False
        self._width = 1

    @property
    def entries(self) -> int:
        """The least that it holds, in a `SizeTracker`'s unit."""
        return self._bytes // BYTES_PER_ENTRY if self._waiting else self.held

    def add(self, numbers: Sequence[int], batch: Batch, *, native: bool = False) -> None:
        """Each record goes to the bucket of its number."""
        if (native or self._waiting) and not is_grouped(batch):
            if self._lists:
                self.flush()
            self._waiting.append(batch)
            self._numbers.extend(numbers)
            self.held += len(batch)
            self._bytes += batch.nbytes + 16 * len(batch)
            return
        fields = self._admit(batch)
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
        del self._numbers[:]
        self.held = self._bytes = 0

    def _contents(self) -> Iterator[tuple[int, Batch]]:
        if self._waiting:
            from emberline.compiler.kernels.moving import concatenate, partition, take

            whole, (positions, offsets, _) = concatenate(self._waiting), partition(self._numbers, self._count)
            for number, (start, end) in enumerate(pairwise(offsets)):
                if start < end:
                    yield number, take(whole, positions[start:end])
        layout, grouped = self._form
        kinds = [Objects] * (self._width - 1) + [Groups if grouped else Objects]
        for number, flat in self._lists.items():
            yield number, put_together(layout, (kind(flat[i :: self._width]) for i, kind in enumerate(kinds)))

    def _admit(self, batch: Batch) -> list[Batch]:
        fields: list[Batch] = []
        form = take_apart(batch, fields), is_grouped(batch)
        if form != self._form or self._waiting:
            self.flush()
            self._form, self._width = form, len(fields)
        self.held += len(batch)
        return fields


def spill_parts(keys: Batch, salt: int, count: int, *, native: bool) -> Sequence[int]:
    """A number for each key, the same with kernels as without. It is salted, since these keys agree in other hashes."""
    if native:
        from emberline.compiler.kernels.placing import hashes, remainders

        if (found := hashes(Structs([Numbers(array("q", [salt]) * len(keys)), keys]), portable=False)) is not None:
            return remainders(found, count, 8)
    return [(hash(key) >> 8) % count for key in zip(repeat(salt), keys)]
