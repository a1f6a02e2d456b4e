"""The three ways in which records are gathered by key, on either side of a shuffle."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any

from emberline.fusion.sinks import Combine
from emberline.fusion.steps import Function
from emberline.lineage.flow import Flow
from emberline.operators.pairs import cut, explain_unhashable, keys_and_values, part_of
from emberline.records.batch import Batch, Groups, items_of
from emberline.records.tuples import columns_of, is_grouped, picker, tuples


class Table:
    """A dict being filled. `batches` gives its contents in a form that `successor()` can take in again."""

    def __init__(self) -> None:
        self.entries: dict[Any, Any] = {}

    def __len__(self) -> int:
        return len(self.entries)

    def clear(self) -> None:
        self.entries.clear()

    def add(self, batch: Batch) -> None:
        raise NotImplementedError

    def fill(self, flow: Flow, pause: Callable[[], None]) -> None:
        """Takes in a whole flow. `pause` may empty the entries."""
        for batch in flow.batches():
            self.add(batch)
            pause()

    def records(self, length: int) -> Iterator[Batch]:
        """The entries as records, `length` at a time."""
        return cut(length, self.entries, self.entries.values())

    def batches(self, share: float, most: int) -> Iterator[Batch]:
        """Each batch is about `share` of the table, and has at most `most` keys."""
        return self.records(part_of(len(self), share, most))

    def keys_of(self, batch: Batch) -> Batch:
        return columns_of(batch)[0]

    def successor(self) -> Table:
        return type(self)()


class UniqueTable(Table):
    """Distinct records, in order of first appearance."""

    def add(self, batch: Batch) -> None:
        try:
            deque(map(self.entries.setdefault, batch), maxlen=0)
        except TypeError:
            explain_unhashable(batch, batch)
            raise

    def records(self, length: int) -> Iterator[Batch]:
        return (batch.columns[0] for batch in cut(length, self.entries))

    def keys_of(self, batch: Batch) -> Batch:
        return batch


class GroupTable(Table):
    """Each key's values, in a list."""

    bare = False
    """Whether, for now, each key has one value and no list."""

    def __init__(self, exact: bool = False) -> None:
        self.entries = defaultdict(list)
        self._exact = exact
        self._keys_are_mostly_new = True

    def add(self, batch: Batch) -> None:
        keys, values = keys_and_values(batch, exact=self._exact)
        try:
            if is_grouped(batch):
                self._add_groups(keys, values)
            else:
                self._add_values(keys, values)
        except TypeError:
            explain_unhashable(keys, batch)
            raise

    def groups(self) -> dict[Any, list[Any]]:
        return self.entries

    def batches(self, share: float, most: int) -> Iterator[Batch]:
        if share >= 1:
            whole = cut(most, self.entries, self.entries.values())
            return (tuples(batch.columns[0], Groups(items_of(batch.columns[1]))) for batch in whole)
        return self._batches_by_values(max(1, int(self.value_count() * share)), most)

    def value_count(self) -> int:
        return sum(map(len, self.entries.values()))

    def _add_groups(self, keys: Batch, groups: Batch) -> None:
        entries = self.groups()
        for key, group in zip(keys, groups, strict=True):
            if (held := entries.setdefault(key, group)) is not group:
                held += group

    def _add_values(self, keys: Batch, values: Batch) -> None:
        entries = self.entries
        before = len(entries)
        if self._keys_are_mostly_new:
            get = entries.get
            for key, value in zip(keys, values, strict=True):
                if (group := get(key)) is None:
                    entries[key] = [value]
                else:
                    group.append(value)
        else:
            deque(map(list.append, picker(items_of(keys))(entries), values), maxlen=0)
        self._keys_are_mostly_new = 4 * (len(entries) - before) > len(keys)

    def _batches_by_values(self, room: int, most: int) -> Iterator[Batch]:
        """Groups can differ wildly in size, so batches are measured in values, and a large group spans several."""
        keys, groups, held = list[Any](), list[Any](), 0
        for key, values in self.entries.items():
            for start in range(0, len(values) or 1, room):
                keys.append(key)
                groups.append(values if len(values) <= room else values[start : start + room])
                held += len(groups[-1])
                if held >= room or len(keys) == most:
                    yield tuples(keys, Groups(groups))
                    keys, groups, held = [], [], 0
        if keys:
            yield tuples(keys, Groups(groups))


class JoinTable(GroupTable):
    """One side of a join. Such a side often has no key twice, so it holds bare values until it meets a second."""

    def __init__(self) -> None:
        super().__init__()
        self.bare = True

    def groups(self) -> dict[Any, list[Any]]:
        if self.bare:
            entries = self.entries
            for key, only in entries.items():
                entries[key] = [only]
            self.bare = False
        return self.entries

    def batches(self, share: float, most: int) -> Iterator[Batch]:
        return Table.batches(self, share, most) if self.bare else super().batches(share, most)

    def value_count(self) -> int:
        return len(self.entries) if self.bare else super().value_count()

    def _add_values(self, keys: Batch, values: Batch) -> None:
        if self.bare:
            entries = self.entries
            before = len(entries)
            deque(map(entries.setdefault, keys, values), maxlen=0)
            if len(entries) == before + len(keys):
                return
            while len(entries) > before:
                entries.popitem()
            self.groups()
        super()._add_values(keys, values)


class CombineTable(Table):
    """One combiner for each key. Its loop is generated, with the user's functions and the flow's steps in it."""

    def __init__(self, create: Function | None, merge: Function, merge_combiners: Function) -> None:
        super().__init__()
        self._sink = Combine(create, merge, self.entries)
        self._merge_combiners = merge_combiners

    def fill(self, flow: Flow, pause: Callable[[], None]) -> None:
        flow.drain(self._sink, pause)

    def __len__(self) -> int:
        return len(self._sink.native or self.entries)

    def clear(self) -> None:
        (self._sink.native or self.entries).clear()

    def records(self, length: int) -> Iterator[Batch]:
        return self._sink.native.batches(length) if self._sink.native else super().records(length)

    def successor(self) -> CombineTable:
        return CombineTable(None, self._merge_combiners, self._merge_combiners)
