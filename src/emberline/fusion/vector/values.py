"""What an expression is worth for all the records of a batch at once."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from emberline.fusion.vector import numbers, vectors
from emberline.fusion.vector.numbers import Numbers
from emberline.fusion.vector.screening import Refused
from emberline.records.batch import Batch, Objects, Structs, batch_of
from emberline.records.batch import Numbers as NumberColumn
from emberline.records.shapes import ATOMS
from emberline.records.tuples import columns_of

LARGEST_ITEM_BYTES = 512
"""The loop makes large records a few at a time. Here a whole batch would be made at once."""


class Constant(NamedTuple):
    """The same object for every record."""

    value: Any


class Parts(NamedTuple):
    """Tuples, or namedtuples, that have not been built."""

    parts: tuple[Value, ...]
    kind: type[tuple[Any, ...]] = tuple


class Column:
    """Any objects. Those that a filter has dropped stay in `batch` until somebody needs the rest."""

    __slots__ = ("_numbers", "batch", "positions")

    def __init__(self, batch: Sequence[Any], positions: vectors.Vector | None = None) -> None:
        self.batch = batch_of(batch)
        self.positions = positions
        self._numbers: Numbers | None = None

    def numbers(self, convert_lists: bool) -> Numbers:
        if self._numbers is None:
            vector = vectors.convert(self.batch) if convert_lists else vectors.view(self.batch)
            if vector is None:
                raise Refused
            self._numbers = numbers.of_vector(vector if self.positions is None else vector[self.positions])
        return self._numbers

    def select(self, positions: vectors.Vector) -> Column:
        part = Column(self.batch, positions if self.positions is None else self.positions[positions])
        part._numbers = self._numbers and self._numbers._replace(values=self._numbers.values[positions])
        return part


Value = Numbers | Constant | Parts | Column


def of_batch(batch: Batch) -> Value:
    return Parts(tuple(map(of_batch, columns))) if (columns := columns_of(batch)) else Column(batch)


def as_batch(value: Value, length: int) -> Batch:
    match value:
        case Numbers(values):
            return NumberColumn(vectors.as_array(values if values.ndim else values.repeat(length)))
        case Column():
            return value.batch if value.positions is None else vectors.take(value.batch, value.positions)
        case Parts(parts, kind) if parts:
            return Structs([as_batch(part, length) for part in parts], kind, getattr(kind, "_fields", ()))
        case Constant(only) if type(only) is int and only.bit_length() < 64:
            return as_batch(numbers.constant(only), length)
        case Constant(only) if type(only) in ATOMS and sys.getsizeof(only) <= LARGEST_ITEM_BYTES:
            return Objects([only] * length)
    raise Refused


def select(value: Value, positions: vectors.Vector) -> Value:
    """The value for only some of the records."""
    match value:
        case Numbers(values, kind, low, high) if values.ndim:
            return Numbers(values[positions], kind, low, high)
        case Column():
            return value.select(positions)
        case Parts(parts, kind):
            return Parts(tuple([select(part, positions) for part in parts]), kind)
    return value
