"""Decides how many records a loop handles between pauses.

Slices start at one record and grow while they are quick and light. So a pause costs next to nothing per small record,
and large or slow records are never more than a few at a time.

Large records can also turn up in the middle of a long slice. Weighing each record would cost as much as making it, but
filling memory takes time. So a loop that stores records looks at the clock every few of them, and pauses when it has
been at it for longer than it takes to fill a few megabytes.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from time import perf_counter
from types import GeneratorType
from typing import Any, cast

from emberline.fusion.plan import Batches
from emberline.fusion.sinks import Append, Combine, State
from emberline.records.batch import Batch, batch_of
from emberline.records.lines import TextLines
from emberline.records.sizes import MOST_BYTES, weigh

MOST_RECORDS = 4096
RECORDS_PER_TICK = 8
_LONGEST_FILL_S = 0.003
_LONGEST_S = 0.05
_GROWTH = 16


class Pace:
    __slots__ = ("_started", "due", "size", "streamed")

    def __init__(self) -> None:
        self.size = 1
        self.streamed = 0
        """How many records earlier slices took from a source of unknown length."""
        self.emptied()

    def emptied(self) -> None:
        """The consumer has dealt with all that the loop stored."""
        self.resume()
        self.due = self._started + _LONGEST_FILL_S

    def is_due(self) -> bool:
        return perf_counter() > self.due

    def resume(self) -> None:
        self._started = perf_counter()

    def adapt(self, record_bytes: int) -> None:
        """Sets the next slice's size, given the weight of the records that the last one produced."""
        growth = min(_GROWTH, _LONGEST_S / (perf_counter() - self._started + 1e-9))
        self.size = max(1, min(int(self.size * growth), MOST_RECORDS, MOST_BYTES // (record_bytes + 1)))

    def slices(self, source: Iterable[Any]) -> Iterator[Iterable[Any]]:
        """Cuts the source to the size of the moment. Each slice must be used up before the next is asked for."""
        batches = batches_of(source)
        return self._runs(source) if batches is None else self._cut(batches)

    def _cut(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            whole = batch.split() if isinstance(batch, TextLines) else batch
            start, length = 0, len(whole)
            while start < length:
                end = min(length, start + self.size)
                yield whole if end - start == length else whole.slice(start, end)
                start = end

    def _runs(self, source: Iterable[Any]) -> Iterator[Iterable[Any]]:
        # Unlike a generator or a chain, a hand-written iterator may mind being asked again after its end.
        records = source if isinstance(source, GeneratorType | chain) else chain(source)
        for first in records:
            size = self.size
            yield chain((first,), islice(records, size - 1))
            self.streamed += size


def batches_of(source: Iterable[Any]) -> Iterable[Batch] | None:
    """The source as batches, unless it can only be read record by record."""
    if isinstance(source, Batches):
        return source.batches
    if isinstance(source, Batch):
        return (source,)
    return (batch_of(cast("Sequence[Any]", source)),) if type(source) in (list, tuple, range) else None


class StateScale:
    """Weighs what a state has lately taken in."""

    __slots__ = ("_keys", "_state")

    def __init__(self, state: State) -> None:
        self._state = state
        self._keys = 0

    def record_bytes(self, records: int) -> int:
        state = self._state
        if isinstance(state, Combine):
            # Only new keys count: merging into one large combiner is no reason to go slowly.
            table = state.table
            added = len(table) - self._keys if len(table) >= self._keys else len(table)
            self._keys = len(table)
            return weigh(next(reversed(table.items()))) * min(added, records) // records if added else 0
        return weigh(state.records[-1]) if isinstance(state, Append) and state.records else 0
