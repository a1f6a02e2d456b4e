"""The types of values in a kernel: those of records, and two more. Each is laid out as a fixed list of IR operands.

| Type | Operands |
|---|---|
| `int`, `float`, `bool` | The value |
| `str`, `bytes` | The address and size of its bytes, and whether each is known to be one character |
| A struct | Those of its fields |
| A `Union` | The number of the member that it holds, and then those of every member |
| A `Container` | The address of its header |
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from types import NoneType
from typing import Any, ClassVar

from msgspec import Struct

from emberline.compiler.ir import Kind
from emberline.records import types as records
from emberline.records.result_iterable import ResultIterable
from emberline.records.types import ListType, Never, Nullable, StructType

Type = Any  # a class, `StructType`, `Union` or `Container`

RECORD, OUTER = -1, -2
"""The sites of containers that the kernel did not make: those in its input, and those that outer names lead to."""

LIST_KINDS = (list, tuple, ResultIterable)
_SCALAR_KINDS: dict[Type, tuple[Kind, ...]] = {
    int: (Kind.WORD,),
    float: (Kind.FLOAT,),
    bool: (Kind.FLAG,),
    **dict.fromkeys((str, bytes), (Kind.WORD, Kind.WORD, Kind.FLAG)),
    **dict.fromkeys((NoneType, Never), ()),
}


class Union(Struct, frozen=True):
    """One of several types, no two of the same `shape`."""

    members: tuple[Type, ...]


class Container(Struct, frozen=True):
    """A list-like `kind`, whose one part is its items' type, or a table, whose parts are its keys' and values'."""

    kind: type
    parts: tuple[Type, ...]
    sites: frozenset[int]
    """Where it may have been made. What is put into it later decides the parts that it is made with there."""

    @property
    def is_local(self) -> bool:
        return min(self.sites) >= 0


class Opaque:
    """The base of the runtime's own structs. The annotations are the fields, and only primitives can see them."""

    stands_for: ClassVar[type] = object
    """The class that a program takes it for."""

    def __init__(self, *fields: Any) -> None:
        raise NotImplementedError("Only compiled code can make one.")


@cache
def layout(type_: Type) -> tuple[Kind, ...]:
    if isinstance(type_, StructType):
        return tuple([kind for field in type_.fields for kind in layout(field)])
    if isinstance(type_, Union):
        return (Kind.WORD, *[kind for member in type_.members for kind in layout(member)])
    return (Kind.WORD,) if isinstance(type_, Container) else _SCALAR_KINDS[type_]


def class_of(type_: Type) -> type:
    kind: type = type_.kind if isinstance(type_, StructType | Container) else type_
    return kind.stands_for if issubclass(kind, Opaque) else kind


def members_of(type_: Type) -> tuple[Type, ...]:
    return type_.members if isinstance(type_, Union) else () if type_ is Never else (type_,)


def shape(type_: Type) -> object:
    """Types of one shape are joined part by part. Others make a union."""
    if isinstance(type_, StructType):
        return type_.kind, type_.names, len(type_.fields)
    return (type_.kind, len(type_.parts)) if isinstance(type_, Container) else type_


def union_of(members: list[Type]) -> Type:
    return Union(tuple(sorted(members, key=_rank))) if len(members) > 1 else members[0] if members else Never


def _rank(type_: Type) -> tuple[str, int]:
    return class_of(type_).__name__, len(getattr(type_, "fields", ()))


def parts_of(type_: Type) -> tuple[Type, ...]:
    if isinstance(type_, StructType):
        return type_.fields
    return type_.members if isinstance(type_, Union) else type_.parts if isinstance(type_, Container) else ()


def walk(type_: Type) -> Iterator[Type]:
    yield type_
    for part in parts_of(type_):
        yield from walk(part)


def without_sites(type_: Type) -> Type:
    """As a routine sees it, which serves every site and may change the containers that it is given."""
    if isinstance(type_, StructType):
        return StructType(tuple(map(without_sites, type_.fields)), type_.kind, type_.names)
    if isinstance(type_, Container):
        return Container(type_.kind, tuple(map(without_sites, type_.parts)), frozenset({0}))
    return Union(tuple(map(without_sites, type_.members))) if isinstance(type_, Union) else type_


def from_record_type(type_: records.Type, site: int) -> Type:
    if isinstance(type_, StructType):
        return StructType(tuple([from_record_type(field, site) for field in type_.fields]), type_.kind, type_.names)
    if isinstance(type_, ListType):
        return Container(type_.kind, (from_record_type(type_.item, site),), frozenset({site}))
    return union_of([NoneType, from_record_type(type_.item, site)]) if isinstance(type_, Nullable) else type_


def to_record_type(type_: Type, seen: records.Type = Never) -> records.Type:
    """The type of a batch for such values, with `object` for what has no layout.

    A column holds one member of a union, and None. That member is the one that Python was `seen` to make, if any.
    """
    if isinstance(type_, Union):
        seen = seen.item if isinstance(seen, Nullable) else seen
        choices = [member for member in type_.members if member is not NoneType]
        matching = [member for member in choices if shape(member) == shape(from_record_type(seen, RECORD))]
        item = to_record_type((matching or choices)[0], seen)
        return Nullable(item) if NoneType in type_.members else item
    if isinstance(type_, Container):
        if type_.kind not in LIST_KINDS:
            return object
        return ListType(to_record_type(type_.parts[0], seen.item if isinstance(seen, ListType) else Never), type_.kind)
    if isinstance(type_, StructType):
        if issubclass(type_.kind, Opaque) or not type_.fields:
            return object
        hints = seen.fields if isinstance(seen, StructType) and shape(seen) == shape(type_) else ()
        fields = [to_record_type(field, hints[i] if hints else Never) for i, field in enumerate(type_.fields)]
        return StructType(tuple(fields), type_.kind, type_.names)
    record_type: type = type_
    return record_type


def describe(type_: Type) -> str:
    if isinstance(type_, Union):
        return " | ".join(map(describe, type_.members))
    name = "None" if type_ is NoneType else (type_ if isinstance(type_, type) else type_.kind).__name__
    return f"{name}[{', '.join(map(describe, parts))}]" if (parts := parts_of(type_)) else name
