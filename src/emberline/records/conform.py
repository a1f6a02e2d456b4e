"""Brings batches to one layout, so that a few odd ones do not turn many typed ones into Python objects."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from emberline.records.batch import Batch, Objects, Structs, items_of
from emberline.records.convert import Misfit, sampled_type, typed
from emberline.records.lines import TextLines
from emberline.records.shapes import in_columns
from emberline.records.sizes import weigh
from emberline.records.tuples import columns_of
from emberline.records.types import Nullable, StructType, Type, common_type, has_layout, is_mutable

LARGE_BYTES = 2048


def conformed(batches: Sequence[Batch]) -> Sequence[Batch]:
    """The same records, as structs with the same fields, as batches of one type, or else as objects."""
    if model := next((batch for batch in batches if isinstance(batch, Structs)), None):
        with suppress(Misfit):
            return [_as_structs(batch, model) for batch in batches]
    if len({(type(batch), batch.type) for batch in batches}) == 1 and not isinstance(batches[0], TextLines):
        return batches
    objects = sum([len(batch) for batch in batches if isinstance(batch, TextLines) or not has_layout(batch.type)])
    if 2 * objects < sum(map(len, batches)) and (converted := _converted(batches)):
        return converted
    return [batch if isinstance(batch, Objects) else Objects(items_of(batch)) for batch in batches]


def in_layout(batch: Batch) -> Batch | None:
    """The same records with no Python object among them, if they have a type."""
    if isinstance(batch, Structs):
        columns = [column for column in map(in_layout, batch.columns) if column is not None]
        return Structs(columns, batch.kind, batch.names) if len(columns) == len(batch.columns) else None
    converted = _converted([batch])
    return converted[0] if converted else None


def typed_if_plain(column: Batch) -> Batch:
    """Mutable objects and large ones stay as they are, since several records may share one."""
    column = in_columns(column)
    if parts := columns_of(column):
        return Structs(list(map(typed_if_plain, parts)))
    if not column or not isinstance(column, Objects | TextLines) or is_mutable(sampled_type(column)):
        return column
    return column if weigh(column[-1]) > LARGE_BYTES else in_layout(column) or column


def _converted(batches: Sequence[Batch]) -> list[Batch] | None:
    sampled = common_type(map(sampled_type, batches))
    attempts: list[Type] = [sampled] if isinstance(sampled, Nullable) else [sampled, Nullable(sampled)]
    for type_ in attempts if has_layout(sampled) else ():
        with suppress(Misfit):
            return [typed(batch, type_) for batch in batches]
    return None


def _as_structs(batch: Batch, model: Structs) -> Batch:
    width = len(model.columns)
    if isinstance(batch, Structs) and (batch.kind, batch.names, len(batch.columns)) == (model.kind, model.names, width):
        return batch
    if not isinstance(batch, Objects):
        raise Misfit
    return typed(batch, StructType((object,) * width, model.kind, model.names))
