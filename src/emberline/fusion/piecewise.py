"""Lets a function of a whole partition share a kernel with the steps around it, if it treats each record by itself."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from emberline.fusion.engines import Input
from emberline.fusion.plan import Batches
from emberline.fusion.segment import Segment
from emberline.fusion.sinks import State
from emberline.fusion.steps import Filter, MapPartition, Piecewise, Step
from emberline.records.batch import Batch

SourceText = Callable[[str], str | None]

_MOST_STEPS = 48
"""Each is a generator inside the next, and only opaque steps are kept from nesting too deeply."""


def as_piecewise(
    steps: Sequence[Step], records: Batches, partition: int, source_text: SourceText
) -> tuple[Sequence[Step], Batches]:
    """The same work with no opaque step, or else as it is: an opaque step could catch a piece's error."""
    from emberline.frontend.partitions import recordwise

    if len(steps) > _MOST_STEPS:
        return steps, records
    converted: list[Step] = []
    has_header = False
    for step in steps:
        if not isinstance(step, MapPartition):
            converted.append(step)
        elif not step.is_adapter:
            found = recordwise(step.function, step.indexed, source_text)
            if found is None or (found.skips_header and converted):
                return steps, records
            if found.can_cut_after and not all(isinstance(each, Filter) for each in converted):
                return steps, records
            function = partial(step.function, partition) if step.indexed else step.function
            function = partial(_past_header, step.function) if found.skips_header else function
            converted += [] if found.is_identity else [Piecewise(function, found.can_cut_after)]
            has_header |= found.skips_header and partition == 0
    if has_header:
        batches = Input(records.batches)
        records = Batches(batches, records.source)
        if batches.take(1) is None:
            return steps, records
    return converted, records


def _past_header(function: Callable[[int, Any], Iterable[Any]], records: Iterator[Any]) -> Iterable[Any]:
    """The number is a literal, so that the compiler never reads the branch for partition 0."""
    return function(1, records)


def can_cut_after(steps: Sequence[Step], records: Batch) -> bool:
    """Whether Python may stop after these records of the source, and a kernel go on."""
    tests = [step.can_cut_after for step in steps if isinstance(step, Piecewise) and step.can_cut_after]
    return all(test(record) for test in tests for record in records)


class Chain:
    """Serves as a `Segment`, for steps with a `Piecewise` among them."""

    def __init__(self, before: Segment, step: Piecewise, after: Segment | Chain) -> None:
        self._before, self._function, self._after = before, step.function, after

    def stream(self, records: Iterable[Any]) -> Iterator[Any]:
        return self._after.stream(self._applied(records)) if self._after else self._applied(records)

    def batches(self, records: Iterable[Any]) -> Iterator[Batch]:
        return self._after.batches(self._applied(records))

    def drain(self, records: Iterable[Any], state: State, pause: Callable[[], None] | None) -> None:
        self._after.drain(self._applied(records), state, pause)

    def _applied(self, records: Iterable[Any]) -> Iterator[Any]:
        return iter(self._function(self._before.stream(records) if self._before else iter(records)))


def python_loop(steps: Sequence[Step], inlines: Callable[[int], bool], source_text: SourceText) -> Segment | Chain:
    for index, step in enumerate(steps):
        if isinstance(step, Piecewise):
            after = python_loop(steps[index + 1 :], inlines, source_text)
            return Chain(Segment(steps[:index], inlines, source_text), step, after)
    return Segment(steps, inlines, source_text)
