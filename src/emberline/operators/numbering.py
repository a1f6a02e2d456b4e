"""Steps that pair records with numbers, or that have no use for their partition's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import Any

from emberline.lineage.flow import Flow
from emberline.records.chunks import Chunk, Chunked, Rows


def number(starts: Sequence[int], stride: int, flow: Flow) -> Chunked | Iterator[tuple[Any, int]]:
    """Partition i's records get `starts[i]`, `starts[i] + stride`, and so on."""
    start = starts[flow.partition]
    if not flow.is_made:  # reading by chunks would run users' functions early
        return zip(flow, count(start, stride))
    return Chunked(_numbered(flow.chunks(), start, stride), flow.small)


def _numbered(chunks: Iterator[Chunk], start: int, stride: int) -> Iterator[Rows]:
    for chunk in chunks:
        numbers = range(start, start + stride * len(chunk), stride)
        start = numbers.stop
        yield Rows(chunk, numbers)


def without_index(function: Callable[[Iterator[Any]], Iterable[Any]], _: int, records: Iterator[Any]) -> Iterable[Any]:
    return function(records)
