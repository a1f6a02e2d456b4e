"""The Python loop: steps that fit one generated loop, bound to a task's functions, and the three ways to run it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from itertools import chain
from typing import Any, cast

from emberline.fusion.generate import Output, Shape, SinkKind
from emberline.fusion.loops import Loop, calling_loop
from emberline.fusion.pacing import MOST_RECORDS, Pace, StateScale, batches_of
from emberline.fusion.plan import Batches
from emberline.fusion.sinks import Append, Combine, Count, Fold, State, functions_of
from emberline.fusion.steps import Item, Step
from emberline.records.batch import Batch, Lists, Nullables, Objects, Structs
from emberline.records.sizes import MOST_BYTES, weigh
from emberline.records.tuples import Layout, fields_of, put_together, take_apart

_WORTH_A_BATCH = MOST_RECORDS // 4


class Segment:
    """It has a version of its loop for each form of batch that turns up."""

    __slots__ = ("_functions", "_inlines", "_loops", "_source_text", "_steps")

    def __init__(
        self, steps: Sequence[Step], inlines: Callable[[int], bool], source_text: Callable[[str], str | None]
    ) -> None:
        """`inlines` is told how many records have come from a source of unknown length."""
        self._steps = tuple([step.index if isinstance(step, Item) else type(step) for step in steps])
        self._functions = tuple([step.function for step in steps if hasattr(step, "function")])
        self._inlines = inlines
        self._source_text = source_text
        self._loops: dict[tuple[SinkKind, Layout, bool, bool], Loop] = {}

    def __bool__(self) -> bool:
        """Whether it has steps."""
        return bool(self._steps)

    def stream(self, records: Iterable[Any]) -> Iterator[Any]:
        """Each record is made when it is asked for. Like `map` and `filter`, this goes on after one has raised."""
        return chain.from_iterable(self._calls(records.batches if isinstance(records, Batches) else (records,)))

    def batches(self, records: Iterable[Any]) -> Iterator[Batch]:
        """Non-empty, bounded batches. The loop fills a list for each field, but for those that it would only copy."""
        pace, output = Pace(), Output()
        lists: list[list[Any]] = []
        held = held_bytes = 0
        for part in pace.slices(records):
            loop = self.loop_for(part, "columns", streamed=pace.streamed)
            if loop.output != output:
                if held:
                    yield put_together(output.layout, iter(lists))
                output, lists, held, held_bytes = loop.output, [[] for _ in loop.output.origins], 0, 0
                pace.emptied()
            passed, start = _passed_on(cast("Batch", part), output), 0
            filled = next((own for index, own in enumerate(lists) if index not in passed), None) if passed else lists[0]
            for _ in chain(loop.function(part, pace, lists, loop.bound), (None,)):
                added = len(cast("Batch", part)) if filled is None else len(filled) - held
                whole = bool(passed) and not held and added >= _WORTH_A_BATCH
                fields: list[Sequence[Any]] = [*lists]
                for index, field in passed.items():
                    if whole:
                        fields[index] = field if added == len(field) else field.slice(start, start + added)
                    else:
                        lists[index] += field.slice(start, start + added)
                record_bytes = sum([weigh(field[-1]) for field in fields]) if added else 0
                start, held, held_bytes = start + added, held + added, held_bytes + added * record_bytes
                pace.adapt(record_bytes)
                if whole or held >= MOST_RECORDS or held_bytes >= MOST_BYTES or (held and pace.is_due()):
                    # Copies, because a loop that has paused midway still has the lists.
                    fields = [_emptied(own) if own is it else it for own, it in zip(lists, fields, strict=True)]
                    held = held_bytes = 0
                    yield put_together(output.layout, iter(fields))
                if held:
                    pace.resume()
                else:
                    pace.emptied()
        if held:
            yield put_together(output.layout, iter(lists))

    def drain(self, records: Iterable[Any], state: State, pause: Callable[[], None] | None) -> None:
        pace, scale = Pace(), StateScale(state)
        whole = batches_of(records) if pause is None or (not self._steps and type(state) is Count) else None
        for part in pace.slices(records) if whole is None else whole:
            middles: Iterable[None] = ()
            if self._steps or not _take_whole(part, state):
                loop = self.loop_for(part, kind_of(state), state, pace.streamed)
                middles = loop.function(part, pace, state, loop.bound)
            for _ in chain(middles, (None,)):
                pace.adapt(scale.record_bytes(pace.size) if pause else 0)
                if pause:
                    pause()
                pace.emptied()

    def loop_for(self, records: Iterable[Any], kind: SinkKind, state: State | None = None, streamed: int = 0) -> Loop:
        fields: list[Batch] = []
        layout = take_apart(records, fields) if isinstance(records, Batch) else ()
        # Reading some typed columns makes objects that a function may change, and then it is those that must go on.
        rereadable = kind == "columns" and bool(fields) and {Lists, Nullables, Structs}.isdisjoint(map(type, fields))
        form = kind, layout, rereadable, self._inlines(streamed)
        if form not in self._loops:
            shape, functions, loop = Shape(self._steps, *form[:3]), self._functions + functions_of(state), None
            if form[3] and functions:
                from emberline.fusion.inline.assemble import inlined_loop

                loop = inlined_loop(shape, functions, self._source_text)
            self._loops[form] = loop or calling_loop(shape, functions)
        return self._loops[form]

    def _calls(self, parts: Iterable[Iterable[Any]]) -> Iterator[Iterator[Any]]:
        interrupted: list[Iterator[Any]] = []
        for part in parts:
            loop = self.loop_for(part, "yield")
            yield loop.function(part, None, interrupted, loop.bound)
            while interrupted:
                yield loop.function(part, None, interrupted, loop.bound)


def kind_of(state: State | None) -> SinkKind:
    if isinstance(state, Fold):
        return "reduce" if state.empty else "fold"
    if isinstance(state, Combine):
        return "combine" if state.create is None else "create"
    return "yield" if state is None else "count" if isinstance(state, Count) else "append"


def _take_whole(records: Iterable[Any], state: State) -> bool:
    """Moves records into the state with no loop at all, where that is possible."""
    if isinstance(state, Append):
        state.records.extend(records)
    elif isinstance(state, Count) and isinstance(records, Sized):
        state.total += len(records)
    else:
        return False
    return True


def _passed_on(batch: Batch, output: Output) -> dict[int, Batch]:
    """The output's fields that are the batch's own, by number."""
    if output.origins.count(None) == len(output.origins):
        return {}
    fields = fields_of(batch)
    return {index: fields[origin] for index, origin in enumerate(output.origins) if origin is not None}


def _emptied(items: list[Any]) -> Batch:
    contents = Objects(items.copy())
    items.clear()
    return contents
