"""The state into which a generated loop folds its records.

Its containers belong to its caller, who may empty them in place whenever the loop pauses.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Protocol

from msgspec import Struct

from emberline.fusion.steps import Function
from emberline.records.batch import Batch
from emberline.records.frozen import copier

_SETTLED_AT_ONCE = 4096


class Count(Struct):
    total: int = 0


class Fold(Struct):
    """`value = function(value, record)`. While `empty`, the first record becomes the value."""

    function: Function
    value: Any = None
    empty: bool = False


class Append(Struct):
    records: list[Any]


class Entries(Protocol):
    """The keys and combiners that a kernel holds in columns, in order of first appearance."""

    def __len__(self) -> int: ...
    def batches(self, length: int) -> Iterator[Batch]: ...
    def clear(self) -> None: ...


class Combine(Struct):
    """`table[key]` starts as `create(value)`, or the value itself, and goes on as `merge(table[key], value)`."""

    create: Function | None
    merge: Function
    table: dict[Any, Any]
    native: Entries | None = None
    """While a kernel has the entries, `table` is empty."""

    def settle(self) -> None:
        """Moves the entries into `table`."""
        for batch in self.native.batches(_SETTLED_AT_ONCE) if self.native else ():
            self.table.update(batch)
        self.native = None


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
