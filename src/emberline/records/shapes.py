"""What a column of records is made of. Every check here runs over the column at C speed."""

from __future__ import annotations

import struct
import sys
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, repeat
from operator import ne
from typing import Any, Generic, TypeGuard

from emberline.records import arrays
from emberline.records.chunks import Chunk, Rows, take_apart

ATOMS = frozenset({int, float, str, bytes, bool, complex, type(None)})
INTEGER_CODES = "BHiq"  # narrowest first
_PACKED_CODES = INTEGER_CODES + "d"
_LIBRARY_VALUES = {"datetime": ("date", "datetime", "time", "timedelta"), "decimal": ("Decimal",)}
_MAX_COLUMNS = 32
_MAX_DEPTH = 8
_MAX_NUMERIC_DEPTH = 2


def types_of(column: Chunk) -> set[type]:
    if isinstance(column, range | array):
        return {type(column[0])} if column else set()
    if isinstance(column, Rows):
        return {tuple}
    kinds = list(map(type, column))
    return {kinds[0]} if kinds and kinds.count(kinds[0]) == len(kinds) else set(kinds)  # counting needs no hashes


def only_type(column: Chunk) -> type | None:
    kinds = types_of(column)
    return kinds.pop() if len(kinds) == 1 else None


def transpose(tuples: Chunk) -> Sequence[Chunk] | None:
    """The columns of some tuples, if they all have the same modest length."""
    if isinstance(tuples, Rows):
        return tuples.columns
    if not 0 < len(tuples[0]) <= _MAX_COLUMNS:
        return None
    try:
        return list(zip(*tuples, strict=True))
    except ValueError:
        return None


def as_rows(column: Chunk) -> Chunk:
    """The same records, as `Rows` if they are plain tuples of one length."""
    if isinstance(column, Rows) or not column or type(column[0]) is not tuple or only_type(column) is not tuple:
        return column
    columns = transpose(column)
    return column if columns is None else Rows(*columns)


@lru_cache(maxsize=256)
def is_named_tuple(kind: type) -> bool:
    """Whether instances are wholly described by their class and their items."""
    return (
        issubclass(kind, tuple)
        and hasattr(kind, "_fields")
        # As declared. A class that cloudpickle has rebuilt from the user's script has gained a `__dict__` by accident.
        and all(vars(base).get("__slots__") == () for base in kind.__mro__ if base not in (tuple, object, Generic))
        and kind.__iter__ is tuple.__iter__
        and kind.__len__ is tuple.__len__
        and kind.__reduce__ is tuple.__reduce__
    )


def has_nan(numbers: Chunk) -> bool:
    return any(map(ne, numbers, numbers))


def is_totally_ordered(column: Chunk, depth: int = 0) -> bool:
    """Whether of any two items that differ, one is known to be the smaller."""
    kinds = types_of(column)
    if kinds == {tuple}:
        columns = transpose(column) if depth < _MAX_DEPTH else None
        return columns is not None and all(is_totally_ordered(part, depth + 1) for part in columns)
    if kinds <= {int, float, bool}:
        return float not in kinds or not has_nan(column)  # NaN is neither more nor less than anything
    return kinds in ({str}, {bytes})


def immutable_size(column: Chunk, depth: int = 0) -> int | None:
    """About how many bytes the column keeps alive, or None unless nothing in it can ever be changed."""
    kinds = types_of(column)
    pointers = 8 * len(column)
    if kinds <= {int, float, bool, type(None)}:
        return pointers + len(column) * max(32, sys.getsizeof(column[-1])) if column else 0
    if kinds <= {str, bytes}:
        return pointers + 56 * len(column) + sum(map(len, column)) * _bytes_per_character(column[-1])
    containers = {kind for kind in kinds if kind in (tuple, frozenset) or is_named_tuple(kind)}
    if depth == _MAX_DEPTH or not all(map(_is_atom, kinds - containers)):
        return None
    if not containers:
        return pointers + sum(map(sys.getsizeof, column)) if _has_only_fixed_zones(column, kinds) else None
    if kinds == containers:
        parts = list(_parts(column, kinds))
        pointers += len(column) * (216 if frozenset in kinds else 48)
    else:
        parts = [[item for item in column if (type(item) in containers) is wanted] for wanted in (True, False)]
    sizes = [immutable_size(part, depth + 1) for part in parts]
    return None if None in sizes else pointers + sum(filter(None, sizes))


def _parts(containers: Chunk, kinds: set[type]) -> Iterator[Chunk]:
    columns = None if frozenset in kinds else transpose(containers)
    yield from columns or [list(chain.from_iterable(containers))]


def is_library_value(kind: type) -> bool:
    """A date, time or decimal. They go by name, so that a job with none does not import their modules."""
    return kind.__name__ in _LIBRARY_VALUES.get(kind.__module__, ())


def _is_atom(kind: type) -> bool:
    return kind in ATOMS or arrays.is_scalar(kind) or is_library_value(kind)


def _has_only_fixed_zones(column: Chunk, kinds: set[type]) -> bool:
    """Anyone can write a time zone, and it need not be immutable."""
    if not any(hasattr(kind, "tzinfo") for kind in kinds):
        return True
    zones = set(map(type, map(getattr, column, repeat("tzinfo"), repeat(None))))
    return all(zone.__module__ in ("builtins", "datetime", "zoneinfo") for zone in zones)


def _bytes_per_character(sample: Any) -> int:
    return 1 if isinstance(sample, bytes) or sample.isascii() else 2


def is_packed(column: Chunk) -> TypeGuard[array[Any]]:
    return type(column) is array and column.typecode in _PACKED_CODES


def pack(column: Chunk, kind: type | None, integer_codes: str = INTEGER_CODES) -> array[Any] | None:
    """The first array that holds a column of this one kind, if any does."""
    for code in integer_codes if kind is int else "d" * (kind is float):
        with suppress(struct.error):  # out of range
            return array(code, struct.pack(f"{len(column)}{code}", *column))  # twice as fast as array(code, column)
    return None


def is_numeric(record: Any, depth: int = 0) -> bool:
    """Whether it is a number, or a tuple of numbers. One record tells if a column is worth trying to pack."""
    if type(record) is tuple:
        return depth < _MAX_NUMERIC_DEPTH and bool(record) and all(is_numeric(part, depth + 1) for part in record)
    return type(record) in (int, float)


def packed_fields(chunk: Chunk) -> list[bool]:
    """For each field: whether it holds numbers without an object for each."""
    fields: list[Chunk] = []
    take_apart(chunk, fields)
    return [type(field) is range or is_packed(field) for field in fields]
