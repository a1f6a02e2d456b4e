"""Brings together all the records of each key, within bounded memory.

If the tables fit, keys come out in order of first appearance. If not, they are split by hash into parts on disk, and
each part is gathered in turn, the same way. Hashing needs no order among keys, so any hashable key will do.

Hashing cannot split one key. A group that is a large share of a full table is therefore moved to disk by itself, and
handed out as a `SpilledGroup`. Either way, a key's values keep their order.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from emberline.fusion import savings
from emberline.fusion.pacing import MOST_RECORDS
from emberline.fusion.plan import Batches, Source
from emberline.lineage.flow import Flow
from emberline.operators.buckets import Buckets, spill_parts
from emberline.operators.pairs import part_of
from emberline.operators.tables import GroupTable, Table
from emberline.records.tuples import is_typed
from emberline.shuffle.spill import Extent, SizeTracker
from emberline.shuffle.spilled_groups import SpilledGroup

_PARTS = 32
_MOST_LEVELS = 4  # by then a part is a millionth of the whole, unless its keys all have one hash
_HEAVY_SHARE = 8

_Overflow = dict[Any, SpilledGroup]


def gather(flows: Sequence[Flow], tables: Sequence[Table]) -> Iterator[tuple[Sequence[Table], int]]:
    """Gives full tables, one for each flow, with a fit length for their batches. No key is in two of these turns."""
    return _Level(tables, flows[0], [{} for _ in tables], 0).gather(flows)


class _Level:
    def __init__(self, tables: Sequence[Table], like: Flow, overflows: list[_Overflow], depth: int) -> None:
        self._tables = tables
        self._like, self._partition, self._task = like, like.partition, like.task
        self._spills = like.task.spills
        self._tracker: SizeTracker = self._spills.tracker()
        self._overflows = overflows
        self._depth = depth
        self._parts: list[list[list[Extent]]] = []  # by table, then by part
        self._heavy: dict[int, list[Any]] = {}  # by table: the keys whose values go straight to their overflow

    def gather(self, flows: Sequence[Flow]) -> Iterator[tuple[Sequence[Table], int]]:
        for table, flow in zip(self._tables, flows, strict=True):
            table.fill(flow, self._pause)
        if self._parts:
            self._spill()
            yield from self._gather_parts()
            return
        for table, overflow in zip(self._tables, self._overflows, strict=True):
            for key in [key for key in overflow if key in table.entries]:
                assert isinstance(table, GroupTable)
                overflow[key].take(table.groups()[key], self._values_per_batch())
                table.entries[key] = overflow.pop(key)
        yield self._tables, part_of(self._keys(), self._tracker.batch_share(), MOST_RECORDS)
        for table in self._tables:
            table.clear()
        self._tracker.release()

    def _gather_parts(self) -> Iterator[tuple[Sequence[Table], int]]:
        for extents_by_table in zip(*self._parts, strict=True):
            if any(extents_by_table):
                flows = [self._reread(extents) for extents in extents_by_table]
                successors = [table.successor() for table in self._tables]
                yield from _Level(successors, flows[0], self._overflows, self._depth + 1).gather(flows)

    def _reread(self, extents: list[Extent]) -> Flow:
        return Flow(Batches(map(self._spills.read, extents), Source("spill")), self._partition, self._task)

    def _pause(self) -> None:
        keys = self._keys()
        divisible = keys > 1 or isinstance(self._tables[0], GroupTable)
        if self._tracker.is_full(keys) and divisible and self._depth < _MOST_LEVELS:
            self._spill()

    def _spill(self) -> None:
        self._parts = self._parts or [[[] for _ in range(_PARTS)] for _ in self._tables]
        for side, table in enumerate(self._tables):
            if table:
                if isinstance(table, GroupTable):
                    self._move_heavy_groups(side, {} if table.bare else table.entries)
                self._partition_to_disk(table, self._parts[side])
                table.clear()
        self._tracker.emptied(spilled=True)

    def _partition_to_disk(self, table: Table, parts: list[list[Extent]]) -> None:
        buckets = Buckets(_PARTS, lambda part, batch: parts[part].extend(self._spills.write(batch)))
        for batch in table.batches(self._tracker.batch_share(), _PARTS * MOST_RECORDS):
            native = is_typed(batch) and self._like.kernels_pay(len(batch), savings.SPILLING)
            buckets.add(spill_parts(table.keys_of(batch), self._depth, _PARTS, native=native), batch, native=native)
            buckets.flush()

    def _move_heavy_groups(self, side: int, groups: dict[Any, list[Any]]) -> None:
        # Chosen only at the first spill: later, a key may have earlier values waiting in a part.
        if side not in self._heavy:
            total = sum(map(len, groups.values()))
            self._heavy[side] = [key for key, values in groups.items() if len(values) * _HEAVY_SHARE > total]
        length = self._values_per_batch() if self._heavy[side] else 0
        for key in self._heavy[side]:
            self._overflows[side].setdefault(key, SpilledGroup(self._spills)).take(groups[key], length)

    def _keys(self) -> int:
        return sum([len(table) for table in self._tables])

    def _values_per_batch(self) -> int:
        values = sum(table.value_count() for table in self._tables if isinstance(table, GroupTable))
        return part_of(values, self._tracker.batch_share(), 16 * MOST_RECORDS)
