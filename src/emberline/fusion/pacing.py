"""Decides how many records a loop handles between pauses.

Pieces start at one record and grow while they are quick and light. So a pause costs next to nothing per small record,
and large or slow records are never more than a few at a time.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from sys import getsizeof
from time import perf_counter
from types import GeneratorType
from typing import Any

from emberline.fusion.sinks import Append, Combine, Sink
from emberline.records.chunks import Chunk, Chunked, Rows

MOST_RECORDS = 4096
MOST_BYTES = 4 << 20
_LONGEST_S = 0.05
_GROWTH = 16
_SAMPLED_PARTS = 8


class Pace:
    __slots__ = ("_started", "size", "streamed")

    def __init__(self) -> None:
        self.size = 1
        self.streamed = 0
        """How many records earlier pieces took from a source of unknown length."""
        self.resume()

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


def weigh(value: Any) -> int:
    """A quick, rough size in bytes."""
    try:
        return _weigh(value, 3)
    except Exception:  # From a record's own `__sizeof__` or `nbytes`, which the user's job never asked for.
        return 64


def _weigh(value: Any, depth: int) -> int:
    kind = type(value)
    if kind is int or kind is float:
        return 32
    size = getsizeof(value, 64)
    if kind is str or kind is bytes or not depth:
        return size
    if isinstance(value, dict):
        value = dict.values(value)
    elif not isinstance(value, tuple) and kind not in (list, set, frozenset):
        if hasattr(kind, "nbytes") and isinstance(viewed := value.nbytes, int):
            return max(size, viewed)
        if not kind.__dictoffset__ or isinstance(value, type):
            return size
        value = vars(value).values()
    sample = [_weigh(part, depth - 1) for part in islice(value, _SAMPLED_PARTS)]
    return size + (sum(sample) * len(value) // len(sample) if sample else 0)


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
