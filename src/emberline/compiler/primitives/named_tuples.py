"""The methods of namedtuples.

Every namedtuple has methods of its own, but they share their code, so that is what they are entered under.
"""

from __future__ import annotations

from collections import namedtuple
from typing import Any, cast

from emberline.compiler.primitives.own_dicts import entries_in, new_dict
from emberline.compiler.primitives.syntax import exactly
from emberline.compiler.table import macro
from emberline.compiler.translate.classes import is_plain_class
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import Fields, Static, Value
from emberline.records.types import declared_fields, is_named_tuple

_MODEL = cast("Any", namedtuple)("Model", "")


@macro(_MODEL._asdict.__code__)
def fields_as_dict(tx: Translator, record: Fields, /) -> Value:
    return new_dict(tx, entries_in(record))


@macro(_MODEL._replace.__code__)
def replace_fields(tx: Translator, record: Fields, /, **changes: Value) -> Any:
    if not changes.keys() <= set(record.names) or record.kind._make.__code__ != _MODEL._make.__code__:  # type: ignore[attr-defined]
        return NotImplemented
    return Fields([*(entries_in(record) | changes).values()], record.kind, record.names)


@macro(_MODEL._make.__code__)
def make_from(tx: Translator, kind: Static, items: Value, /) -> Any:
    if not (is_named_tuple(kind.value) and is_plain_class(kind.value)):
        return NotImplemented
    names = declared_fields(kind.value) or ()
    return Fields(exactly(tx, items, len(names)), kind.value, names)
