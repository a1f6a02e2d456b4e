"""Holds whole partitions as columns for the kernels, or finds out on the way that they are for Python's tables."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from emberline.fusion import savings
from emberline.fusion.plan import Batches, Source
from emberline.lineage.flow import Flow
from emberline.operators.buckets import Buckets, spill_parts
from emberline.operators.pairs import explain_unhashable, keys_and_values, part_of, ungrouped
from emberline.records.batch import Batch, Structs
from emberline.records.convert import sampled_type
from emberline.records.tuples import is_grouped
from emberline.records.types import has_layout
from emberline.shuffle.spill import BYTES_PER_ENTRY, Extent

LONGEST_BATCH = 1 << 15

_SHARE_OF_LIMIT = 0.25  # The kernels need a few times as much again. So do tables, if they fill while this is held.
_MOST_UNGROUPED = 1 << 14
_BYTES_PER_UNGROUPED = 128  # A map task's first records may be grouped, and all the rest typed.
_BATCH_BYTES = 512
_PARTS = 32

InColumns = Callable[[Sequence[Structs], int], Iterator[Batch] | None]
"""Takes each side's keys and values, and a length for its batches. It gives None if Python must compare the keys."""
InTables = Callable[[Sequence[Flow]], Iterator[Batch]]


class ByKey:
    """An operation that needs all the records of a key at once, from one flow or several.

    What does not fit in memory is split by hash into parts on disk, and each part is then done in turn. Hashing cannot
    split one key, so a part that has most of the records goes to the tables, which can move a group to disk.
    """

    def __init__(self, in_columns: InColumns, in_tables: InTables, *, distinct: bool = False) -> None:
        """For `distinct` the records are themselves the keys, and there is no column of values."""
        self._in_columns, self._in_tables, self._distinct = in_columns, in_tables, distinct

    def run(self, flows: Sequence[Flow], salt: int = -2) -> Iterator[Batch]:
        if not any(flow.may_use_kernels for flow in flows):
            yield from self._in_tables(flows)
            return
        tracker = flows[0].task.spills.tracker(share=_SHARE_OF_LIMIT)
        sides = [_Side(flow, self._distinct) for flow in flows]
        is_full, suits = False, True
        for side in sides:
            while suits and not is_full and side.read():
                exact = all(each.is_typed for each in sides)
                suits, is_full = side.suits_kernels, tracker.is_full(sum([each.entries for each in sides]), exact=exact)
                if is_full and suits and self._distinct and _pays(sides) and side.drop_repeats():
                    tracker.emptied(spilled=False)
                    is_full = False
        count = sum([side.records for side in sides])
        if suits and all(side.held or is_full for side in sides) and _pays(sides):
            if is_full:
                tracker.emptied(spilled=True)
                yield from self._in_parts(sides, salt)
                return
            wholes = [side.whole() for side in sides]
            if (batches := self._in_columns(wholes, part_of(count, tracker.batch_share(), LONGEST_BATCH))) is not None:
                flows[0].report_kernels()
                yield from batches
                tracker.release()
                return
            del wholes
        tracker.release()
        yield from self._in_tables([side.again() for side in sides])

    def _in_parts(self, sides: Sequence[_Side], salt: int) -> Iterator[Batch]:
        counts = [0] * _PARTS
        parts = [side.split_to_disk(salt, counts) for side in sides]
        for part, count in enumerate(counts):
            if count:
                flows = [side.reread(own[part]) for side, own in zip(sides, parts, strict=True)]
                yield from self.run(flows, salt - 1) if 2 * count < sum(counts) else self._in_tables(flows)


def _pays(sides: Sequence[_Side]) -> bool:
    flow = max(sides, key=lambda side: (side.flow.may_use_kernels, side.records)).flow
    return flow.kernels_pay(sum([max(side.records, side.entries) for side in sides]), savings.GATHERING)


