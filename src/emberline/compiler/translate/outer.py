"""What a kernel takes from outside its records: functions, globals, closure variables, broadcasts.

Each object is reached from the stage's functions by a chain of lookups, and the kernel assumes something of it: that
it has this code, or this type, or even this value. Another task's functions can use the same kernel if the same
lookups bear out the same assumptions. No user code runs here.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Sequence
from inspect import getattr_static
from types import BuiltinFunctionType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from emberline.compiler.table import primitives_for
from emberline.records.types import SCALARS, type_of

MISSING = NotImplemented
Step = Callable[[Any, Any], Any]


class Lookup(NamedTuple):
    step: Step
    parent: int
    key: Hashable


class Outer:
    """Objects are numbered as they are found. Number 0 is the list of the stage's functions."""

    def __init__(self, roots: Sequence[Any]) -> None:
        self.objects: list[Any] = [roots]
        self.pinned: set[int] = set()
        """Those whose very value has gone into the code."""
        self._numbers: dict[Lookup, int] = {}

    def follow(self, parent: int, step: Step, key: Any = None) -> int:
        lookup = Lookup(step, parent, key)
        if lookup not in self._numbers:
            self._numbers[lookup] = len(self.objects)
            self.objects.append(step(self.objects[parent], key))
        return self._numbers[lookup]

    def assumptions(self) -> Assumptions:
        found = self._numbers.items()
        return Assumptions([(each, n in self.pinned, _assumed(self.objects[n], n in self.pinned)) for each, n in found])


class Assumptions(NamedTuple):
    lookups: list[tuple[Lookup, bool, object]]

    def check(self, roots: Sequence[Any]) -> list[Any] | None:
        """The objects that the lookups find from these functions, if all is as was assumed."""
        objects = [roots]
        for (step, parent, key), pinned, assumed in self.lookups:
            objects.append(step(objects[parent], key))
            if _assumed(objects[-1], pinned) != assumed:
                return None
        return objects

    def is_broadcast(self, number: int) -> bool:
        """Whether the object is a broadcast's value, or part of one."""
        while number:
            step, number, key = self.lookups[number - 1][0]
            if step is field and key == "value":
                return True
        return False


def _assumed(value: Any, pinned: bool) -> object:
    kind = type(value)
    if kind is FunctionType:
        return value.__code__, value.__code__.co_filename, value.__module__
    if kind is ModuleType or isinstance(value, type) or primitives_for(value):
        return value
    if issubclass(kind, BuiltinFunctionType):
        return kind, value.__qualname__
    if pinned:
        return kind, repr(value) if kind is float else value
    if kind in SCALARS:
        return type_of(value)
    return (kind, tuple.__len__(value)) if issubclass(kind, tuple) else kind


def given(_: object, value: Any) -> Any:
    return value


def imported(_: object, name: str) -> Any:
    return sys.modules.get(name, MISSING)


def item(collection: Any, key: Any) -> Any:
    """Of a plain list, tuple or dict."""
    if isinstance(collection, dict):
        return dict.get(collection, key, MISSING)
    return collection[key] if key < len(collection) else MISSING


def field(owner: Any, name: str) -> Any:
    """An attribute that Python itself or the engine provides."""
    try:
        return getattr(owner, name)
    except Exception:  # such as a destroyed broadcast, for which the Python loop will raise
        return MISSING


def attribute(owner: Any, name: str) -> Any:
    """What the object or its class holds under the name. A method or a property is left unbound."""
    kind = type(owner)
    if type(getattr_static(kind, "__getattribute__")) is FunctionType:
        return MISSING
    found = getattr_static(owner, name, MISSING)
    is_slot = type(found) is MemberDescriptorType and not isinstance(owner, type)
    return field(owner, name) if is_slot else found


def is_own_attribute(owner: Any, name: str) -> int:
    """As a number, so that it can be pinned."""
    return int(attribute(owner, name) is not getattr_static(type(owner), name, MISSING))
