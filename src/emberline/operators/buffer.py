"""Reads a whole partition into typed columns, or finds out on the way that it is one for Python's tables."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from itertools import chain

from emberline.fusion.engines import Columns, Positions
from emberline.fusion.pacing import MOST_RECORDS
from emberline.lineage.flow import Flow
from emberline.operators.pairs import keys_and_values, part_of
from emberline.records.batch import Batch, Structs
from emberline.records.tuples import is_grouped

_SHARE_OF_LIMIT = 0.25  # If it does not fit, tables fill while this is still held.


class Buffer:
    """`pairs` is the partition, if `columns` admits its keys and it fits in memory. `flow` gives it again."""

    columns: Columns
    pairs: Structs | None = None
    length = MOST_RECORDS
    """How many records to hand on at a time."""

    def __init__(self, flow: Flow, *, keys_only: bool = False, exact: bool = False) -> None:
        """With `keys_only` the records are themselves the keys, and `pairs` has no column of values."""
        self._flow = flow
        self._read: deque[Batch] = deque()
        self._unread: Iterator[Batch] | None = None
        if flow.columns is not None:
            self.columns = flow.columns
            self._tracker = flow.task.spills.tracker(share=_SHARE_OF_LIMIT)
            self._unread = flow.batches()
            self._fill(self._unread, keys_only, exact)

    def take(self, records: Batch, positions: Positions) -> Iterator[Batch]:
        """The last use of the buffer: the records at these positions, in batches."""
        for start in range(0, len(positions), self.length):
            yield self.columns.take(records, positions[start : start + self.length])
        self.finish()

    def finish(self) -> None:
        self._flow.report_columns()
        self._tracker.release()

    def flow(self) -> Flow:
        """The records from the start. It lets go of each batch as it gives it."""
        flow = self._flow
        if self._unread is None:
            return flow
        self.pairs = None
        self._tracker.release()
        again = (self._read.popleft() for _ in range(len(self._read)))
        return Flow(flow.output(chain(again, self._unread)), flow.partition, flow.task)

    def _fill(self, batches: Iterator[Batch], keys_only: bool, exact: bool) -> None:
        held, count = [], 0
        for batch in batches:
            self._read.append(batch)
            count += len(batch)
            if is_grouped(batch):
                return
            keys, *values = (batch,) if keys_only else keys_and_values(batch, exact=exact)
            admitted = self.columns.admit(keys)
            if admitted is None or self._tracker.is_full(count):
                return
            held.append(Structs([admitted, *values]))
        if held:
            whole = self.columns.concatenate(held)
            assert isinstance(whole, Structs)
            self.pairs, self.length = whole, part_of(count, self._tracker.batch_share(), 4 * MOST_RECORDS)
