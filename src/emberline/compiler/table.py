"""The table of primitives: for each callable of Python's, the ways in which a kernel can do what it does.

A primitive is a function in the subset of Python that the compiler accepts. Its annotations say which arguments it
takes, and the first that fits is used. Operators are `operator`'s functions, and a method is its class's attribute.
"""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum
from functools import cache
from types import FunctionType, NoneType, UnionType
from typing import Annotated, Any, NamedTuple, TypeVar, cast, get_args, get_origin

from emberline.compiler import libraries
from emberline.compiler.types import Container, Opaque, Type, Union, class_of, union_of
from emberline.compiler.values import Data, Fields, Static, Value
from emberline.records.types import StructType

F = TypeVar("F", bound=Callable[..., Any])


class Primitive(NamedTuple):
    function: Callable[..., Any]
    is_macro: bool


PRIMITIVES: dict[Any, list[Primitive]] = {}
MACHINE_CODE: set[Callable[..., Any]] = set()
ROUTINES: set[Callable[..., Any]] = set()
RARE: set[Callable[..., Any]] = set()


def primitive(*targets: Any, is_macro: bool = False) -> Callable[[F], F]:
    """The function stands in for each target. Its body is translated into its caller's."""

    def register(function: F) -> F:
        for target in targets:
            PRIMITIVES.setdefault(target, []).append(Primitive(function, is_macro))
        return function

    return register


def macro(*targets: Any) -> Callable[[F], F]:
    """The function runs while translating, with the translator and `Value`s. NotImplemented passes to the next."""
    return primitive(*targets, is_macro=True)


def intrinsic(expansion: Callable[..., Value]) -> Callable[[F], F]:
    """The function is only a signature, for the runtime to call. The macro `expansion` is its meaning."""

    def register(function: F) -> F:
        macro(function)(expansion)
        return function

    return register


def machine(function: F) -> F:
    """In this function, integers wrap around, division truncates, and neither it nor a shift is checked."""
    MACHINE_CODE.add(function)
    return function


def routine(function: F) -> F:
    """`machine` code that is compiled once, as a function of its own. It gives only data."""
    ROUTINES.add(function)
    return machine(function)


def rare(function: F) -> F:
    """A `routine` that many jobs never reach. It is compiled by itself when a record first does, for all kernels."""
    RARE.add(function)
    return routine(function)


class CompiledIn:
    """The base of what a routine can take beside data. It is compiled for each, and `repr` must tell them apart."""


def primitives_for(target: Any) -> Sequence[Primitive]:
    """A function may be entered under its code. Users' objects are not hashed, since that could run their code."""
    kind = type(target)
    if kind.__module__ not in ("builtins", "abc") or kind.__hash__ is None:
        return ()
    if found := PRIMITIVES.get(target):
        return found
    if target not in MACHINE_CODE:
        libraries.load_for(target)
    return PRIMITIVES.get(target) or PRIMITIVES.get(target.__code__ if kind is FunctionType else None) or ()


class Fit(Enum):
    NO = 0
    YES = 1
    AFTER_SPLIT = 2
    """An argument is a union, and each member has to be tried by itself."""


_fits: dict[object, list[tuple[Primitive, Fit]]] = {}


def fitting(target: Any, arguments: Sequence[Value], keywords: dict[str, Value]) -> Iterator[tuple[Primitive, Fit]]:
    """The target's primitives that may take these arguments, in order."""
    candidates = primitives_for(target)
    key = id(candidates), *map(_summary, arguments), *map(_summary, keywords.values()), *keywords
    known = _fits.setdefault(key, [])
    for position, candidate in enumerate(candidates):
        if position == len(known):
            known.append((candidate, _fit(candidate, arguments, keywords)))
        if known[position][1] is not Fit.NO:
            yield known[position]


def python_class(value: Value) -> type | None:
    """What `type(value)` would be. None for a union, a function or an iterator."""
    if isinstance(value, Data):
        return None if isinstance(value.type, Union) else class_of(value.type)
    if isinstance(value, Fields):
        return class_of(value.kind)
    return type(value.value) if isinstance(value, Static) else None


