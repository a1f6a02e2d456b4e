"""What an expression is worth for all the records of a chunk at once."""

from __future__ import annotations

import sys
from itertools import repeat
from typing import Any, NamedTuple

from emberline.fusion.vector import numbers
from emberline.fusion.vector.numbers import Numbers
from emberline.fusion.vector.screening import Refused
from emberline.records import packed
from emberline.records.chunks import Chunk, Rows
from emberline.records.shapes import ATOMS

LARGEST_ITEM_BYTES = 512
"""The loop makes large records a few at a time. Here a whole chunk would be made at once."""


class Constant(NamedTuple):
    """The same object for every record."""

    value: Any


class Parts(NamedTuple):
    """Tuples, or namedtuples, that have not been built."""

    parts: tuple[Value, ...]
    kind: type[tuple[Any, ...]] = tuple


class Column:
    """Any objects. Those that a filter has dropped stay in `chunk` until somebody needs the rest."""

    __slots__ = ("_numbers", "chunk", "positions")

    def __init__(self, chunk: Chunk, positions: packed.Vector | None = None) -> None:
        self.chunk = chunk
        self.positions = positions
        self._numbers: Numbers | None = None

    def numbers(self, convert_lists: bool) -> Numbers:
        if self._numbers is None:
            vector = packed.convert(self.chunk) if convert_lists else packed.view(self.chunk)
            if vector is None:
                raise Refused
            self._numbers = numbers.of_vector(vector if self.positions is None else vector[self.positions])
        return self._numbers

    def select(self, positions: packed.Vector) -> Column:
        part = Column(self.chunk, positions if self.positions is None else self.positions[positions])
        part._numbers = self._numbers and self._numbers._replace(values=self._numbers.values[positions])
        return part


Value = Numbers | Constant | Parts | Column


def of_chunk(chunk: Chunk) -> Value:
    return Parts(tuple(map(of_chunk, chunk.columns))) if type(chunk) is Rows else Column(chunk)


def as_chunk(value: Value, length: int) -> Chunk:
    match value:
        case Numbers(values, _, low, high):
            return packed.as_column(values if values.ndim else values.repeat(length), (low, high))
        case Column():
            return value.chunk if value.positions is None else packed.take(value.chunk, value.positions)
        case Parts(parts, kind) if parts:
            rows = Rows(*[as_chunk(part, length) for part in parts])
            return rows if kind is tuple else list(map(tuple.__new__, repeat(kind), rows))
        case Constant(only) if type(only) is int and only.bit_length() < 64:
            return as_chunk(numbers.constant(only), length)
        case Constant(only) if type(only) in ATOMS and sys.getsizeof(only) <= LARGEST_ITEM_BYTES:
            return [only] * length
    raise Refused


def select(value: Value, positions: packed.Vector) -> Value:
    """The value for only some of the records."""
    match value:
        case Numbers(values, kind, low, high) if values.ndim:
            return Numbers(values[positions], kind, low, high)
        case Column():
            return value.select(positions)
        case Parts(parts, kind):
            return Parts(tuple([select(part, positions) for part in parts]), kind)
    return value
