"""Runs a pipeline: steps applied to a source, record by record, into a consumer.

The steps between two opaque `MapPartition`s, or after the last one, run as one generated loop. Whatever form that
loop takes, user functions see the calls that a chain of plain generators would make, in the same order.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from itertools import chain
from typing import Any, NamedTuple

from emberline.fusion import faults
from emberline.fusion.generate import Ending, Shape
from emberline.fusion.loops import Loop, calling_loop
from emberline.fusion.pacing import MOST_BYTES, MOST_RECORDS, Pace, SinkScale, chunks_of, weigh
from emberline.fusion.sinks import Append, Combine, Count, Fold, Group, Sink, Split, Unique
from emberline.fusion.steps import CrossValues, FlatMap, FlatMapValues, Function, Item, MapPartition, Step
from emberline.records.chunks import Chunk, Chunked, Rows

# Python compiles at most 20 nested blocks and 100 levels of indentation, and inlined code needs some of both.
_MOST_STEPS = 64
_MOST_LOOPS = 4
_LOOPS = {FlatMap: 1, FlatMapValues: 1, CrossValues: 2}
_MOST_NESTED_SEGMENTS = 32
_ENDINGS: dict[type, Ending] = {Count: "count", Append: "append", Unique: "unique", Split: "split", Group: "group"}


class Options(NamedTuple):
    partition: int
    inline: bool
    source_text: Callable[[str], str | None]
    """Gives the text of the file that a function's `co_filename` names."""


def stream(steps: Sequence[Step], source: Iterable[Any], options: Options) -> Iterable[Any]:
    """The pipeline's records, each computed when it is asked for."""
    tail, records = _up_to_tail(steps, source, options)
    return _Segment(tail, options, _is_small(source)).stream(records) if tail else records


def chunks(steps: Sequence[Step], source: Iterable[Any], options: Options) -> Iterator[Chunk]:
    """The pipeline's records in fresh, non-empty, bounded pieces. Chunks that no step touches pass as they are."""
    tail, records = _up_to_tail(steps, source, options)
    if not tail and isinstance(records, Chunked):
        return filter(len, records.chunks)
    return _gather(_Segment(tail, options, _is_small(source), "columns"), records)


def drain(
    steps: Sequence[Step], source: Iterable[Any], sink: Sink, options: Options, pause: Callable[[], None] | None = None
) -> None:
    """Feeds every record to `sink`. `pause` is called now and then between records, and may empty the sink."""
    tail, records = _up_to_tail(steps, source, options)
    segment = _Segment(tail, options, _is_small(source), *_ending(sink))
    pace, scale = Pace(), SinkScale(sink)
    whole = chunks_of(records) if pause is None or (not tail and type(sink) is Count) else None
    for piece in pace.pieces(records) if whole is None else whole:
        middles: Iterable[None] = ()
        if tail or not _take_whole(piece, sink):
            loop = segment.loop_for(piece, pace)
            middles = loop.function(piece, pace, sink, loop.bound)
        for _ in chain(middles, (None,)):
            pace.adapt(scale.record_bytes(pace.size) if pause else 0)
            if pause:
                pause()
            pace.resume()


def loop_source(steps: Sequence[Step], sink: Sink | None, options: Options, width: int = 0) -> str:
    """The code that `drain` runs for steps that fit one loop, or `stream` if there is no sink.

    `width` is the number of columns in the source's chunks, if they are `Rows`.
    """
    ending, functions = _ending(sink) if sink is not None else ("yield", ())
    return _Segment(steps, options, False, ending, functions).loop_for(Rows(*[()] * width)).source()


class _Segment:
    """Steps that fit one loop. It has a version for each form of piece that turns up."""

    __slots__ = ("_ending", "_functions", "_loops", "_options", "_small", "_steps")

    def __init__(
        self,
        steps: Sequence[Step],
        options: Options,
        small: bool,
        ending: Ending = "yield",
        sink_functions: tuple[Function, ...] = (),
    ) -> None:
        self._steps = tuple([step.index if isinstance(step, Item) else type(step) for step in steps])
        self._functions = (*[s.function for s in steps if not isinstance(s, Item | CrossValues)], *sink_functions)
        self._options = options
        self._small = small
        self._ending = ending
        self._loops: dict[int, Loop] = {}

    def loop_for(self, piece: Iterable[Any], pace: Pace | None = None) -> Loop:
        width = len(piece.columns) if type(piece) is Rows else 0
        if self._small and pace and pace.streamed > MOST_RECORDS:  # An opaque step made much of a small source.
            self._small, self._loops = False, {}
        if width not in self._loops:
            shape = Shape(self._steps, self._ending, width)
            self._loops[width] = self._inlined(shape) or calling_loop(shape, self._functions)
        return self._loops[width]

    def _inlined(self, shape: Shape) -> Loop | None:
        if self._small or not self._options.inline or not self._functions or _is_watched():
            return None
        from emberline.fusion.inline.assemble import inlined_loop

        return inlined_loop(shape, self._functions, self._options.source_text)

    def over(self, piece: Iterable[Any]) -> Iterator[Any]:
        loop = self.loop_for(piece)
        return loop.function(piece, None, None, loop.bound)

    def stream(self, records: Iterable[Any]) -> Iterator[Any]:
        if isinstance(records, Chunked):
            return chain.from_iterable(map(self.over, records.chunks))
        return self.over(records)


