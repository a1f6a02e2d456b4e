"""Chunks of pairs, taken apart and put together."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from operator import itemgetter
from typing import Any

from emberline.fusion import faults
from emberline.records.arrays import numpy_pays
from emberline.records.chunks import Chunk, Rows
from emberline.records.shapes import is_numeric


def keys_and_values(chunk: Chunk, *, exact: bool) -> tuple[Chunk, Chunk]:
    """Unless `exact`, a longer record passes too, and only its first two items count. PySpark's joins allow that."""
    if isinstance(chunk, Rows) and (len(chunk.columns) == 2 or (len(chunk.columns) > 2 and not exact)):
        return chunk.columns[0], chunk.columns[1]
    if not exact:
        try:
            return list(map(itemgetter(0), chunk)), list(map(itemgetter(1), chunk))
        except (TypeError, LookupError):
            pass  # the loop below finds the record to show
    keys, values = [], []
    for record in chunk:
        try:
            key, value = record if exact else (record[0], record[1])
        except (TypeError, ValueError, LookupError) as error:
            raise faults.not_a_pair(record, error) from None
        keys.append(key)
        values.append(value)
    return keys, values


def explain_unhashable(keys: Chunk, records: Chunk) -> None:
    """After a TypeError: raises a better one if a key is the cause."""
    for key, record in zip(keys, records, strict=True):
        faults.check_key(key, record)


def part_of(count: int, share: float, most: int) -> int:
    return max(1, min(most, int(count * share)))


def cut(length: int, *columns: Iterable[Any], kind: type[Rows] = Rows) -> Iterator[Rows]:
    """Parallel columns, as chunks of `length` rows."""
    readers = [iter(column) for column in columns]
    while piece := kind(*[list(islice(reader, length)) for reader in readers]):
        yield piece


def packed_keys(keys: Chunk, among: int = 0) -> Chunk | None:
    """The keys with every field packed, if they are all numeric and NumPy is to work on them.

    `among` is the size of the whole, if they are only a part.
    """
    if not (keys and is_numeric(keys[0]) and numpy_pays(max(among, len(keys)))):
        return None
    from emberline.records.packed import pack_fields

    return pack_fields(keys)
