"""Batches of plain tuples, as their columns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import Any

from emberline.records.batch import Batch, Groups, Objects, Structs, batch_of

Layout = tuple["Layout", ...]
"""How a batch is made of *fields*, its innermost columns: the layouts of its columns, or `()` if it is one field."""

DEEPEST_LAYOUT = 4


def tuples(*columns: Sequence[Any]) -> Structs:
    return Structs(list(map(batch_of, columns)))


def columns_of(records: Sequence[Any]) -> Sequence[Batch]:
    """No columns, unless these are plain tuples that are held so."""
    return records.columns if type(records) is Structs and records.kind is tuple else ()


def is_grouped(batch: Batch) -> bool:
    """Whether its pairs are of a key and a list of its values, as opposed to a key and one value."""
    return type(batch) is Structs and type(batch.columns[-1]) is Groups


def take_apart(batch: Batch, fields: list[Batch], depth: int = DEEPEST_LAYOUT) -> Layout:
    """Appends the batch's fields to `fields`."""
    if depth and (columns := columns_of(batch)):
        return tuple([take_apart(column, fields, depth - 1) for column in columns])
    fields.append(batch)
    return ()


def fields_of(batch: Batch) -> list[Batch]:
    fields: list[Batch] = []
    take_apart(batch, fields)
    return fields


def put_together(layout: Layout, fields: Iterator[Sequence[Any]]) -> Batch:
    return Structs([put_together(column, fields) for column in layout]) if layout else batch_of(next(fields))


def is_typed(batch: Batch) -> bool:
    """Whether no field is Python objects."""
    return not any(isinstance(field, Objects) for field in fields_of(batch))


def picker(keys: Sequence[Any]) -> Callable[[Any], Sequence[Any]]:
    """A function that looks up all the keys, or positions, in one C call."""
    return itemgetter(*keys) if len(keys) > 1 else lambda container: [container[key] for key in keys]
