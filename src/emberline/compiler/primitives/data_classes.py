"""What `dataclasses` does with a simple instance."""

from __future__ import annotations

import dataclasses
from typing import Any

from emberline.compiler.primitives.own_dicts import entries_in, new_dict
from emberline.compiler.table import macro
from emberline.compiler.translate.translator import Translator
from emberline.compiler.types import members_of
from emberline.compiler.values import Fields, Static, Value
from emberline.records.types import SCALARS, is_dataclass


def _is_flat(tx: Translator, record: Fields) -> bool:
    types = [member for field in record.fields for member in members_of(tx.type_of(field))]
    return is_dataclass(record.kind) and all(
        each in SCALARS or getattr(each, "kind", object).__module__ == "datetime" for each in types
    )


@macro(dataclasses.asdict)
def instance_as_dict(tx: Translator, record: Fields, /) -> Any:
    """If its fields are scalars or dates."""
    return new_dict(tx, entries_in(record)) if _is_flat(tx, record) else NotImplemented


@macro(dataclasses.astuple)
def instance_as_tuple(tx: Translator, record: Fields, /) -> Any:
    """If its fields are scalars or dates."""
    return Fields(record.fields) if _is_flat(tx, record) else NotImplemented


@macro(dataclasses.replace)
def replace_in_instance(tx: Translator, record: Fields, /, **changes: Value) -> Any:
    if not is_dataclass(record.kind):
        return NotImplemented
    return tx.call(Static(record.kind), (), entries_in(record) | changes)
