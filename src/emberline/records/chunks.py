"""The forms in which records travel between the parts of a task.

A partition is any iterable of records. One that arrives in pieces says so by being `Chunked`, which lets a consumer
loop over each piece directly, and do its bookkeeping between pieces and not between records.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, repeat
from operator import itemgetter
from typing import Any, overload


class Rows(Sequence[tuple[Any, ...]]):
    """Plain tuples of one length, held as columns. A consumer that knows this need not build the tuples at all."""

    __slots__ = ("columns",)

    def __init__(self, *columns: Sequence[Any]) -> None:
        self.columns = columns

    def __len__(self) -> int:
        return len(self.columns[0])

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return zip(*self.columns, strict=False)

    @overload
    def __getitem__(self, index: int) -> tuple[Any, ...]: ...
    @overload
    def __getitem__(self, index: slice) -> Rows: ...
    def __getitem__(self, index: int | slice) -> tuple[Any, ...] | Rows:
        picked = [column[index] for column in self.columns]
        return type(self)(*picked) if isinstance(index, slice) else tuple(picked)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.columns


class Grouped(Rows):
    """Rows of a key and a list of its values, as opposed to a key and one value. The lists are the reader's to keep."""

    __slots__ = ()

    def pairs(self) -> Rows:
        keys, groups = self.columns
        return Rows(list(chain.from_iterable(map(repeat, keys, map(len, groups)))), list(chain.from_iterable(groups)))


Chunk = Sequence[Any]
"""A list, tuple, range, array or `Rows`. It may be shared with the cache: read it, never change it."""

Layout = tuple["Layout", ...]
"""How a chunk is made of *fields*, its innermost columns: the layouts of its columns, or `()` if it is one field."""

DEEPEST_LAYOUT = 4


def take_apart(chunk: Chunk, fields: list[Chunk], depth: int = DEEPEST_LAYOUT) -> Layout:
    """Appends the chunk's fields to `fields`."""
    if depth and isinstance(chunk, Rows):
        return tuple([take_apart(column, fields, depth - 1) for column in chunk.columns])
    fields.append(chunk)
    return ()


def put_together(layout: Layout, fields: Iterator[Chunk]) -> Chunk:
    return Rows(*[put_together(column, fields) for column in layout]) if layout else next(fields)


def picker(keys: Sequence[Any]) -> Callable[[Any], Sequence[Any]]:
    """A function that looks up all the keys, or positions, in one C call."""
    return itemgetter(*keys) if len(keys) > 1 else lambda container: [container[key] for key in keys]


SMALL_RECORDS = 1024
SMALL_BYTES = 8 << 10


class Chunked:
    """A partition's records in pieces, to be read once. `small` says that there is too little to tune for."""

    __slots__ = ("chunks", "count", "small")

    def __init__(self, chunks: Iterable[Chunk], small: bool = False, count: Callable[[], int] | None = None) -> None:
        """`count` may be called in place of reading the chunks, if it can tell their total length more cheaply."""
        self.chunks = chunks
        self.small = small
        self.count = count

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.chunks)
