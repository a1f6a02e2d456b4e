"""Runs a pipeline: steps applied to a source, record by record, into a consumer.

The steps between two opaque `MapPartition`s, or after the last one, run as one generated loop. Whatever form that
loop takes, user functions see the calls that a chain of plain generators would make, in the same order.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import suppress
from itertools import chain, repeat, starmap
from typing import Any, cast

from emberline.fusion import faults
from emberline.fusion.chunking import gather_chunks
from emberline.fusion.generate import Ending
from emberline.fusion.pacing import Pace, SinkScale, chunks_of
from emberline.fusion.segment import Options as Options
from emberline.fusion.segment import Segment, may_skip_calls
from emberline.fusion.sinks import Append, Combine, Count, Fold, Sink, functions_of
from emberline.fusion.steps import CrossValues, FlatMap, FlatMapValues, Map, MapPartition, MapValues, Step
from emberline.records.chunks import Chunk, Chunked, Layout, put_together

# Python compiles at most 20 nested blocks and 100 levels of indentation, and inlined code needs some of both.
_MOST_STEPS = 64
_MOST_LOOPS = 4
_LOOPS = {FlatMap: 1, FlatMapValues: 1, CrossValues: 2}
_MOST_NESTED_ITERATORS = 96


def stream(steps: Sequence[Step], source: Iterable[Any], options: Options) -> Iterable[Any]:
    """The pipeline's records, each computed when it is asked for."""
    tail, records = _up_to_tail(steps, source, options)
    return Segment(tail, options, _is_small(source)).stream(records) if tail else records


def chunks(steps: Sequence[Step], source: Iterable[Any], options: Options) -> Iterator[Chunk]:
    """The pipeline's records in fresh, non-empty, bounded pieces. Chunks that no step touches pass as they are."""
    tail, records = _up_to_tail(steps, source, options)
    if not tail and isinstance(records, Chunked):
        return filter(len, records.chunks)
    segment = Segment(tail, options, _is_small(source), "columns")
    stretches = _stretches(tail, records, None, options)
    return chain.from_iterable(
        cast("Chunked", stretch).chunks if done else gather_chunks(segment, stretch) for done, stretch in stretches
    )


def drain(
    steps: Sequence[Step], source: Iterable[Any], sink: Sink, options: Options, pause: Callable[[], None] | None = None
) -> None:
    """Feeds every record to `sink`. `pause` is called now and then between records, and may empty the sink."""
    tail, records = _up_to_tail(steps, source, options)
    if not tail and type(sink) is Count and isinstance(records, Chunked) and records.count:
        sink.total += records.count()
        return
    segments: dict[tuple[bool, Ending], Segment] = {}
    pace, scale = Pace(), SinkScale(sink)
    for done, stretch in _stretches(tail, records, sink, options):
        left = [] if done else tail
        source_left = stretch if left else _presummed(stretch, sink, options)
        whole = chunks_of(source_left) if pause is None or (not left and type(sink) is Count) else None
        for piece in pace.pieces(source_left) if whole is None else whole:
            middles: Iterable[None] = ()
            if left or not _take_whole(piece, sink):
                ending = _ending(sink)
                if (done, ending) not in segments:
                    segments[done, ending] = Segment(left, options, _is_small(source), ending, functions_of(sink))
                loop = segments[done, ending].loop_for(piece, pace)
                middles = loop.function(piece, pace, sink, loop.bound)
            for _ in chain(middles, (None,)):
                pace.adapt(scale.record_bytes(pace.size) if pause else 0)
                if pause:
                    pause()
                pace.emptied()


def eager(steps: Sequence[Step], source: Iterable[Any], options: Options) -> Iterator[Iterable[Any]]:
    """Like `stream`, in stretches, for a consumer that will take every record and runs no user code but the records'.

    A stretch is made ahead only by steps that are proven to have no effect.
    """
    tail, records = _up_to_tail(steps, source, options)
    segment = Segment(tail, options, _is_small(source))
    if not any(hasattr(step, "function") for step in tail) and isinstance(records, Chunked):
        yield from chunks(tail, records, options)
        return
    for done, stretch in _stretches(tail, records, None, options):
        yield from cast("Chunked", stretch).chunks if done else [segment.stream(stretch) if tail else stretch]


