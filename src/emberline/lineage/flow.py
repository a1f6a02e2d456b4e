"""A partition that has not been run yet: its records so far, the steps still to be applied, and who will consume them.

Datasets hand flows to their children, who add steps. Only the final consumer runs one, so a whole stage's narrow steps
end up in the same run, whichever datasets they came from.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from emberline.config.execution import INLINE
from emberline.fusion.choose import Choice, Options
from emberline.fusion.plan import ITERATE, Batches, Sink, Source
from emberline.fusion.run import Into, Run, last_run
from emberline.fusion.savings import Work
from emberline.fusion.sinks import State
from emberline.fusion.steps import FirstTwo, MapPartition, Pair, Step
from emberline.lineage.task import Task
from emberline.records.batch import Batch, Objects


class Operator(Sink, frozen=True):
    """A sink that does its work on a flow. What it gives is the task's result, or the source of the ops after it."""

    def apply(self, flow: Flow) -> Iterable[Any]:
        raise NotImplementedError


AnyStep = Step | Operator


class Flow:
    """It can be run once: by iterating, by `batches`, by `pieces` or by `drain`."""

    __slots__ = ("_run", "partition", "records", "sink", "steps", "task")

    def __init__(
        self, records: Iterable[Any], partition: int, task: Task, steps: tuple[Step, ...] = (), sink: Sink = ITERATE
    ) -> None:
        self.records = records
        self.partition = partition
        self.task = task
        self.steps = steps
        self.sink = sink
        self._run: Run | None = None

    @classmethod
    def of(cls, records: Iterable[Any], partition: int, task: Task) -> Flow:
        """`records` as partition number `partition`."""
        if not isinstance(records, Flow):
            return cls(records, partition, task)
        if records.partition != partition and any(type(step) is MapPartition for step in records.steps):
            return cls(iter(records), partition, task)  # these steps have to see the number that they had
        return cls(records.records, partition, task, records.steps)

    def then(self, steps: Sequence[AnyStep]) -> Flow:
        records, pending = self.records, list(self.steps)
        for step in steps:
            if isinstance(step, Operator):
                output = step.apply(Flow(records, self.partition, self.task, tuple(pending), step))
                flow = Flow.of(output, self.partition, self.task)
                records, pending = flow.records, list(flow.steps)
            else:
                pending.append(step)
        return Flow(records, self.partition, self.task, tuple(pending), self.sink)

    def into(self, sink: Sink) -> Flow:
        return Flow(self.records, self.partition, self.task, self.steps, sink)

    def pairs(self, *, exact: bool) -> Flow:
        """Each record is taken apart before the next is made, because a generator may go on to change it."""
        return self if self.is_made else self.then([Pair() if exact else FirstTwo()])

    @property
    def is_made(self) -> bool:
        """Whether reading ahead runs none of the user's steps."""
        return not self.steps and isinstance(self.records, Batches)

    @property
    def run(self) -> Run:
        if self._run is None:
            task, settings = self.task, self.task.settings
            options = Options(
                self.partition,
                settings[INLINE],
                task.source_text,
                settings,
                task.metrics.executions,
                task.pool_bytes,
            )
            self._run = last_run(self.steps, self.records, self.sink, options)
        return self._run

    def __iter__(self) -> Iterator[Any]:
        return iter(self.run.stream())

    def batches(self) -> Iterator[Batch]:
        if not self.steps and isinstance(self.records, Batches):
            return filter(None, self.records.batches)
        return self.run.batches()

    def drain(self, state: State, pause: Callable[[], None] | None = None) -> None:
        (self.into(Into(state)) if self.sink is ITERATE else self).run.drain(state, pause)

    def pieces(self) -> Iterator[Iterable[Any]]:
        return self.run.pieces()

    @property
    def may_use_kernels(self) -> bool:
        return self.run.choice.columns is not None

    def kernels_pay(self, records: int, work: Work) -> bool:
        """Whether the sink should give these records to the kernels for columns."""
        pays = self.run.choice.columns
        if pays is None or not pays(records, work):
            return False
        self.task.spills.reuse_free_memory()
        return True

    def expect_kernels(self, work: Work) -> None:
        """The sink, or a later one, is likely to want them for this."""
        if self.may_use_kernels:
            from emberline.fusion.columns import expect

            expect(work)

    def report_kernels(self) -> None:
        """Tells the task's metrics that the sink has used them."""
        self.run.report(Choice("columns", "the records are in typed columns"), sink_only=True)

    def output(self, batches: Iterable[Batch]) -> Batches:
        """What an operator makes of this flow, which is taken to be about as much."""
        return Batches(batches, replace(self.run.plan.source, name=type(self.sink).__name__, batched=True))


def just(*records: Any) -> Batches:
    """A partition of a few records."""
    return Batches((Objects(records),), Source("summary", len(records)))
