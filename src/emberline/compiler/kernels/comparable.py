"""Keys of any layout, as one of two kinds of column that are equal and ordered as the keys are: integers, or bytes.

Integers and strings are that already. Any other key is written as its fields, end to end:

| Field | Bytes |
|---|---|
| A number | Eight, with the most significant first, and changed so that they sort as unsigned |
| A bool | One |
| A string | Its own, with 255 after each 0, and then 0 and 0 |
| An optional value | 0 for None, or else 1 and the value |
| A tuple whose length varies | 1 before each item, and then 0 |
"""

from __future__ import annotations

from array import array
from typing import NamedTuple

from emberline.compiler.kernels.moving import origin, shifted, take, values_of
from emberline.compiler.library import Library, address, at, blank, put, upwards, zeros
from emberline.compiler.primitives.machine import (
    load_byte,
    load_word,
    move,
    select,
    shift_right,
    store_byte,
    store_word,
    swap_bytes,
)
from emberline.compiler.table import machine
from emberline.records.batch import Batch, Lists, Nullables, Nulls, Numbers, Strings, Structs
from emberline.records.conform import in_layout

SIGN = -(1 << 63)
INFINITY = 0x7FF << 52
_INT, _FLOAT, _BOOL, _STRING, _OPTIONAL, _ITEMS = range(6)
_FIELD_BYTES = 24
_COMPARISONS = ("__eq__", "__ne__", "__lt__", "__gt__", "__hash__", "__iter__", "__len__")
library = Library()


class Comparable(NamedTuple):
    """`words` are the integers if `origin` is 0, and otherwise offsets from it."""

    keys: Batch
    """In the layout of their type."""
    words: array[int]
    origin: int
    is_ordered: bool
    """Python refuses to order None."""
    kept: object = None


def comparable(keys: Batch) -> Comparable | None:
    """None if only Python can compare them: they are of several types, or of a class's own, or one is NaN."""
    if (typed := in_layout(keys)) is None:
        return None
    if isinstance(typed, Strings):
        return Comparable(typed, typed.offsets, origin(typed), True)
    if isinstance(typed, Numbers) and typed.type is int:
        return Comparable(typed, values_of(typed), 0, True)
    fields = _Fields()
    if not fields.add(typed) or (encoded := fields.encode(len(typed))) is None:
        return None
    return Comparable(typed, encoded[0], address(encoded[1]), not fields.has_none, encoded[1])


def is_plain_tuple(kind: type) -> bool:
    """Whether it is compared and hashed as a tuple is."""
    return all(getattr(kind, name, None) is getattr(tuple, name) for name in _COMPARISONS)


class _Fields:
    """Three words for each: its kind, the address of its values, and a string's origin or what None skips."""

    def __init__(self) -> None:
        self.words = array("q")
        self.most_bytes = 0
        self.has_none = False
        self._kept: list[object] = []

    def encode(self, count: int) -> tuple[array[int], bytes] | None:
        """Offsets and data, unless there is a NaN."""
        offsets, data = zeros(count + 1), blank(self.most_bytes)
        return (offsets, data) if _encode(self.words, 8 * len(self.words), count, offsets, data) else None

    def add(self, column: Batch) -> bool:
        if isinstance(column, Structs):
            return (is_plain_tuple(column.kind) or column.kind.__module__ == "datetime") and all(
                map(self.add, column.columns)
            )
        self.most_bytes += 8 * len(column)
        if isinstance(column, Numbers):
            self._kept.append(values := values_of(column))
            self.words.extend([{"q": _INT, "d": _FLOAT, "B": _BOOL}[values.typecode], address(values), 0])
        elif isinstance(column, Strings):
            self.words.extend([_STRING, address(column.offsets), origin(column)])
            self.most_bytes += 2 * len(column.data)
        elif isinstance(column, Nullables):
            self.has_none |= 0 in column.valid.tobytes()
            self.words.extend([_OPTIONAL, address(column.valid), 0])
            start = len(self.words)
            if not self.add(column.items):
                return False
            self.words[start - 1] = 8 * (len(self.words) - start)
        elif isinstance(column, Lists):
            return column.kind is tuple and self._add_items(column)
        else:
            self.has_none |= bool(column)
            return isinstance(column, Nulls)
        return True

    def _add_items(self, column: Lists) -> bool:
        count, items = len(column.items), _Fields()
        marked = Nullables(array("B", [1]) * count, column.items)
        if not items.add(marked) or (encoded := items.encode(count)) is None:
            return False
        ends = take(Numbers(encoded[0]), shifted(column.offsets, -column.offsets[0]))
        assert isinstance(ends, Numbers)
        self._kept += ends, encoded
        self.words.extend([_ITEMS, address(values_of(ends)), address(encoded[1])])
        self.most_bytes += encoded[0][-1]
        self.has_none |= items.has_none
        return True


@machine
def first_bytes(start: int, count: int) -> int:
    """From 0 to 8 of them, as the low bytes of a word. It reads back from their end, and so never past a buffer's."""
    return select(count == 0, 0, shift_right(load_word(start + count - 8), 64 - 8 * count & 63))


@library
def _encode(fields: int, fields_size: int, count: int, offsets: int, data: int) -> int:
    end = data
    for row in upwards(0, count):
        field = fields
        while field < fields + fields_size:
            kind, values = at(field, 0), at(field, 1)
            if kind <= _FLOAT:
                word = at(values, row)
                if kind == _FLOAT:
                    if word & ~SIGN > INFINITY:
                        return 0
                    word = select(word < 0, SIGN - word, word)
                store_word(end, swap_bytes(word ^ SIGN))
                end += 8
            elif kind == _STRING:
                for source in upwards(at(field, 2) + at(values, row), at(field, 2) + at(values, row + 1)):
                    byte = load_byte(source)
                    store_byte(end, byte)
                    store_byte(end + 1, 255)
                    end += select(byte == 0, 2, 1)
                store_word(end, 0)
                end += 2
            elif kind == _ITEMS:
                size = at(values, row + 1) - at(values, row)
                move(end, at(field, 2) + at(values, row), size)
                store_byte(end + size, 0)
                end += size + 1
            else:
                flag = load_byte(values + row)
                store_byte(end, flag)
                end += 1
                field += select(flag == 0, at(field, 2), 0)
            field += _FIELD_BYTES
        put(offsets, row + 1, end - data)
    return 1