def is_union(value: Value) -> bool:
    return isinstance(value, Data) and isinstance(value.type, Union)


@cache
def annotations_of(definition: Any) -> dict[str, Any]:
    hints = typing.get_type_hints(definition, include_extras=True)
    return {name: hint for name, hint in hints.items() if get_origin(hint) is not typing.ClassVar}


def declared_type(annotation: Any, variables: dict[Any, Type], site: int) -> Type:
    """The type that a routine's annotation names. Its lists count as made at `site`."""
    origin = get_origin(annotation)
    parts = [declared_type(part, variables, site) for part in get_args(annotation) if part is not Ellipsis]
    if origin in (UnionType, typing.Union):
        return union_of(parts)
    if origin is tuple and Ellipsis not in get_args(annotation):
        return StructType(tuple(parts))
    if origin is not None:
        return Container(origin, tuple(parts), frozenset({site}))
    if isinstance(annotation, type) and issubclass(annotation, Opaque):
        fields = annotations_of(cast("Any", annotation))
        types = tuple([declared_type(field, variables, site) for field in fields.values()])
        return StructType(types, annotation, tuple(fields))
    return variables.get(annotation, annotation)


def _summary(value: Value) -> object:
    if isinstance(value, Data):
        if type(value.type) is type:
            return value.type
        return (
            (value.type.kind, *map(_outline, value.type.parts))
            if type(value.type) is Container
            else _outline(value.type)
        )
    return type(value), value.kind if isinstance(value, Fields) else python_class(value)


def _outline(type_: Type) -> type:
    return type_ if isinstance(type_, type) else type(type_)


def _fit(candidate: Primitive, arguments: Sequence[Value], keywords: dict[str, Value]) -> Fit:
    signature, hints = _signature(candidate.function), annotations_of(candidate.function)
    try:
        bound = signature.bind(*[None] * candidate.is_macro, *arguments, **keywords).arguments
    except TypeError:
        return Fit.NO
    result, variables = Fit.YES, dict[Any, object]()
    for name, given in list(bound.items())[candidate.is_macro :]:
        for value in given.values() if type(given) is dict else given if type(given) is tuple else [given]:
            if _takes_anything(annotation := hints.get(name, Any)):
                continue
            if is_union(value):
                result = Fit.AFTER_SPLIT
            elif not _accepts(annotation, value, variables):
                return Fit.NO
    return result


_signature = cache(inspect.signature)


def _takes_anything(annotation: Any) -> bool:
    unconstrained = isinstance(annotation, TypeVar) and not annotation.__constraints__
    return unconstrained or annotation in (Any, object, Value) or get_origin(annotation) in (Iterable, Callable)


def _accepts(annotation: Any, value: Value, variables: dict[Any, object]) -> bool:
    origin, parts, kind = get_origin(annotation) or annotation, get_args(annotation), python_class(value)
    if origin in (UnionType, typing.Union):
        return any(_takes_anything(part) or _accepts(part, value, variables) for part in parts)
    if origin is Annotated:  # a macro's argument: what it is to the translator, and what it is to the program
        return all(_accepts(part, value, variables) for part in parts)
    if isinstance(annotation, TypeVar):
        return kind in annotation.__constraints__ and variables.setdefault(annotation, kind) is kind
    if issubclass(origin or NoneType, Value):
        return isinstance(value, origin)
    if issubclass(origin or NoneType, Opaque):
        return isinstance(value, Fields) and issubclass(value.kind, origin)
    if origin is list and parts and parts[0] in (int, float, str, bytes):
        return isinstance(value, Data) and kind is list and value.type.parts == parts
    if isinstance(value, Fields) and issubclass(value.kind, Opaque):
        return False
    return kind is (origin or NoneType) or (origin, kind) == (int, bool) or (origin is tuple and _is_tuple(value))


def _is_tuple(value: Value) -> bool:
    return isinstance(value, Fields) and issubclass(value.kind, tuple)
