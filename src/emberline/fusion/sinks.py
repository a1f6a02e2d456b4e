"""The consumers that can be fused into a pipeline's loop.

A sink's containers belong to its caller, who may empty them in place whenever the loop pauses.
"""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from emberline.fusion.steps import Function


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


Sink = Count | Fold | Append | Combine


def functions_of(sink: Sink | None) -> tuple[Function, ...]:
    if isinstance(sink, Combine):
        return (sink.merge,) if sink.create is None else (sink.create, sink.merge)
    return (sink.function,) if isinstance(sink, Fold) else ()
