"""The one form in which records travel: a batch, which is a sequence of records held as columns.

The layouts are Arrow's, with 64-bit offsets, except that a flag takes a byte and not a bit, and that a slice's data
starts at its first offset and not at 0. Both let a batch be cut, or a half-written record dropped, with no arithmetic.
A batch may be shared with the cache: read it, never change it. Reading a typed column makes fresh Python objects.
"""

from __future__ import annotations

import io
from array import array
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice, repeat, starmap
from operator import itemgetter, sub
from types import NoneType
from typing import TYPE_CHECKING, Any, overload

from emberline.records.types import ListType, Never, Nullable, StructType, Type, is_row

NUMBER_CODES: dict[Type, str] = {int: "q", float: "d", bool: "B"}
_MOST_WIDENED_BYTES = 4 << 20  # A StringIO takes four bytes for each character.


if TYPE_CHECKING:
    _Sequence = Sequence[Any]
else:
    _Sequence = object


class Batch(_Sequence):
    """A `Sequence` by registration, because `isinstance` is several times slower for a subclass of an ABC."""

    __slots__ = ()

    @property
    def type(self) -> Type:
        raise NotImplementedError

    @property
    def nbytes(self) -> int:
        """The size of its buffers. Of Python objects, only the pointers count."""
        raise NotImplementedError

    def slice(self, start: int, stop: int) -> Batch:
        """`0 <= start <= stop <= len(self)`."""
        raise NotImplementedError

    def split_at(self, count: int) -> tuple[Batch, Batch]:
        """Up to so many records, and the others."""
        length = len(self)
        return (self, Nulls(0)) if length <= count else (self.slice(0, count), self.slice(count, length))

    def take(self, positions: Sequence[int]) -> Batch:
        """The records at these positions."""
        return Objects(_pick(list(self), positions))

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: _Slice) -> Batch: ...
    def __getitem__(self, index: int | _Slice) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, int):
            return next(iter(self.slice(chosen, chosen + 1)))
        return self.slice(chosen.start, max(chosen.start, chosen.stop)) if chosen.step == 1 else self.take(chosen)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.__class__, tuple([getattr(self, name) for name in self.__slots__])  # type: ignore[var-annotated]


Sequence.register(Batch)  # type: ignore[type-abstract]
_Slice = slice
_Class = type


class Objects(Batch):
    """Python objects of any kind."""

    __slots__ = ("items",)

    def __init__(self, items: Sequence[Any]) -> None:
        self.items = items

    @property
    def type(self) -> Type:
        return object

    @property
    def nbytes(self) -> int:
        return 8 * len(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)

    def slice(self, start: int, stop: int) -> Batch:
        return self.__class__(self.items[start:stop])

    def take(self, positions: Sequence[int]) -> Batch:
        return self.__class__(_pick(self.items, positions))

    def __getitem__(self, index: Any) -> Any:
        return self.items[index] if type(index) is int else super().__getitem__(index)


