"""A partition that has not been run yet: a source, and the steps still to be applied to it.

Datasets hand flows to their children, who add steps. Only the final consumer runs one, so a whole stage's narrow steps
end up in the same generated loop, whichever datasets they came from.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct

from emberline.config.execution import INLINE
from emberline.fusion import run
from emberline.fusion.sinks import Sink
from emberline.fusion.steps import FirstTwo, MapPartition, Pair, Step
from emberline.lineage.task import Task
from emberline.records.chunks import Chunk, Chunked


class Consume(Struct, frozen=True):
    """A step of the engine's own that takes the flow whole, to fuse with it or to read it by chunks."""

    function: Callable[[Flow], Iterable[Any]]


AnyStep = Step | Consume


class Flow:
    """It can be run once: by iterating, by `chunks`, `eagerly` or `drain`."""

    __slots__ = ("partition", "source", "steps", "task")

    def __init__(self, source: Iterable[Any], partition: int, task: Task, steps: tuple[Step, ...] = ()) -> None:
        self.source = source
        self.partition = partition
        self.task = task
        self.steps = steps

    @classmethod
    def of(cls, records: Iterable[Any], partition: int, task: Task) -> Flow:
        """`records` as partition number `partition`."""
        if not isinstance(records, Flow):
            return cls(records, partition, task)
        if records.partition != partition and any(type(step) is MapPartition for step in records.steps):
            return cls(iter(records), partition, task)  # these steps have to see the number that they had
        return cls(records.source, partition, task, records.steps)

    def then(self, steps: Sequence[AnyStep]) -> Flow:
        source, pending = self.source, list(self.steps)
        for step in steps:
            if isinstance(step, Consume):
                consumed = step.function(Flow(source, self.partition, self.task, tuple(pending)))
                flow = Flow.of(consumed, self.partition, self.task)
                source, pending = flow.source, list(flow.steps)
            else:
                pending.append(step)
        return Flow(source, self.partition, self.task, tuple(pending))

    def __iter__(self) -> Iterator[Any]:
        return iter(run.stream(self.steps, self.source, self._options()))

    def chunks(self) -> Iterator[Chunk]:
        if not self.steps and type(self.source) is Chunked:
            return filter(len, self.source.chunks)
        return run.chunks(self.steps, self.source, self._options())

    def pairs(self, *, exact: bool) -> Flow:
        """Each record is taken apart before the next is made, because a generator may go on to change it."""
        return self if self.is_made else self.then([Pair() if exact else FirstTwo()])

    @property
    def is_made(self) -> bool:
        """Whether reading ahead runs none of the user's steps."""
        return not self.steps and isinstance(self.source, Chunked)

    def eagerly(self) -> Iterator[Iterable[Any]]:
        """The records in stretches, for a consumer that will take them all."""
        return run.eager(self.steps, self.source, self._options())

    def drain(self, sink: Sink, pause: Callable[[], None] | None = None) -> None:
        run.drain(self.steps, self.source, sink, self._options(), pause)

    @property
    def small(self) -> bool:
        """Whether the source is known to be tiny."""
        return isinstance(self.source, Chunked) and self.source.small

    def _options(self) -> run.Options:
        return run.Options(self.partition, self.task.settings[INLINE], self.task.source_text)


def just(*records: Any) -> Chunked:
    """A partition of a few records."""
    return Chunked((records,), small=True)
