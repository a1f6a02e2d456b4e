"""What actions ask of each partition. Each gives a few records, for the driver to finish with."""

from __future__ import annotations

import heapq
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

from emberline.fusion.sinks import Append, Combine, Count, Fold
from emberline.fusion.steps import Function
from emberline.lineage.flow import Flow, just
from emberline.records import codec
from emberline.records.arrays import numpy_pays
from emberline.records.chunks import Chunk, Chunked
from emberline.records.shapes import packed_fields


def count(flow: Flow) -> Chunked:
    sink = Count()
    flow.drain(sink)
    return just(sink.total)


def total(flow: Flow) -> Chunked:
    return just(sum(chain.from_iterable(_with_subtotals(flow.eagerly()))))


def reduce(function: Function, flow: Flow) -> Chunked:
    sink = Fold(function, empty=True)
    flow.drain(sink)
    return just() if sink.empty else just(sink.value)


def fold(zero: Any, function: Function, flow: Flow) -> Chunked:
    sink = Fold(function, zero)
    flow.drain(sink)
    return just(sink.value)


def extreme(choose: Callable[..., Any], key: Function | None, flow: Flow) -> Chunked:
    """The partition's `min` or `max`, if it has records."""
    if key is not None:  # PySpark asks for both keys at each comparison, which a key with state can tell
        return reduce(partial(choose, key=key), flow)
    nothing = object()
    best = choose(_all(flow), default=nothing)
    return just() if best is nothing else just(best)


def best(num: int, key: Function | None, largest: bool, flow: Flow) -> Chunked:
    return just(*(heapq.nlargest if largest else heapq.nsmallest)(num, _all(flow) if key is None else flow, key=key))


def tally(flow: Flow) -> Chunked:
    return just(dict(Counter(_all(flow))))


def reduce_by_key(function: Function, flow: Flow) -> Chunked:
    sink = Combine(None, function, {})
    flow.drain(sink)
    return just(sink.table)


def head(num: int, flow: Flow) -> Iterable[Any]:
    return islice(flow, num)


def visit(function: Function, flow: Flow) -> Chunked:
    result = function(iter(flow))
    if isinstance(result, Iterator):  # a generator function does its work only as it is read
        deque(result, maxlen=0)
    return just()


def whole(flow: Flow) -> Chunked:
    sink = Append([])
    flow.drain(sink)
    return just(sink.records)


def write_checkpoint(folder: str, flow: Flow) -> Chunked:
    from emberline.formats.checkpoint import write_part

    frames = (codec.dumps(chunk) for chunk in flow.chunks())
    write_part(folder, flow.partition, frames, flow.task.info.id, flow.task.settings)
    return just()


def _all(flow: Flow) -> Iterator[Any]:
    return chain.from_iterable(flow.eagerly())


def _with_subtotals(chunks: Iterable[Any]) -> Iterator[Chunk]:
    """Packed integers are replaced by their sum, until something else is met, which might not add up exactly."""
    exact = True
    for chunk in chunks:
        exact = exact and packed_fields(chunk) == [True] and type(chunk[0]) is int
        if exact and numpy_pays(len(chunk)):
            from emberline.records.packed import subtotals

            yield subtotals(chunk)
        else:
            yield chunk
