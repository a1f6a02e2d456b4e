"""Batches of pairs, taken apart and put together."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat
from operator import itemgetter
from typing import Any

from emberline.fusion import faults
from emberline.records.batch import Batch, Objects, Structs
from emberline.records.tuples import columns_of, tuples


def keys_and_values(batch: Batch, *, exact: bool) -> tuple[Batch, Batch]:
    """Unless `exact`, a longer record passes too, and only its first two items count. PySpark's joins allow that."""
    columns = columns_of(batch)
    if len(columns) == 2 or (len(columns) > 2 and not exact):
        return columns[0], columns[1]
    if not exact:
        try:
            return Objects(list(map(itemgetter(0), batch))), Objects(list(map(itemgetter(1), batch)))
        except (TypeError, LookupError):
            pass  # the loop below finds the record to show
    keys, values = [], []
    for record in batch:
        try:
            key, value = record if exact else (record[0], record[1])
        except (TypeError, ValueError, LookupError) as error:
            raise faults.not_a_pair(record, error) from None
        keys.append(key)
        values.append(value)
    return Objects(keys), Objects(values)


def ungrouped(batch: Batch) -> Batch:
    keys, groups = columns_of(batch)
    return tuples(list(chain.from_iterable(map(repeat, keys, map(len, groups)))), list(chain.from_iterable(groups)))


def explain_unhashable(keys: Batch, records: Batch) -> None:
    """After a TypeError: raises a better one if a key is the cause."""
    for key, record in zip(keys, records, strict=True):
        faults.check_key(key, record)


def part_of(count: int, share: float, most: int) -> int:
    return max(1, min(most, int(count * share)))


def cut(length: int, *columns: Iterable[Any]) -> Iterator[Structs]:
    """Parallel columns, as batches of `length` tuples."""
    readers = [iter(column) for column in columns]
    while batch := tuples(*[list(islice(reader, length)) for reader in readers]):
        yield batch
