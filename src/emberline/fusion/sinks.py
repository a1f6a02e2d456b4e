"""The state into which a generated loop folds its records.

Its containers belong to its caller, who may empty them in place whenever the loop pauses.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from msgspec import Struct

from emberline.fusion.steps import Function
from emberline.records.frozen import copier


class Count(Struct):
    total: int = 0


class Fold(Struct):
    """`value = function(value, record)`. While `empty`, the first record becomes the value."""

    function: Function
    value: Any = None
    empty: bool = False


class Append(Struct):
    records: list[Any]


class Combine(Struct):
    """`table[key]` starts as `create(value)`, or the value itself, and goes on as `merge(table[key], value)`."""

    create: Function | None
    merge: Function
    table: dict[Any, Any]


class FromZero(Struct, frozen=True, dict=True):
    """The `create` of a fold by key: `merge(zero, value)`, with a fresh copy of `zero`."""

    zero: Any
    merge: Function

    @cached_property
    def fresh_zero(self) -> Callable[[], Any]:
        return copier(self.zero)

    def __call__(self, value: Any) -> Any:
        return self.merge(self.fresh_zero(), value)


State = Count | Fold | Append | Combine


def functions_of(state: State | None) -> tuple[Function, ...]:
    if isinstance(state, Combine):
        return (state.merge,) if state.create is None else (state.create, state.merge)
    return (state.function,) if isinstance(state, Fold) else ()