class Groups(Objects):
    """A column of values that have been gathered by key: each item is a list of them, which is the reader's to keep."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return Groups, (self.items,)


class Numbers(Batch):
    """Integers, floats or bools, in an array of `NUMBER_CODES`. A range stands for its integers."""

    __slots__ = ("values",)

    def __init__(self, values: array[Any] | range) -> None:
        self.values = values

    @property
    def type(self) -> Type:
        code = getattr(self.values, "typecode", "q")
        return int if code == "q" else float if code == "d" else bool

    @property
    def nbytes(self) -> int:
        return len(self.values) * getattr(self.values, "itemsize", 0)

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Any]:
        return map(bool, self.values) if self.type is bool else iter(self.values)

    def slice(self, start: int, stop: int) -> Batch:
        return Numbers(self.values[start:stop])

    def take(self, positions: Sequence[int]) -> Batch:
        return Numbers(array(NUMBER_CODES[self.type], _pick(self.values, positions)))


class Strings(Batch):
    """Record `i` is the bytes of `data` between offsets `i` and `i + 1`: valid UTF-8, unless `kind` is bytes."""

    __slots__ = ("offsets", "data", "kind")  # noqa: RUF023  # in the order of the arguments

    def __init__(self, offsets: array[int], data: bytes, kind: _Class = str) -> None:
        self.offsets = offsets
        self.data = data
        self.kind = kind

    @property
    def type(self) -> Type:
        return self.kind

    @property
    def nbytes(self) -> int:
        return 8 * len(self.offsets) + len(self.data)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[Any]:
        sizes = map(sub, self.offsets[1:], self.offsets)  # Reading is much quicker than slicing.
        if self.kind is str and len(self.data) <= _MOST_WIDENED_BYTES and self.data.isascii():
            return map(io.StringIO(self.data.decode()).read, sizes)
        values = map(io.BytesIO(self.data).read, sizes)
        return map(bytes.decode, values) if self.kind is str else values

    def slice(self, start: int, stop: int) -> Batch:
        offsets, origin = self.offsets[start : stop + 1], self.offsets[0]
        return Strings(offsets, self.data[offsets[0] - origin : offsets[-1] - origin], self.kind)


class Lists(Batch):
    """Record `i` is a `kind` of the `items` between offsets `i` and `i + 1`."""

    __slots__ = ("offsets", "items", "kind")  # noqa: RUF023

    def __init__(self, offsets: array[int], items: Batch, kind: _Class = list) -> None:
        self.offsets = offsets
        self.items = items
        self.kind = kind

    @property
    def type(self) -> Type:
        return ListType(self.items.type if self.items else Never, self.kind)

    @property
    def nbytes(self) -> int:
        return 8 * len(self.offsets) + self.items.nbytes

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[Any]:
        lists = _cut(list(self.items), self.offsets)
        return lists if self.kind is list else map(self.kind, lists)

    def slice(self, start: int, stop: int) -> Batch:
        offsets, origin = self.offsets[start : stop + 1], self.offsets[0]
        return Lists(offsets, self.items.slice(offsets[0] - origin, offsets[-1] - origin), self.kind)


class Structs(Batch):
    """One column for each field. A reader that knows this need not build the records at all."""

    __slots__ = ("columns", "kind", "names")

    def __init__(self, columns: Sequence[Batch], kind: _Class = tuple, names: tuple[str, ...] = ()) -> None:
        self.columns = columns
        self.kind = kind
        self.names = names

    @property
    def type(self) -> Type:
        return StructType(tuple([column.type for column in self.columns]), self.kind, self.names)

    @property
    def nbytes(self) -> int:
        return sum([column.nbytes for column in self.columns])

    def __len__(self) -> int:
        return len(self.columns[0])

    def __iter__(self) -> Iterator[Any]:
        return build_structs(self.kind, self.names, zip(*self.columns, strict=False))

    def slice(self, start: int, stop: int) -> Batch:
        return Structs([column.slice(start, stop) for column in self.columns], self.kind, self.names)

    def take(self, positions: Sequence[int]) -> Batch:
        return Structs([column.take(positions) for column in self.columns], self.kind, self.names)


class Nullables(Batch):
    """Record `i` is None where `valid[i]` is 0. `items` has a filler there."""

    __slots__ = ("valid", "items")  # noqa: RUF023

    def __init__(self, valid: array[int], items: Batch) -> None:
        self.valid = valid
        self.items = items

    @property
    def type(self) -> Type:
        return Nullable(self.items.type)

    @property
    def nbytes(self) -> int:
        return len(self.valid) + self.items.nbytes

    def __len__(self) -> int:
        return len(self.valid)

    def __iter__(self) -> Iterator[Any]:
        return map(tuple.__getitem__, zip(repeat(None), self.items), self.valid)

    def slice(self, start: int, stop: int) -> Batch:
        return Nullables(self.valid[start:stop], self.items.slice(start, stop))


class Nulls(Batch):
    """Only None."""

    __slots__ = ("length",)

    def __init__(self, length: int) -> None:
        self.length = length

    @property
    def type(self) -> Type:
        return NoneType

    @property
    def nbytes(self) -> int:
        return 0

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Any]:
        return repeat(None, self.length)

    def slice(self, start: int, stop: int) -> Batch:
        return Nulls(stop - start)

    def take(self, positions: Sequence[int]) -> Batch:
        return Nulls(len(positions))


def batch_of(records: Sequence[Any]) -> Batch:
    """The records as they are, with no look at any of them."""
    if type(records) is list or type(records) is tuple:
        return Objects(records)
    if isinstance(records, range) and max(abs(records.start), abs(records.stop), abs(records.step)) < 1 << 62:
        return Numbers(records)
    if isinstance(records, array) and records.typecode in "qd":
        return Numbers(records)
    return records if isinstance(records, Batch) else Objects(records)


def items_of(records: Sequence[Any]) -> Sequence[Any]:
    """The records in a sequence that Python indexes at C speed."""
    if type(records) is list or type(records) is tuple or not isinstance(records, Batch):
        return records
    if isinstance(records, Objects):
        return records.items
    return records.values if isinstance(records, Numbers) and records.type is not bool else list(records)


def concatenate(batches: Sequence[Batch]) -> Batch:
    """One batch for several. Structs and numbers that are alike stay in columns."""
    first = batches[0]
    if len(batches) == 1:
        return first
    structs = [batch for batch in batches if isinstance(batch, Structs)]
    if len(structs) == len(batches) and len({(each.kind, each.names, len(each.columns)) for each in structs}) == 1:
        columns = zip(*[each.columns for each in structs], strict=True)
        return Structs(list(map(concatenate, columns)), structs[0].kind, structs[0].names)
    numbers = [batch for batch in batches if isinstance(batch, Numbers) and batch.type is first.type]
    if len(numbers) == len(batches):
        values = array(NUMBER_CODES[first.type])
        for each in numbers:
            values.extend(each.values)
        return Numbers(values)
    return (Groups if isinstance(first, Groups) else Objects)(list(chain.from_iterable(batches)))


def build_structs(kind: type, names: tuple[str, ...], rows: Iterator[tuple[Any, ...]]) -> Iterator[Any]:
    if kind is tuple:
        return rows
    if kind.__module__ == "datetime":
        return starmap(kind, rows)
    if issubclass(kind, tuple) and not is_row(kind):
        return map(partial(tuple.__new__, kind), rows)
    if is_row(kind):
        return map(partial(_build_row, kind, names), rows)
    fields = map(dict, map(zip, repeat(names), rows))
    return fields if kind is dict else map(partial(_build_instance, kind), fields)


def _build_row(kind: type[tuple[Any, ...]], names: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    row = tuple.__new__(kind, values)
    vars(row)["__fields__"] = list(names)
    return row


def _build_instance(kind: type, fields: dict[str, Any]) -> Any:
    instance: Any = object.__new__(kind)
    vars(instance).update(fields)
    return instance


def _pick(items: Sequence[Any], positions: Sequence[int]) -> Sequence[Any]:
    return itemgetter(*positions)(items) if len(positions) > 1 else [items[position] for position in positions]


def _cut(whole: Sequence[Any], offsets: array[int]) -> Iterator[Any]:
    edges = [offset - offsets[0] for offset in offsets] if offsets[0] else offsets.tolist()
    return map(whole.__getitem__, map(slice, edges, islice(edges, 1, None)))