class _Side:
    def __init__(self, flow: Flow, distinct: bool) -> None:
        self.flow = flow
        self.held: deque[Structs] = deque()
        self.records = self._bytes = self._grouped = 0
        self.suits_kernels = self.is_typed = True
        self._distinct = distinct
        self._unread = flow.batches()

    @property
    def entries(self) -> int:
        return max(self.records // 2, self._bytes // BYTES_PER_ENTRY)

    def read(self) -> bool:
        """False at the end."""
        if (batch := next(self._unread, None)) is None:
            return False
        if is_grouped(batch) and not self._distinct:  # by a map task that ran in Python
            self._grouped += sum(map(len, keys_and_values(batch, exact=True)[1]))
            share = (self.flow.run.plan.source.bytes or 0) // _BYTES_PER_UNGROUPED
            if self._grouped > max(_MOST_UNGROUPED, share, self.records // 2):
                self._unread, self.suits_kernels = chain([batch], self._unread), False
                return True
            batch = ungrouped(batch)
        self._hold(columns := self._columns(batch))
        if len(self.held) == 1:
            self.suits_kernels = has_layout(sampled_type(columns.columns[0]))
        return True

    def whole(self) -> Structs:
        from emberline.compiler.kernels.moving import concatenate

        whole = concatenate(self.held)
        assert isinstance(whole, Structs)
        self.held = deque([whole])
        return whole

    def drop_repeats(self) -> bool:
        """Whether that frees at least half of what is held."""
        from emberline.operators.columnar import without_repeats

        before, unique = self.records, without_repeats(self.whole().columns[0])
        if unique is not None:
            self.held.clear()
            self.records = self._bytes = 0
            self._hold(Structs([unique]))
        return 2 * self.records <= before

    def again(self) -> Flow:
        """The records from the start. It lets go of each batch as it gives it."""
        flow = self.flow
        return Flow(flow.output(self._from_the_start()), flow.partition, flow.task, (), flow.sink)

    def split_to_disk(self, salt: int, counts: list[int]) -> list[list[Extent]]:
        parts: list[list[Extent]] = [[] for _ in counts]

        def write(part: int, batch: Batch) -> None:
            parts[part] += self.flow.task.spills.write(batch)
            counts[part] += len(batch)

        buckets, tracker = Buckets(_PARTS, write), self.flow.task.spills.tracker(16 << 20, _SHARE_OF_LIMIT)
        for batch in self._from_the_start():
            columns = self._columns(batch if self._distinct or not is_grouped(batch) else ungrouped(batch))
            try:
                numbers = spill_parts(columns.columns[0], salt, _PARTS, native=True)
            except TypeError:
                explain_unhashable(columns.columns[0], batch)
                raise
            buckets.add(numbers, columns.columns[0] if self._distinct else columns, native=True)
            if buckets.held >= 4 * LONGEST_BATCH or tracker.is_full(buckets.entries):
                buckets.flush()
                tracker.emptied(spilled=False)
        buckets.flush()
        tracker.release()
        return parts

    def reread(self, extents: list[Extent]) -> Flow:
        flow = self.flow
        batches = Batches(map(flow.task.spills.read, extents), Source("spill"))
        return Flow(batches, flow.partition, flow.task, (), flow.sink)

    def _columns(self, batch: Batch) -> Structs:
        return Structs([batch] if self._distinct else keys_and_values(batch, exact=False))

    def _hold(self, columns: Structs) -> None:
        self.held.append(columns)
        self.records += len(columns)
        self._bytes += columns.nbytes + _BATCH_BYTES
        self.is_typed = self.is_typed and has_layout(columns.type)

    def _from_the_start(self) -> Iterator[Batch]:
        while self.held:
            columns = self.held.popleft()
            batch = columns.columns[0] if self._distinct else columns
            if len(batch) <= LONGEST_BATCH:
                yield batch
            else:
                yield from (batch[start : start + LONGEST_BATCH] for start in range(0, len(batch), LONGEST_BATCH))
        yield from self._unread
