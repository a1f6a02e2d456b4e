"""Decides how many records a loop handles between pauses.

Pieces start at one record and grow while they are quick and light. So a pause costs next to nothing per small record,
and large or slow records are never more than a few at a time.

Large records can also turn up in the middle of a long piece. Weighing each record would cost as much as making it, but
filling memory takes time. So a loop that stores records looks at the clock every few of them, and pauses when it has
been at it for longer than it takes to fill a few megabytes.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from time import perf_counter
from types import GeneratorType
from typing import Any

from emberline.fusion.sinks import Append, Combine, Sink
from emberline.records.chunks import Chunk, Chunked, Rows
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
        """How many records earlier pieces took from a source of unknown length."""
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
        """Sets the next piece's size, given the weight of the records that the last one produced."""
        growth = min(_GROWTH, _LONGEST_S / (perf_counter() - self._started + 1e-9))
        self.size = max(1, min(int(self.size * growth), MOST_RECORDS, MOST_BYTES // (record_bytes + 1)))

    def pieces(self, source: Iterable[Any]) -> Iterator[Iterable[Any]]:
        """Cuts the source to the size of the moment. Each piece must be used up before the next is asked for."""
        chunks = chunks_of(source)
        return self._runs(source) if chunks is None else self._slices(chunks)

    def _slices(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            start, length = 0, len(chunk)
            while start < length:
                end = start + self.size
                yield chunk if start == 0 and end >= length else chunk[start:end]
                start = end

    def _runs(self, source: Iterable[Any]) -> Iterator[Iterable[Any]]:
        # Unlike a generator or a chain, a hand-written iterator may mind being asked again after its end.
        records = source if isinstance(source, GeneratorType | chain) else chain(source)
        for first in records:
            size = self.size
            yield chain((first,), islice(records, size - 1))
            self.streamed += size


def chunks_of(source: Iterable[Any]) -> Iterable[Chunk] | None:
    """The source as sequences, unless it can only be read record by record."""
    if isinstance(source, Chunked):
        return source.chunks
    return (source,) if type(source) in (list, tuple, range, Rows) else None  # type: ignore[return-value]


class SinkScale:
    """Weighs what a sink has lately taken in."""

    __slots__ = ("_keys", "_sink")

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._keys = 0

    def record_bytes(self, records: int) -> int:
        sink = self._sink
        if isinstance(sink, Combine):
            # Only new keys count: merging into one large combiner is no reason to go slowly.
            table = sink.table
            added = len(table) - self._keys if len(table) >= self._keys else len(table)
            self._keys = len(table)
            return weigh(next(reversed(table.items()))) * min(added, records) // records if added else 0
        return weigh(sink.records[-1]) if isinstance(sink, Append) and sink.records else 0
