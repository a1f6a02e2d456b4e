"""Reads a whole partition for `operators.numeric`, or finds out on the way that it is one for the tables."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

from emberline.fusion.pacing import MOST_RECORDS
from emberline.lineage.flow import Flow
from emberline.operators.columns import keys_and_values, packed_keys, part_of
from emberline.records.chunks import Chunk, Chunked, Grouped, Rows

if TYPE_CHECKING:
    from emberline.records.packed import Vector

_SHARE_OF_LIMIT = 0.25  # If it does not fit, tables fill while this is still held.


class Held:
    """`pairs` is the partition if its keys are numeric and it fits in memory. Either way, `flow` gives it again."""

    def __init__(self, flow: Flow, *, keys_only: bool = False, exact: bool = False) -> None:
        """With `keys_only` the records are themselves the keys, and `pairs` has no column of values."""
        self.pairs: Rows | None = None
        self.length = MOST_RECORDS
        """How many records to hand on at a time."""
        self._flow = flow
        self._read: deque[Chunk] = deque()
        self._unread: Iterator[Chunk] | None = None
        if not flow.small:
            self._gauge = flow.task.spills.gauge(share=_SHARE_OF_LIMIT)
            self._unread = flow.chunks()
            self._hold(self._unread, keys_only, exact)

    def ordinals(self) -> Vector | None:
        if self.pairs is None:
            return None
        from emberline.records.ordering import ordinals

        return ordinals(self.pairs.columns[0])

    def flow(self) -> Flow:
        """The records from the start. It lets go of each chunk as it gives it."""
        if self._unread is None:
            return self._flow
        self.release()
        again = (self._read.popleft() for _ in range(len(self._read)))
        return Flow(Chunked(chain(again, self._unread)), self._flow.partition, self._flow.task)

    def release(self) -> None:
        self.pairs = None
        self._gauge.release()

    def _hold(self, chunks: Iterator[Chunk], keys_only: bool, exact: bool) -> None:
        held, count = [], 0
        for chunk in chunks:
            self._read.append(chunk)
            count += len(chunk)
            if isinstance(chunk, Grouped):
                return
            keys, *values = (chunk,) if keys_only else keys_and_values(chunk, exact=exact)
            packed = packed_keys(keys, count)
            if packed is None or self._gauge.is_full(count):
                return
            held.append(Rows(packed, *values))
        if held:
            from emberline.records.packed import concatenate

            whole = concatenate(held)
            assert isinstance(whole, Rows)
            self.pairs, self.length = whole, part_of(count, self._gauge.piece_share(), 4 * MOST_RECORDS)
