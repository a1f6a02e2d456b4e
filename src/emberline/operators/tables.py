"""The three ways in which records are gathered by key, on either side of a shuffle."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any

from emberline.fusion.sinks import Combine
from emberline.fusion.steps import Function
from emberline.lineage.flow import Flow
from emberline.operators.columns import cut, explain_unhashable, keys_and_values, part_of
from emberline.records.chunks import Chunk, Grouped, Rows, picker


class Table:
    """A dict being filled. `pieces` gives its contents in a form that `successor()` can take in again."""

    def __init__(self) -> None:
        self.entries: dict[Any, Any] = {}

    def add(self, chunk: Chunk) -> None:
        raise NotImplementedError

    def fill(self, flow: Flow, pause: Callable[[], None]) -> None:
        """Takes in a whole flow. `pause` may empty the entries."""
        for chunk in flow.chunks():
            self.add(chunk)
            pause()

    def records(self, length: int) -> Iterator[Chunk]:
        """The entries as records, `length` at a time."""
        return cut(length, self.entries, self.entries.values())

    def pieces(self, share: float, most: int) -> Iterator[Chunk]:
        """Each piece is about `share` of the table, and has at most `most` keys."""
        return self.records(part_of(len(self.entries), share, most))

    def keys_of(self, piece: Chunk) -> Chunk:
        assert isinstance(piece, Rows)
        return piece.columns[0]

    def successor(self) -> Table:
        return type(self)()


class UniqueTable(Table):
    """Distinct records, in order of first appearance."""

    def add(self, chunk: Chunk) -> None:
        try:
            deque(map(self.entries.setdefault, chunk), maxlen=0)
        except TypeError:
            explain_unhashable(chunk, chunk)
            raise

    def records(self, length: int) -> Iterator[Chunk]:
        return (piece.columns[0] for piece in cut(length, self.entries))

    def keys_of(self, piece: Chunk) -> Chunk:
        return piece


class GroupTable(Table):
    """Each key's values, in a list."""

    bare = False
    """Whether, for now, each key has one value and no list."""

    def __init__(self, exact: bool = False) -> None:
        self.entries = defaultdict(list)
        self._exact = exact
        self._keys_are_mostly_new = True

    def add(self, chunk: Chunk) -> None:
        keys, values = keys_and_values(chunk, exact=self._exact)
        try:
            if isinstance(chunk, Grouped):
                self._add_groups(keys, values)
            else:
                self._add_values(keys, values)
        except TypeError:
            explain_unhashable(keys, chunk)
            raise

    def groups(self) -> dict[Any, list[Any]]:
        return self.entries

    def pieces(self, share: float, most: int) -> Iterator[Chunk]:
        if share >= 1:
            return cut(most, self.entries, self.entries.values(), kind=Grouped)
        return self._pieces_by_values(max(1, int(self.value_count() * share)), most)

    def value_count(self) -> int:
        return sum(map(len, self.entries.values()))

    def _add_groups(self, keys: Chunk, groups: Chunk) -> None:
        entries = self.groups()
        for key, group in zip(keys, groups, strict=True):
            if (held := entries.setdefault(key, group)) is not group:
                held += group

    def _add_values(self, keys: Chunk, values: Chunk) -> None:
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
            deque(map(list.append, picker(keys)(entries), values), maxlen=0)
        self._keys_are_mostly_new = 4 * (len(entries) - before) > len(keys)

    def _pieces_by_values(self, room: int, most: int) -> Iterator[Chunk]:
        """Groups can differ wildly in size, so pieces are measured in values, and a large group spans several."""
        keys, groups, held = list[Any](), list[Any](), 0
        for key, values in self.entries.items():
            for start in range(0, len(values) or 1, room):
                keys.append(key)
                groups.append(values if len(values) <= room else values[start : start + room])
                held += len(groups[-1])
                if held >= room or len(keys) == most:
                    yield Grouped(keys, groups)
                    keys, groups, held = [], [], 0
        if keys:
            yield Grouped(keys, groups)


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

    def pieces(self, share: float, most: int) -> Iterator[Chunk]:
        return Table.pieces(self, share, most) if self.bare else super().pieces(share, most)

    def value_count(self) -> int:
        return len(self.entries) if self.bare else super().value_count()

    def _add_values(self, keys: Chunk, values: Chunk) -> None:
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

    def successor(self) -> CombineTable:
        return CombineTable(None, self._merge_combiners, self._merge_combiners)
