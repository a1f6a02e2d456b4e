"""Runs steps over a partition: cuts them into runs, asks `choose` how each is to execute, and executes it so.

Whatever the choice, user functions see the calls that a chain of plain iterators would make, in the same order.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby, repeat, starmap
from typing import Any

from msgspec.structs import replace

from emberline.events.values import Execution
from emberline.fusion import faults
from emberline.fusion.choose import Choice, choose
from emberline.fusion.choose import Options as Options
from emberline.fusion.engines import Input
from emberline.fusion.pacing import MOST_RECORDS
from emberline.fusion.piecewise import Chain, as_piecewise, python_loop
from emberline.fusion.plan import COLLECT, ITERATE, Batches, Iterate, Reduction, Sink, Source, StagePlan, source_of
from emberline.fusion.segment import Segment, kind_of
from emberline.fusion.sinks import Combine, Count, Fold, State, functions_of
from emberline.fusion.steps import CrossValues, FlatMap, FlatMapValues, Function, Map, MapPartition, MapValues, Step
from emberline.records.batch import Batch
from emberline.records.tuples import Layout, put_together

# Python compiles at most 20 nested blocks and 100 levels of indentation, and inlined code needs some of both.
_MOST_STEPS = 64
_MOST_LOOPS = 4
_LOOPS = {FlatMap: 1, FlatMapValues: 1, CrossValues: 2}
_MAY_END_A_RUN = frozenset({MapPartition, *_LOOPS})
_MOST_NESTED_ITERATORS = 96
_MOST_EXECUTIONS = 16
_REDUCTIONS: dict[type, Reduction] = {Count: "count", Fold: "fold", Combine: "combine"}


class Run:
    """Steps that fit one loop, between their input and a sink. Call one of `stream`, `batches` and `drain`, once."""

    __slots__ = ("_execution", "_options", "_records", "_steps", "choice", "plan")

    def __init__(self, steps: Sequence[Step], records: Iterable[Any], source: Source, sink: Sink, options: Options):
        self.plan = StagePlan(source, tuple(steps), sink)
        self.choice = choose(self.plan, options)
        self._records = records
        self._options = options
        self._steps = steps
        self._execution = self.report(self.choice) if steps or sink.functions or self.choice.reduce else None

    def stream(self) -> Iterable[Any]:
        """The records, one by one. They are made ahead only where no program can tell."""
        if self.choice.transform is None:
            return self.loop().stream(self._records) if self._steps else self._records
        return chain.from_iterable(loop.stream(records) if loop else records for loop, records in self._parts())

    def batches(self) -> Iterator[Batch]:
        """The records in non-empty, bounded batches. Those that no step touches pass as they are."""
        for loop, records in self._parts():
            if not loop and isinstance(records, Batches):
                yield from filter(None, records.batches)
            else:
                yield from loop.batches(records)

    def pieces(self) -> Iterator[Iterable[Any]]:
        """The records as batches where those are at hand, and otherwise as `stream` gives them."""
        for loop, records in self._parts():
            if not loop and isinstance(records, Batches):
                yield from filter(None, records.batches)
            else:
                yield loop.stream(records) if loop else iter(records)

    def drain(self, state: State, pause: Callable[[], None] | None = None) -> None:
        """Folds every record into `state`. `pause` is called now and then between records, and may empty the state."""
        source, reduce, execution = self._records, self.choice.reduce, self._execution
        if not self.plan.ops and type(state) is Count and isinstance(source, Batches) and source.count:
            state.total += source.count()
            return
        for loop, records in self._parts():
            python = partial(_drain, loop, self.plan.source, state, pause)
            if isinstance(state, Combine):
                state.settle()
            if reduce and execution and not loop and isinstance(records, Batches) and isinstance(state, Fold | Combine):
                reduce(Input(records.batches), state, pause, python, execution)
            else:
                loop.drain(records, state, pause)

    def loop(self) -> Segment | Chain:
        return python_loop(self._steps, self._inlines, self._options.source_text)

    def report(self, choice: Choice, *, sink_only: bool = False) -> Execution:
        """Tells the task's metrics. A run that is like an earlier one of the task adds to that one's figures."""
        ops = " > ".join([type(op).__name__ for op in (*(() if sink_only else self._steps), self.plan.sink)])
        execution, reported = (
            Execution(choice.engine, ops, choice.reason, blocker=choice.blocker),
            self._options.executions,
        )
        for earlier in reported or ():
            if (earlier.engine, earlier.ops, earlier.reason) == (choice.engine, ops, choice.reason):
                return earlier
        if reported is not None and len(reported) < _MOST_EXECUTIONS:
            reported.append(execution)
        return execution

    def _parts(self) -> Iterator[tuple[Segment | Chain, Iterable[Any]]]:
        """What the chosen engine makes of the input, then what it leaves; each with the steps that remain."""
        records, transform = self._records, self.choice.transform
        if transform is None or self._execution is None or not isinstance(records, Batches):
            yield self.loop(), records
            return
        left, loops = Input(records.batches), dict[tuple[int, bool], Segment | Chain]()
        for key, parts in groupby(transform(left, self._execution), lambda part: (len(part.steps), part.is_short)):
            first = next(parts)
            if key not in loops:
                inlines = (lambda _: False) if first.is_short else self._inlines
                loops[key] = python_loop(first.steps, inlines, self._options.source_text)
            yield loops[key], Batches((part.records for part in chain([first], parts)), records.source)
        if left.peek() is not None:
            yield self.loop(), Batches(left, records.source)

    def _inlines(self, streamed: int) -> bool:
        source = self.plan.source
        if self.choice.engine == "calls" and (source.records or 0) <= MOST_RECORDS < streamed:
            # An earlier step has made much of a small source.
            self.plan = replace(self.plan, source=replace(source, records=streamed))
            self.choice = choose(self.plan, self._options)
            self._execution = self._execution and self.report(self.choice)
        return self.choice.engine != "calls"


def last_run(steps: Sequence[Step], records: Iterable[Any], sink: Sink, options: Options) -> Run:
    """Chains all the other runs as iterators, which are the input of this one."""
    source = source_of(records)
    if len(steps) <= _MOST_STEPS and _MAY_END_A_RUN.isdisjoint(map(type, steps)):
        return Run(steps, records, source, sink, options)
    if MapPartition in map(type, steps):
        steps, records = opened(steps, records, sink, options)
    last_opaque = max([index for index, step in enumerate(steps) if type(step) is MapPartition], default=-1)
    tail: list[Step] = []
    loops = depth = 0

    def nest(outer: Iterable[Any]) -> None:
        nonlocal records, source, tail, loops, depth
        records, source, tail, loops, depth = outer, replace(source, batched=False), [], 0, depth + 1
        if depth >= _MOST_NESTED_ITERATORS and isinstance(outer, Iterator):
            from emberline.fusion.relay import Relay

            records, depth = Relay(outer), 0

    def looped(*last: Step) -> Iterable[Any]:
        return Run([*tail, *last], records, source, ITERATE, options).stream()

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
        elif added and not depth and choose(StagePlan(source, (), ITERATE), options).is_small:
            # It may make millions of a few records. A run of their own lets the next steps see how many.
            nest(looped(step))
        else:
            tail.append(step)
            loops += added
    return Run(tail, records, source, sink, options)


def opened(
    steps: Sequence[Step], records: Iterable[Any], sink: Sink, options: Options
) -> tuple[Sequence[Step], Iterable[Any]]:
    """The same work, with the functions of whole partitions made `Piecewise` if that might get them compiled."""
    if isinstance(sink, Iterate) or not isinstance(records, Batches):
        return steps, records
    if choose(StagePlan(records.source, tuple(steps), sink), options).transform is None:
        return steps, records
    return as_piecewise(steps, records, options.partition, options.source_text)


class Into(Sink, frozen=True):
    """A sink that is known only by its state."""

    state: State

    @property
    def reduction(self) -> Reduction | None:
        return _REDUCTIONS.get(type(self.state))

    @property
    def functions(self) -> tuple[Function, ...]:
        return functions_of(self.state)


def stream(steps: Sequence[Step], source: Iterable[Any], options: Options) -> Iterable[Any]:
    return last_run(steps, source, ITERATE, options).stream()


def batches(steps: Sequence[Step], source: Iterable[Any], options: Options) -> Iterator[Batch]:
    return last_run(steps, source, COLLECT, options).batches()


chunks = batches  # its released name


def drain(
    steps: Sequence[Step], source: Iterable[Any], sink: State, options: Options, pause: Callable[[], None] | None = None
) -> None:
    last_run(steps, source, Into(sink), options).drain(sink, pause)
    if isinstance(sink, Combine):
        sink.settle()


def loop_source(steps: Sequence[Step], sink: State | None, options: Options, layout: Layout = ()) -> str:
    """The code that `drain` runs for steps that fit one loop, or `stream` if there is no sink.

    `layout` is that of the source's batches.
    """
    loop = Segment(steps, lambda _: options.inline, options.source_text)
    return loop.loop_for(put_together(layout, repeat(())), kind_of(sink), sink).source()


def _drain(
    loop: Segment | Chain, source: Source, state: State, pause: Callable[[], None] | None, batches: Iterable[Batch]
) -> None:
    loop.drain(Batches(batches, source), state, pause)


def _with_key(key: Any, values: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    return ((key, value) for value in values)


def _map_partition(step: MapPartition, partition: int, records: Any) -> Iterable[Any]:
    try:
        result = step.function(partition, records) if step.indexed else step.function(records)
    except StopIteration as error:
        raise faults.stopped(error) from error
    if not hasattr(result, "__iter__") and not hasattr(result, "__getitem__"):
        raise TypeError(
            f"A function applied to a whole partition returned {type(result).__name__}, which is not iterable. "
            "Return a list or an iterator, or use yield."
        )
    return result
