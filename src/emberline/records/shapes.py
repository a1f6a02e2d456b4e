"""What a column of records is made of. Every check here runs over the column at C speed."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from operator import ne
from typing import Any, cast

from emberline.records import arrays
from emberline.records.batch import Batch, Lists, Nullables, Objects, Structs
from emberline.records.tuples import tuples
from emberline.records.types import is_named_tuple

ATOMS = frozenset({int, float, str, bytes, bool, complex, type(None)})
_LIBRARY_VALUES = {"datetime": ("date", "datetime", "time", "timedelta"), "decimal": ("Decimal",)}
_MAX_COLUMNS = 32
_MAX_DEPTH = 8


def types_of(column: Sequence[Any]) -> set[type]:
    if isinstance(column, Batch) and not isinstance(column, Objects | Nullables):
        kind = column.kind if isinstance(column, Structs | Lists) else column.type
        return {cast("type", kind)} if column else set()
    kinds = list(map(type, column))
    return {kinds[0]} if kinds and kinds.count(kinds[0]) == len(kinds) else set(kinds)  # counting needs no hashes


def only_type(column: Sequence[Any]) -> type | None:
    kinds = types_of(column)
    return kinds.pop() if len(kinds) == 1 else None


def transpose(records: Sequence[Any]) -> Sequence[Sequence[Any]] | None:
    """The columns of some tuples, if they all have the same modest length."""
    if isinstance(records, Structs):
        return records.columns
    if not 0 < len(records[0]) <= _MAX_COLUMNS:
        return None
    try:
        return list(zip(*records, strict=True))
    except ValueError:
        return None


def in_columns(batch: Batch) -> Batch:
    """The same records, in columns if they are plain tuples of one length."""
    if type(batch) is not Objects or not batch or type(batch[0]) is not tuple or only_type(batch) is not tuple:
        return batch
    columns = transpose(batch)
    return batch if columns is None else tuples(*columns)


def has_nan(numbers: Sequence[Any]) -> bool:
    return any(map(ne, numbers, numbers))


def is_totally_ordered(column: Sequence[Any], depth: int = 0) -> bool:
    """Whether of any two items that differ, one is known to be the smaller."""
    kinds = types_of(column)
    if kinds == {tuple}:
        columns = transpose(column) if depth < _MAX_DEPTH else None
        return columns is not None and all(is_totally_ordered(part, depth + 1) for part in columns)
    if kinds <= {int, float, bool}:
        return float not in kinds or not has_nan(column)  # NaN is neither more nor less than anything
    return kinds in ({str}, {bytes})


def immutable_size(column: Sequence[Any], depth: int = 0) -> int | None:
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


def _parts(containers: Sequence[Any], kinds: set[type]) -> Iterator[Sequence[Any]]:
    columns = None if frozenset in kinds else transpose(containers)
    yield from columns or [list(chain.from_iterable(containers))]


def is_library_value(kind: type) -> bool:
    """A date, time or decimal. They go by name, so that a job with none does not import their modules."""
    return kind.__name__ in _LIBRARY_VALUES.get(kind.__module__, ())


def _is_atom(kind: type) -> bool:
    return kind in ATOMS or arrays.is_scalar(kind) or is_library_value(kind)


def _has_only_fixed_zones(column: Sequence[Any], kinds: set[type]) -> bool:
    """Anyone can write a time zone, and it need not be immutable."""
    if not any(hasattr(kind, "tzinfo") for kind in kinds):
        return True
    zones = set(map(type, map(getattr, column, repeat("tzinfo"), repeat(None))))
    return all(zone.__module__ in ("builtins", "datetime", "zoneinfo") for zone in zones)


def _bytes_per_character(sample: Any) -> int:
    return 1 if isinstance(sample, bytes) or sample.isascii() else 2
