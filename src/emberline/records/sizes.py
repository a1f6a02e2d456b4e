"""How much memory records take."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from operator import length_hint
from sys import getsizeof
from typing import Any

from emberline.records.batch import Batch, Lists, Nullables, Objects, Structs
from emberline.records.shapes import ATOMS, types_of

MOST_BYTES = 4 << 20
_SAMPLED_PARTS = 8


def cut_by_bytes(batch: Batch, most_bytes: int = MOST_BYTES) -> Iterator[Batch]:
    """The same records, in batches that are within the limit or have one record, however uneven they are."""
    parts = min(len(batch), -(-weigh_all(batch) // most_bytes))
    if parts <= 1:
        yield batch
        return
    for start, end in pairwise(len(batch) * part // parts for part in range(parts + 1)):
        yield from cut_by_bytes(batch[start:end], most_bytes)


def weigh_all(column: Sequence[Any], depth: int = 4) -> int:
    """A rough size in bytes that leaves out no record."""
    if isinstance(column, Structs):
        return sum(map(weigh_all, column.columns))
    if isinstance(column, Lists | Nullables):
        return 8 * len(column) + weigh_all(column.items)
    if isinstance(column, Batch) and not isinstance(column, Objects):
        return column.nbytes
    kinds = types_of(column)
    if kinds <= ATOMS:
        return 40 * len(column) + sum(map(length_hint, column))
    if depth and (kinds <= {tuple, list, set} or kinds == {dict}):
        items = chain.from_iterable(map(dict.values, column) if dict in kinds else column)
        return 64 * len(column) + weigh_all(list(items), depth - 1)
    return sum(map(weigh, column))


def weigh(value: Any) -> int:
    """A quick, rough size in bytes."""
    try:
        return _weigh(value, 3)
    except Exception:  # From a record's own `__sizeof__` or `nbytes`, which the user's job never asked for.
        return 64


def _weigh(value: Any, depth: int) -> int:
    kind = type(value)
    if kind is int or kind is float:
        return 32
    size = getsizeof(value, 64)
    if kind is str or kind is bytes or not depth:
        return size
    if isinstance(value, dict):
        value = dict.values(value)
    elif not isinstance(value, tuple) and kind not in (list, set, frozenset):
        if hasattr(kind, "nbytes") and isinstance(viewed := value.nbytes, int):
            return max(size, viewed)
        if not kind.__dictoffset__ or isinstance(value, type):
            return size
        value = vars(value).values()
    sample = [_weigh(part, depth - 1) for part in islice(value, _SAMPLED_PARTS)]
    return size + (sum(sample) * len(value) // len(sample) if sample else 0)
