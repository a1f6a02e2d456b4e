"""Puts Python records into typed columns. Each check and copy runs over a whole column at C speed."""

from __future__ import annotations

import struct
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, repeat
from operator import attrgetter, is_not
from types import NoneType
from typing import Any

from emberline.records.batch import (
    NUMBER_CODES,
    Batch,
    Lists,
    Nullables,
    Nulls,
    Numbers,
    Objects,
    Strings,
    Structs,
    build_structs,
)
from emberline.records.types import (
    ListType,
    Never,
    Nullable,
    StructType,
    Type,
    common_type,
    field_names,
    has_layout,
    type_of,
)

_SAMPLED = 32


class Misfit(Exception):
    """A record is not of the type."""


def typed(records: Sequence[Any], type_: Type) -> Batch:
    """The records in the layout of `type_`, or `Misfit`. Columns that have it already are not touched."""
    if isinstance(records, Objects):
        records = records.items
    elif isinstance(records, Batch):
        if converted := _from_columns(records, type_):
            return converted
        records = list(records)
    if type_ is object:
        return Objects(records)
    if isinstance(type_, Nullable):
        stand_in = filler(type_.item)
        items = [stand_in if record is None else record for record in records]
        return Nullables(array("B", map(is_not, records, repeat(None))), typed(items, type_.item))
    if isinstance(type_, ListType):
        _require(map(type, records), type_.kind)
        return Lists(_offsets(records), typed(list(chain.from_iterable(records)), type_.item), type_.kind)
    if isinstance(type_, StructType):
        return Structs(list(map(typed, _fields(records, type_), type_.fields)), type_.kind, type_.names)
    _require(map(type, records), type_)
    return Nulls(len(records)) if type_ is NoneType or type_ is Never else _scalars(records, type_)


def sampled_type(batch: Batch) -> Type:
    """The type of its records, as far as a sample of any Python objects in it shows."""
    if has_layout(declared := batch.type):
        return declared
    if isinstance(batch, Structs):
        return StructType(tuple(map(sampled_type, batch.columns)), batch.kind, batch.names)
    types = list(map(type_of, batch.split_at(_SAMPLED)[0]))
    if has_layout(common := common_type(types)):
        return common
    usual, _ = Counter(types).most_common(1)[0]
    return common_type([each for each in types if has_layout(common_type([usual, each]))] or [usual])


def fits(record: Any, type_: Type) -> bool:
    try:
        typed([record], type_)
    except Misfit:
        return False
    return True


def filler(type_: Type) -> Any:
    """A value of the type, for a place whose value nobody reads."""
    if isinstance(type_, ListType):
        return type_.kind(())
    if isinstance(type_, StructType):
        return next(build_structs(type_.kind, type_.names, iter([tuple(map(filler, type_.fields))])))
    if isinstance(type_, Nullable) or type_ is object:
        return None
    return 1 if type_ is int else type_()  # a date has no month 0


def _from_columns(batch: Batch, type_: Type) -> Batch | None:
    if isinstance(batch, Structs) and isinstance(type_, StructType):
        if (batch.kind, batch.names, len(batch.columns)) == (type_.kind, type_.names, len(type_.fields)):
            return Structs(list(map(typed, batch.columns, type_.fields)), batch.kind, batch.names)
    elif isinstance(batch, Lists) and isinstance(type_, ListType) and batch.kind is type_.kind:
        return Lists(batch.offsets, typed(batch.items, type_.item), batch.kind)
    elif isinstance(batch, Nullables) and isinstance(type_, Nullable) and batch.items.type == type_.item:
        return Nullables(batch.valid, typed(batch.items, type_.item))
    elif isinstance(batch, Numbers | Strings | Nulls) and batch.type is type_:
        return batch
    elif isinstance(type_, Nullable) and batch.type == type_.item:
        return Nullables(array("B", [1]) * len(batch), typed(batch, type_.item))
    return None


def _scalars(records: Sequence[Any], kind: type) -> Batch:
    try:
        if code := NUMBER_CODES.get(kind):
            return Numbers(array(code, struct.pack(f"{len(records)}{code}", *records)))  # twice array()'s speed
        if kind is str and (text := "".join(records)).isascii():
            return Strings(_offsets(records), text.encode())
        encoded = list(map(str.encode, records)) if kind is str else records
    except (struct.error, UnicodeEncodeError):  # a huge integer, or half a surrogate pair
        raise Misfit from None
    return Strings(_offsets(encoded), b"".join(encoded), kind)


def _fields(records: Sequence[Any], type_: StructType) -> Sequence[Sequence[Any]]:
    _require(map(type, records), type_.kind)
    if type_.kind is not tuple:
        _require(map(tuple if type_.kind is dict else field_names, records), type_.names)
    if type_.kind is not dict and not issubclass(type_.kind, tuple):
        return [list(map(attrgetter(name), records)) for name in type_.names]
    _require(map(len, records), len(type_.fields))
    rows = map(dict.values, records) if type_.kind is dict else records
    return list(zip(*rows, strict=True)) or [()] * len(type_.fields)


def _require(found: Iterable[Any], wanted: Any) -> None:
    all_found = list(found)
    if all_found.count(wanted) < len(all_found):
        raise Misfit


def _offsets(records: Iterable[Any]) -> array[int]:
    return array("q", list(accumulate(map(len, records), initial=0)))
