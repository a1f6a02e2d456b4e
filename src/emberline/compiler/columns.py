"""Python's side of a kernel's columns: the words that describe a batch, and a builder for a kernel to fill.

After one word for its length, or a builder's capacity, each column has these:

| Column | Words |
|---|---|
| Numbers | The address of its values |
| Strings | The address of its offsets, the address that offset 0 stands for, and whether all is ASCII |
| Lists | The address of its offsets, the first offset, and then the words of its items |
| Nullables | The address of its flags, and then the words of its items |
| Structs | The words of each field |
"""

from __future__ import annotations

from array import array
from types import NoneType
from typing import Any

from emberline.compiler.memory import Buffer, address_of_bytes
from emberline.records.batch import NUMBER_CODES, Batch, Lists, Nullables, Nulls, Numbers, Strings, Structs
from emberline.records.convert import filler
from emberline.records.types import ListType, Never, Nullable, StructType, Type, field_names, field_values

BYTES_PER_ROW = 32
"""A builder has so many bytes of text, in each column of strings, for each row of its capacity."""


def word_count(type_: Type) -> int:
    if isinstance(type_, StructType):
        return sum(map(word_count, type_.fields))
    if isinstance(type_, ListType | Nullable):
        return (2 if isinstance(type_, ListType) else 1) + word_count(type_.item)
    return 3 if type_ in (str, bytes) else int(type_ in NUMBER_CODES)


def words_of(batch: Batch, type_: Type, kept: list[object]) -> list[int]:
    """For a batch that is in the layout of `type_`. The addresses are valid while `kept` is."""
    kept.append(batch)
    if isinstance(type_, StructType) and isinstance(batch, Structs):
        return [word for pair in zip(batch.columns, type_.fields, strict=True) for word in words_of(*pair, kept)]
    if isinstance(batch, Numbers) and batch.type is type_:
        kept.append(values := array("q", batch.values) if isinstance(batch.values, range) else batch.values)
        return [values.buffer_info()[0]]
    if isinstance(batch, Strings) and batch.kind is type_:
        start = address_of_bytes(batch.data, kept) - batch.offsets[0]
        return [batch.offsets.buffer_info()[0], start, type_ is bytes or batch.data.isascii()]
    if isinstance(type_, ListType) and isinstance(batch, Lists):
        return [batch.offsets.buffer_info()[0], batch.offsets[0], *words_of(batch.items, type_.item, kept)]
    if isinstance(type_, Nullable) and isinstance(batch, Nullables):
        return [batch.valid.buffer_info()[0], *words_of(batch.items, type_.item, kept)]
    if batch and type_ is not NoneType:
        raise TypeError(f"A kernel for {type_} was given a column of {batch.type}.")
    return [0] * word_count(type_)


class BatchBuilder:
    """Buffers for `capacity` records. Offsets say where the next goes, so a half-written one needs no undoing."""

    def __init__(self, type_: Type, capacity: int) -> None:
        self.type = type_
        self.capacity = capacity
        self.rows = 0
        self._column = _Column(type_, capacity)
        self.words = [capacity, *self._column.words()]

    def grow(self, factor: int = 2) -> None:
        self.capacity *= factor
        old, self._column = self._column, _Column(self.type, self.capacity)
        old.copy_to(self._column, self.rows)
        self.words = [self.capacity, *self._column.words()]

    def append(self, record: Any) -> bool:
        """False if it is not of the type, or there is no room."""
        try:
            self._column.write(self.rows, record)
        except (_NoFit, ValueError):  # also a huge integer, or half a surrogate pair
            return False
        self.rows += 1
        return True

    def batch(self, start: int, stop: int) -> Batch:
        """A copy of these rows."""
        return self._column.read(start, stop)

    def finish(self) -> Batch:
        """Empties the builder."""
        rows, self.rows = self.rows, 0
        return self.batch(0, rows)


class _NoFit(Exception):
    pass


class _Column:
    __slots__ = ("_capacity", "_code", "_data", "_main", "_parts", "_type", "_values")

    def __init__(self, type_: Any, capacity: int) -> None:
        self._type, self._capacity = type_, capacity
        is_text, is_nested = type_ in (str, bytes), isinstance(type_, ListType | Nullable)
        parts = type_.fields if isinstance(type_, StructType) else (type_.item,) if is_nested else ()
        self._parts = [_Column(part, capacity) for part in parts]
        self._code = "B" if isinstance(type_, Nullable) else "q" if is_text or is_nested else NUMBER_CODES.get(type_)
        if self._code:
            self._main = Buffer(8 * capacity + 8)
            self._values = self._main.cast(self._code)
        self._data = Buffer(BYTES_PER_ROW * capacity) if is_text else None

    def words(self) -> list[int]:
        own = [self._main.address] if self._code else []
        own += [self._data.address, self._type is bytes] if self._data else [0] * isinstance(self._type, ListType)
        return own + [word for part in self._parts for word in part.words()]

    def copy_to(self, other: _Column, rows: int) -> None:
        if self._code:
            other._values[: rows + 1] = self._values[: rows + 1]
        if self._data and other._data:
            other._data.bytes[: self._values[rows]] = self._data.bytes[: self._values[rows]]
        for mine, theirs in zip(self._parts, other._parts, strict=True):
            mine.copy_to(theirs, self._values[rows] if isinstance(self._type, ListType) else rows)

    def read(self, start: int, stop: int) -> Batch:
        type_ = self._type
        if isinstance(type_, StructType):
            return Structs([part.read(start, stop) for part in self._parts], type_.kind, type_.names)
        if not self._code:
            return Nulls(stop - start)
        has_offsets = self._data is not None or isinstance(type_, ListType)
        values = array(self._code)
        values.frombytes(self._values[start : stop + has_offsets].cast("B"))
        if self._data:
            return Strings(values, bytes(self._data.bytes[values[0] : values[-1]]), type_)
        if isinstance(type_, ListType):
            return Lists(values, self._parts[0].read(values[0], values[-1]), type_.kind)
        return Nullables(values, self._parts[0].read(start, stop)) if self._parts else Numbers(values)

    def write(self, row: int, value: Any) -> None:
        type_ = self._type
        if row >= self._capacity:
            raise _NoFit
        if isinstance(type_, Nullable):
            self._values[row] = value is not None
            self._parts[0].write(row, filler(type_.item) if value is None else value)
        elif type(value) is not getattr(type_, "kind", type_) or type_ is Never:
            raise _NoFit
        elif isinstance(type_, StructType):
            if field_names(value) != type_.names:
                raise _NoFit
            for part, field in zip(self._parts, field_values(value, type_.names), strict=True):
                part.write(row, field)
        elif isinstance(type_, ListType):
            for position, item in enumerate(value, start := self._values[row]):
                self._parts[0].write(position, item)
            self._values[row + 1] = start + len(value)
        elif self._data:
            content, start = value.encode() if type_ is str else value, self._values[row]
            if start + len(content) > self._data.size:
                raise _NoFit
            self._values[row + 1] = end = start + len(content)
            self._data.bytes[start:end] = content
        elif self._code:
            self._values[row] = value