def loop_source(steps: Sequence[Step], sink: Sink | None, options: Options, layout: Layout = ()) -> str:
    """The code that `drain` runs for steps that fit one loop, or `stream` if there is no sink.

    `layout` is that of the source's chunks.
    """
    segment = Segment(steps, options, False, "yield" if sink is None else _ending(sink), functions_of(sink))
    return segment.loop_for(put_together(layout, repeat(()))).source()


def _stretches(
    steps: Sequence[Step], records: Iterable[Any], sink: Sink | None, options: Options
) -> Iterable[tuple[bool, Iterable[Any]]]:
    """The records in stretches, each with whether the steps have already been applied to it, by columns."""
    if steps and isinstance(records, Chunked) and _by_columns(records, options):
        from emberline.fusion.vector.routing import Router
        from emberline.fusion.vector.screening import Refused

        with suppress(Refused):
            router = Router(steps, sink, options.source_text)
            return router.route(records.chunks, only_count=type(sink) is Count)
    return [(False, records)]


def _presummed(records: Iterable[Any], sink: Sink, options: Options) -> Iterable[Any]:
    if isinstance(records, Chunked) and isinstance(sink, Fold | Combine) and _by_columns(records, options):
        from emberline.fusion.vector.combining import adds, presummed

        if adds(sink, options.source_text):
            return Chunked(presummed(records.chunks, sink))
    return records


def _by_columns(records: Chunked, options: Options) -> bool:
    return not records.small and may_skip_calls(options)


def _is_small(source: Iterable[Any]) -> bool:
    return isinstance(source, Chunked) and source.small


def _ending(sink: Sink) -> Ending:
    if isinstance(sink, Fold):
        return "reduce" if sink.empty else "fold"
    if isinstance(sink, Combine):
        return "combine" if sink.create is None else "create"
    return "count" if isinstance(sink, Count) else "append"


def _up_to_tail(steps: Sequence[Step], records: Iterable[Any], options: Options) -> tuple[list[Step], Iterable[Any]]:
    """Applies all but the last loop's steps, and gives those steps with their input."""
    small = _is_small(records)
    last_opaque = max([index for index, step in enumerate(steps) if isinstance(step, MapPartition)], default=-1)
    tail: list[Step] = []
    loops = depth = 0

    def nest(outer: Iterable[Any]) -> None:
        nonlocal records, tail, loops, depth
        records, tail, loops, depth = outer, [], 0, depth + 1
        if depth >= _MOST_NESTED_ITERATORS and isinstance(outer, Iterator):
            from emberline.fusion.relay import Relay

            records, depth = Relay(outer), 0

    def looped(*last: Step) -> Iterator[Any]:
        return Segment([*tail, *last], options, small).stream(records)

    for index, step in enumerate(steps):
        added = _LOOPS.get(type(step), 0)
        if tail and (isinstance(step, MapPartition) or len(tail) == _MOST_STEPS or loops + added > _MOST_LOOPS):
            nest(looped())
        if isinstance(step, MapPartition):
            follows_another = index and isinstance(steps[index - 1], MapPartition)
            nest(_map_partition(step, options.partition, records if follows_another else iter(records)))
        elif added and index < last_opaque:
            # Code that catches an error goes on from inside the expansion, which a generator could not.
            if isinstance(step, FlatMap):
                nest(chain.from_iterable(looped(Map(step.function))))
            elif isinstance(step, FlatMapValues):
                nest(chain.from_iterable(starmap(_with_key, looped(MapValues(step.function)))))
            else:
                nest(looped(step))
        elif added and small and not isinstance(step, CrossValues) and not depth:
            # It may make millions of a few records. A loop of their own lets the next steps see how many.
            nest(looped(step))
        else:
            tail.append(step)
            loops += added
    return tail, records


def _with_key(key: Any, values: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    return ((key, value) for value in values)


def _map_partition(step: MapPartition, partition: int, records: Any) -> Iterable[Any]:
    try:
        result = step.function(partition, records)
    except StopIteration as error:
        raise faults.stopped(error) from error
    if not hasattr(result, "__iter__") and not hasattr(result, "__getitem__"):
        raise TypeError(
            f"A function applied to a whole partition returned {type(result).__name__}, which is not iterable. "
            "Return a list or an iterator, or use yield."
        )
    return result


def _take_whole(piece: Iterable[Any], sink: Sink) -> bool:
    """Moves a piece into the sink with no loop at all, where that is possible."""
    if isinstance(sink, Append):
        sink.records.extend(piece)
    elif isinstance(sink, Count) and isinstance(piece, Sized):
        sink.total += len(piece)
    else:
        return False
    return True
