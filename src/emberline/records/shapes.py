"""What a column of records is made of. Every check here runs over the column at C speed."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from emberline.records.chunks import Chunk, Rows

_ATOMS = frozenset({int, float, str, bytes, bool, complex, type(None)})
_MAX_COLUMNS = 32
_MAX_DEPTH = 8


def types_of(column: Chunk) -> set[type]:
    if isinstance(column, range | array):
        return {type(column[0])} if column else set()
    if isinstance(column, Rows):
        return {tuple}
    return set(map(type, column))


def only_type(column: Chunk) -> type | None:
    kinds = types_of(column)
    return kinds.pop() if len(kinds) == 1 else None


def transpose(tuples: Chunk) -> Sequence[Chunk] | None:
    """The columns of some tuples, if they all have the same modest length."""
    if isinstance(tuples, Rows):
        return tuples.columns
    width = len(tuples[0])
    if not 0 < width <= _MAX_COLUMNS or set(map(len, tuples)) != {width}:
        return None
    flat = list(chain.from_iterable(tuples))
    return [flat[index::width] for index in range(width)]


def is_named_tuple(kind: type) -> bool:
    """Whether instances are wholly described by their class and their items."""
    return (
        issubclass(kind, tuple)
        and hasattr(kind, "_fields")
        and not kind.__dictoffset__
        and kind.__iter__ is tuple.__iter__
        and kind.__len__ is tuple.__len__
        and kind.__reduce__ is tuple.__reduce__
    )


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
        return pointers + sum(map(sys.getsizeof, column))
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


def _is_atom(kind: type) -> bool:
    # By name, so that a job with no dates or decimals does not import their modules.
    return kind in _ATOMS or (kind.__module__, kind.__name__) in (
        ("datetime", "date"),
        ("datetime", "timedelta"),
        ("decimal", "Decimal"),
    )


def _bytes_per_character(sample: Any) -> int:
    return 1 if isinstance(sample, bytes) or sample.isascii() else 2
