"""The three places where an engine that works on whole columns can stand in for Python. `choose` hands them out.

Each must give exactly what the Python loop, or the operators' tables, would give. Each may decline.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

from emberline.events.values import Execution
from emberline.fusion.sinks import State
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
        self._given_back.append(batch)


class Transform(Protocol):
    def __call__(
        self, batches: Input, python: Callable[[Batch], Iterator[Batch]], execution: Execution
    ) -> Iterator[Batch]:
        """The outputs of a run's ops, in order. The ops must have no effects.

        `python(records)` gives the Python loop's outputs for any slice of a batch, or those up to its error and then
        that error. To give up for good, give back what is left of the current batch, and return.
        """


class Reduce(Protocol):
    def __call__(
        self, batches: Iterator[Batch], state: State | None, pause: Callable[[], None] | None, execution: Execution
    ) -> Iterator[Batch]:
        """Takes in the batches for a sink that has a `reduction`, and yields what it leaves to Python.

        Python has folded each such batch into `state` before this is resumed. So `state` must hold all that went before
        (a value, or entries in first-seen order) at each `yield`, at each call of `pause`, which may spill and empty
        it, and at the end. A sum, an extreme or a top has no `state`: yield fewer records that give the same result.
        """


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