def _is_watched() -> bool:
    """Whether a debugger, profiler or coverage tool is at work. Those expect to see each call."""
    if sys.version_info >= (3, 12) and any(map(sys.monitoring.get_tool, range(6))):
        return True
    return sys.gettrace() is not None or sys.getprofile() is not None


def _is_small(source: Iterable[Any]) -> bool:
    return isinstance(source, Chunked) and source.small


def _ending(sink: Sink) -> tuple[Ending, tuple[Function, ...]]:
    if isinstance(sink, Fold):
        return "fold", (sink.function,)
    if isinstance(sink, Combine):
        return ("combine", (sink.merge,)) if sink.create is None else ("create", (sink.create, sink.merge))
    return _ENDINGS[type(sink)], ()


def _up_to_tail(steps: Sequence[Step], records: Iterable[Any], options: Options) -> tuple[list[Step], Iterable[Any]]:
    """Applies all but the last loop's steps, and gives those steps with their input."""
    small = _is_small(records)
    full: list[_Segment] = []
    tail: list[Step] = []
    loops = 0
    for step in steps:
        opaque = isinstance(step, MapPartition)
        loops += (added := _LOOPS.get(type(step), 0))
        if tail and (opaque or len(tail) == _MOST_STEPS or loops > _MOST_LOOPS):
            full.append(_Segment(tail, options, small))
            tail, loops = [], added
        if isinstance(step, MapPartition):
            records, full = _map_partition(step, options.partition, _through(full, records)), []
        else:
            tail.append(step)
    return tail, _through(full, records)


def _map_partition(step: MapPartition, partition: int, records: Iterable[Any]) -> Iterable[Any]:
    try:
        result = step.function(partition, iter(records))
    except StopIteration as error:
        raise faults.stopped(error) from error
    if not hasattr(result, "__iter__") and not hasattr(result, "__getitem__"):
        raise TypeError(
            f"A function applied to a whole partition returned {type(result).__name__}, which is not iterable. "
            "Return a list or an iterator, or use yield."
        )
    return result


def _through(segments: list[_Segment], records: Iterable[Any]) -> Iterable[Any]:
    if len(segments) > _MOST_NESTED_SEGMENTS:
        return _depth_first(segments, records)
    for segment in segments:
        records = segment.stream(records)
    return records


def _depth_first(segments: list[_Segment], records: Iterable[Any]) -> Iterator[Any]:
    """Chains segments on a stack of its own, where nested generators would overflow Python's."""
    stack = [iter(records)]
    while stack:
        for record in stack[-1]:
            if len(stack) <= len(segments):
                stack.append(segments[len(stack) - 1].over((record,)))
                break
            yield record
        else:
            stack.pop()


def _take_whole(piece: Iterable[Any], sink: Sink) -> bool:
    """Moves a piece into the sink with no loop at all, where that is possible."""
    if isinstance(sink, Append):
        sink.records.extend(piece)
    elif isinstance(sink, Count) and isinstance(piece, Sized):
        sink.total += len(piece)
    elif isinstance(sink, Split) and type(piece) is Rows and len(piece.columns) == 2:
        sink.keys.extend(piece.columns[0])
        sink.values.extend(piece.columns[1])
    else:
        return False
    return True


def _gather(segment: _Segment, records: Iterable[Any]) -> Iterator[Chunk]:
    """Runs a "columns" loop, and hands over its lists' contents whenever they hold enough."""
    pace = Pace()
    lists: list[list[Any]] = [[]]
    columns = weighed = held_bytes = 0

    def hand_over() -> Chunk:
        nonlocal weighed, held_bytes
        copies = [column.copy() for column in lists]
        for column in lists:
            column.clear()
        weighed = held_bytes = 0
        return Rows(*copies) if columns else copies[0]

    for piece in pace.pieces(records):
        loop = segment.loop_for(piece, pace)
        if loop.columns != columns:
            if lists[0]:
                yield hand_over()
            columns, lists = loop.columns, [[] for _ in range(loop.columns or 1)]
        for _ in chain(loop.function(piece, pace, lists, loop.bound), (None,)):
            added = len(lists[0]) - weighed
            record_bytes = sum([weigh(column[-1]) for column in lists]) if added else 0
            weighed += added
            held_bytes += added * record_bytes
            pace.adapt(record_bytes)
            if weighed >= MOST_RECORDS or held_bytes >= MOST_BYTES:
                yield hand_over()
            pace.resume()
    if lists[0]:
        yield hand_over()
