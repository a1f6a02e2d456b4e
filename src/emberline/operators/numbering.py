"""Pairs records with numbers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any, ClassVar

from emberline.fusion import savings
from emberline.lineage.flow import Flow, Operator
from emberline.records.batch import Batch, Numbers
from emberline.records.tuples import is_typed, tuples


class Number(Operator, frozen=True):
    """Partition i's records get `starts[i]`, `starts[i] + stride`, and so on."""

    takes_all: ClassVar[bool] = False
    starts: Sequence[int]
    stride: int

    def apply(self, flow: Flow) -> Iterable[Any]:
        start = self.starts[flow.partition]
        if not flow.is_made:  # reading by batches would run users' functions early
            return zip(flow, count(start, self.stride))
        return flow.output(self._numbered(flow, start))

    def _numbered(self, flow: Flow, start: int) -> Iterator[Batch]:
        for batch in flow.batches():
            numbers = range(start, start + self.stride * len(batch), self.stride)
            start = numbers.stop
            if is_typed(batch) and flow.kernels_pay(len(batch), savings.NUMBERING):
                from emberline.compiler.kernels.moving import values_of

                yield tuples(batch, values_of(Numbers(numbers)))
            else:
                yield tuples(batch, numbers)
