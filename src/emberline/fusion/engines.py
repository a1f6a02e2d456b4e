"""The three places where an engine that works on whole columns can stand in for Python. `choose` hands them out.

Each must give exactly what the Python loop, or the operators' tables, would give. Each may decline.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from emberline.events.values import Execution
from emberline.fusion.sinks import Combine, Fold
from emberline.fusion.steps import Step
from emberline.records.batch import Batch, Strings

Positions = Sequence[int]
"""Best an `array("q")`."""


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


class Columns(Protocol):
    """The operations on typed columns that shuffle writes, distinct, groups, joins and sorts are written in."""

    name: str

    def admit(self, keys: Batch) -> Batch | None:
        """The keys in the form that the methods below take, or None if they are for Python's tables."""

    def moves(self, batch: Batch) -> bool:
        """Whether `take` and `concatenate` are quicker for this batch than going through its records."""

    def place(self, keys: Batch, count: int) -> Sequence[int] | None:
        """`shuffle.placement.reducer_of(portable_hash, count, key)` for each key."""

    def place_in_ranges(self, keys: Batch, bounds: Batch, ascending: bool) -> Sequence[int] | None:
        """`bisect_left(bounds, key)` for each key, or `len(bounds)` less that if not `ascending`."""

    def ids(self, keys: Batch) -> tuple[Positions, Positions] | None:
        """A number for each key, from 0 in order of first appearance, and the first position of each number."""

    def order(self, keys: Batch, ascending: bool) -> Positions | None:
        """The positions in order of their keys, and in their own order where those are equal."""

    def partition(self, numbers: Sequence[Sequence[int]], count: int) -> tuple[Positions, Positions]:
        """The positions, in all the sequences laid end to end, in stable order of their numbers; and `count + 1`
        offsets, between which each number's positions are.
        """

    def match(
        self, ids: Positions, count: int, lefts: int, keep_left: bool, keep_right: bool, length: int
    ) -> Iterator[tuple[Positions, Positions, Positions]] | None:
        """A join's rows, up to `length` at a time, as their ids, left positions and right positions.

        The first `lefts` ids are the left side's, and the others the right's. Rows go by id, then left, then right.
        `keep_left` keeps left records that have no match, with -1 for their right position.
        """

    def take(self, batch: Batch, positions: Positions) -> Batch:
        """The records at these positions, and None at -1. Any batch may come, with Python objects in it too."""

    def concatenate(self, batches: Sequence[Batch]) -> Batch:
        """As `records.batch.concatenate`."""

    def join_lines(self, lines: Strings) -> bytes:
        """Each string and a line feed."""
