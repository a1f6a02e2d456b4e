"""Pairs records with numbers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any, ClassVar

from emberline.lineage.flow import Flow, Operator
from emberline.records.batch import Batch
from emberline.records.tuples import tuples


class Number(Operator, frozen=True):
    """Partition i's records get `starts[i]`, `starts[i] + stride`, and so on."""

    takes_all: ClassVar[bool] = False
    starts: Sequence[int]
    stride: int

    def apply(self, flow: Flow) -> Iterable[Any]:
        start = self.starts[flow.partition]
        if not flow.is_made:  # reading by batches would run users' functions early
            return zip(flow, count(start, self.stride))
        return flow.output(self._numbered(flow.batches(), start))

    def _numbered(self, batches: Iterator[Batch], start: int) -> Iterator[Batch]:
        for batch in batches:
            numbers = range(start, start + self.stride * len(batch), self.stride)
            start = numbers.stop
            yield tuples(batch, numbers)
