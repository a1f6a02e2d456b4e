"""The three places where an engine that works on whole columns can stand in for Python. `choose` hands them out.

Each must give exactly what the Python loop, or the operators' tables, would give. Each may decline.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

from emberline.events.values import Execution
from emberline.fusion.savings import Work
from emberline.fusion.sinks import Combine, Fold
from emberline.fusion.steps import Step
from emberline.records.batch import Batch


class Input(Iterator[Batch]):
    """A run's non-empty batches. Those that an engine leaves in it go to the Python loop."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self._batches = filter(None, batches)
        self._given_back: list[Batch] = []

    def __next__(self) -> Batch:
        return self._given_back.pop() if self._given_back else next(self._batches)

    def give_back(self, batch: Batch) -> None:
        """Makes this the next batch."""
        if batch:
            self._given_back.append(batch)

    def peek(self) -> Batch | None:
        if (batch := next(self, None)) is not None:
            self.give_back(batch)
        return batch

    def take(self, most: int) -> Batch | None:
        """The start of the next batch."""
        if (batch := next(self, None)) is None:
            return None
        start, rest = batch.split_at(most)
        self.give_back(rest)
        return start


class Part(NamedTuple):
    """Records that have come out of an engine, and the steps that the Python loop is still to apply to them."""

    steps: tuple[Step, ...]
    records: Batch
    is_short: bool = False
    """Whether there are too few such records for inlining to pay."""


class Transform(Protocol):
    def __call__(self, batches: Input, execution: Execution) -> Iterator[Part]:
        """Applies a run's ops, in order. To give up for good, give back the rest of the current batch, and return."""


class Reduce(Protocol):
    def __call__(
        self,
        batches: Input,
        state: Fold | Combine,
        pause: Callable[[], None] | None,
        python: Callable[[Iterable[Batch]], None],
        execution: Execution,
    ) -> None:
        """Folds all the batches into `state`, itself or by calling `python`. `pause` may spill and empty the state."""


class KernelsPay(Protocol):
    def __call__(self, records: int, work: Work) -> bool:
        """Whether a sink should give these records to the kernels for columns."""
