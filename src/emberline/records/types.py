"""The types of records, as plain data. A type remembers what Python had, so a round trip through columns is exact.

A scalar's type is its class, and `object` stands for whatever has no layout of its own.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from types import NoneType
from typing import Any, Generic

from msgspec import Struct

from emberline.records.result_iterable import ResultIterable

SCALARS = frozenset({int, float, bool, str, bytes, NoneType})
MOST_FIELDS = 64
_DEEPEST = 6
_SAMPLED_ITEMS = 16
_CALENDAR_FIELDS = ("year", "month", "day", "hour", "minute", "second", "microsecond")
_LIBRARY_STRUCTS = {
    "date": _CALENDAR_FIELDS[:3],
    "datetime": _CALENDAR_FIELDS,
    "timedelta": ("days", "seconds", "microseconds"),
}


class StructType(Struct, frozen=True):
    """A fixed set of fields: a tuple, namedtuple, `Row`, dict with these keys, simple dataclass, date or time span."""

    fields: tuple[Type, ...]
    kind: type = tuple
    names: tuple[str, ...] = ()


class ListType(Struct, frozen=True):
    """Any number of items: a list, a group, or a tuple whose length varies."""

    item: Type
    kind: type = list


class Nullable(Struct, frozen=True):
    item: Type


class Never:
    """The type of no value, such as the items of an empty list."""


Type = type | StructType | ListType | Nullable


def type_of(value: Any, depth: int = 0) -> Type:
    """The type of one record. Of a list, only some items are looked at."""
    kind = type(value)
    if kind in SCALARS:
        return object if kind is int and not -(1 << 63) <= value < 1 << 63 else kind
    if depth == _DEEPEST:
        return object
    if kind is list or kind is ResultIterable:
        items = zip(range(_SAMPLED_ITEMS), value, strict=False)
        return ListType(common_type(type_of(item, depth + 1) for _, item in items), kind)
    names = field_names(value)
    if names is None or not 0 < len(fields := field_values(value, names)) <= MOST_FIELDS:
        return object
    return StructType(tuple([type_of(field, depth + 1) for field in fields]), kind, names)


def common_type(types: Iterable[Type]) -> Type:
    """The narrowest type that holds values of all these."""
    common: Type = Never
    for each in types:
        common = _widen(common, each)
    return common


def has_layout(type_: Type) -> bool:
    """Whether no part of it needs Python objects."""
    if isinstance(type_, StructType):
        return all(map(has_layout, type_.fields))
    return has_layout(type_.item) if isinstance(type_, ListType | Nullable) else type_ is not object


def is_mutable(type_: Type) -> bool:
    """Whether a program could change such a record, and so tell two equal ones apart."""
    if isinstance(type_, StructType):
        frozen = issubclass(type_.kind, tuple) or type_.kind.__module__ == "datetime"
        return not frozen or any(map(is_mutable, type_.fields))
    if isinstance(type_, ListType):
        return type_.kind is not tuple or is_mutable(type_.item)
    return is_mutable(type_.item) if isinstance(type_, Nullable) else type_ is object


def field_names(value: Any) -> tuple[str, ...] | None:
    """None unless the value is wholly described by its class, these names and a value for each."""
    kind: type = type(value)
    if kind is tuple:
        return ()
    if kind is dict:
        return tuple(value) if all(type(key) is str for key in value) else None
    if is_row(kind):
        names = vars(value).get("__fields__", ())
        return tuple(names) if len(names) == len(value) and all(type(name) is str for name in names) else None
    names = declared_fields(kind)
    if names is None or getattr(value, "tzinfo", None) is not None or getattr(value, "fold", False):
        return None
    expected = names if is_dataclass(kind) else ()
    return names if tuple(getattr(value, "__dict__", ())) == expected else None


def field_values(value: Any, names: tuple[str, ...]) -> Sequence[Any]:
    if isinstance(value, tuple):
        return value
    return list(value.values()) if type(value) is dict else [getattr(value, name) for name in names]


@lru_cache(maxsize=256)
def declared_fields(kind: type) -> tuple[str, ...] | None:
    """The fields of a namedtuple, simple dataclass, date or time span."""
    if kind.__module__ == "datetime":  # by name, so that a job with no dates does not import the module
        return _LIBRARY_STRUCTS.get(kind.__name__)
    if is_named_tuple(kind):
        return tuple(kind._fields)  # type: ignore[attr-defined]
    return tuple(kind.__dataclass_fields__) if is_dataclass(kind) else None  # type: ignore[attr-defined]


@lru_cache(maxsize=256)
def is_named_tuple(kind: type) -> bool:
    """Whether instances are wholly described by their class and their items."""
    return (
        issubclass(kind, tuple)
        and hasattr(kind, "_fields")
        # As declared. A class that cloudpickle has rebuilt from the user's script has gained a `__dict__` by accident.
        and all(vars(base).get("__slots__") == () for base in kind.__mro__ if base not in (tuple, object, Generic))
        and kind.__iter__ is tuple.__iter__
        and kind.__len__ is tuple.__len__
        and kind.__reduce__ is tuple.__reduce__
    )


def is_row(kind: type) -> bool:
    return kind.__name__ == "Row" and kind.__module__.startswith(("emberline.", "pyspark."))


def is_dataclass(kind: type) -> bool:
    """Whether it is a dataclass with no base, slots or hooks into reading, making, pickling or dropping an instance."""
    hooks = {"__slots__", "__new__", "__getattr__", "__getattribute__", "__del__", "__reduce__", "__reduce_ex__"}
    hooks |= {"__getstate__", "__setstate__"}
    return "__dataclass_fields__" in vars(kind) and kind.__bases__ == (object,) and hooks.isdisjoint(vars(kind))


def describe(type_: Type) -> str:
    """The type as a programmer would write it."""
    if isinstance(type_, Nullable):
        return f"{describe(type_.item)} | None"
    if isinstance(type_, ListType):
        return f"{type_.kind.__name__}[{describe(type_.item)}{', ...' * (type_.kind is tuple)}]"
    if isinstance(type_, StructType):
        if type_.kind.__module__ == "datetime":
            return type_.kind.__name__
        labels = [f"{name}: " for name in type_.names] or [""] * len(type_.fields)
        fields = ", ".join(label + describe(field) for label, field in zip(labels, type_.fields, strict=True))
        return f"{type_.kind.__name__}[{fields}]"
    return "None" if type_ is NoneType else type_.__name__


def _widen(first: Type, second: Type) -> Type:
    if first == second or second is Never:
        return first
    if first is Never:
        return second
    if any(each is NoneType or isinstance(each, Nullable) for each in (first, second)):
        item = _widen(_without_none(first), _without_none(second))
        return object if item is object else Nullable(item)
    if isinstance(first, StructType) and isinstance(second, StructType) and len(first.fields) == len(second.fields):
        alike = (first.kind, first.names) == (second.kind, second.names)
        return StructType(tuple(map(_widen, first.fields, second.fields)), first.kind, first.names) if alike else object
    if isinstance(first, StructType | ListType) and isinstance(second, StructType | ListType):
        lists = isinstance(first, ListType) and isinstance(second, ListType)
        if first.kind is second.kind and (lists or first.kind is tuple):
            return ListType(common_type([*_parts(first), *_parts(second)]), first.kind)
    return object


def _without_none(type_: Type) -> Type:
    return Never if type_ is NoneType else type_.item if isinstance(type_, Nullable) else type_


def _parts(type_: StructType | ListType) -> tuple[Type, ...]:
    return type_.fields if isinstance(type_, StructType) else (type_.item,)
