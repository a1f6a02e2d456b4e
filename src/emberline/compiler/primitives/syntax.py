"""What Python's syntax does that no callable names, and what all values have: a class, an identity, a truth."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from functools import partial
from types import NoneType
from typing import Any

from emberline.compiler.ir import FALSE, TRUE, Operand
from emberline.compiler.primitives.containers import hand_on
from emberline.compiler.primitives.machine import (
    address_of,
    allocate,
    copy_over,
    is_narrow,
    require,
    select,
    size_of,
    text_like,
)
from emberline.compiler.table import intrinsic, is_union, machine, macro, primitive, python_class
from emberline.compiler.translate.translator import Translator
from emberline.compiler.types import Opaque, walk
from emberline.compiler.values import NONE, Data, Fields, Lazy, NoPrimitive, Static, Value, number, scalar
from emberline.records.types import SCALARS, StructType

UNROLLING = "a loop whose items have to be constants"
"""With this need, loops over short lists and dicts from outside are unrolled."""


class Slice(Opaque):
    stands_for = slice
    start: Any
    stop: Any
    step: Any


class StandIn(Opaque):
    """The base of what a program takes for a dict, though its entries are found only when they are asked for."""

    stands_for = dict


def as_struct(record: StandIn) -> dict[str, Any]:
    """The dict itself, with constant keys."""


def _plain(tx: Translator, value: Value) -> Value:
    if not any(issubclass(getattr(part, "kind", object), StandIn) for part in walk(tx.type_of(value))):
        return value
    if isinstance(value, Fields) and issubclass(value.kind, StandIn):
        return _plain(tx, tx.apply(as_struct, value))
    if isinstance(value, Fields):
        return Fields([_plain(tx, field) for field in value.fields], value.kind, value.names)
    if is_union(value):
        return tx.split(value, partial(_plain, tx))
    tx.apply(hand_on, value)
    kind = python_class(value)
    return tx.apply(kind, tx.apply(map, Static(plain), value)) if kind in (list, tuple) else value


@intrinsic(_plain)
def plain(value: Any) -> Any:
    """For a value that leaves the kernel: the same, with a struct for each `StandIn`."""


@machine
def bounds(chosen: Slice, length: int) -> tuple[int, int]:
    """The start and end, in order, of a slice with no step."""
    start = 0 if chosen.start is None else clipped(chosen.start, length)
    stop = length if chosen.stop is None else clipped(chosen.stop, length)
    return start, select(stop < start, start, stop)


@machine
def clipped(index: Any, length: int) -> int:
    position = operator.index(index)
    position = select(position < 0, position + length, position)
    return select(position < 0, 0, select(position > length, length, position))


def positions(chosen: Slice, length: int) -> range:
    """Those that a slice with a step picks."""
    step = 1 if chosen.step is None else operator.index(chosen.step)
    if step > 0:
        return range(*bounds(chosen, length), step)
    start = length - 1 if chosen.start is None else _clipped_backwards(chosen.start, length)
    return range(start, -1 if chosen.stop is None else _clipped_backwards(chosen.stop, length), step)


def _clipped_backwards(index: Any, length: int) -> int:
    position = operator.index(index)
    return max(position + length, -1) if position < 0 else min(position, length - 1)


def _unpack(tx: Translator, value: Value, count: Data, star: Data) -> Value:
    def fields_of(member: Value) -> Value:
        after = count.known - star.known - 1
        if isinstance(member, Fields) and issubclass(member.kind, tuple):
            fields = member.fields
            tx.raise_unless(
                number(len(fields) == count.known if star.known < 0 else len(fields) >= count.known - 1).operand,
                ValueError,
            )
            if star.known < 0:
                return Fields(fields)
            rest = tx.apply(list, Fields(fields[star.known : len(fields) - after]))
            return Fields([*fields[: star.known], rest, *fields[len(fields) - after :]])
        items = tx.apply(as_sequence, member)
        with tx.within(tx.frame, () if isinstance(member, Lazy) else None):  # Python would have read fewer items.
            tx.apply(_check_length, items, count, number(star.known >= 0))
        indexes = [*range(count.known)] if star.known < 0 else [*range(star.known), None, *range(-after, 0)]
        middle = Fields([star, number(-after) if after else NONE, NONE], Slice, ("start", "stop", "step"))
        picked = [tx.apply(operator.getitem, items, middle if index is None else number(index)) for index in indexes]
        return Fields(
            [tx.apply(list, each) if index is None else each for index, each in zip(indexes, picked, strict=True)]
        )

    return tx.split(value, fields_of)


@intrinsic(_unpack)
def unpack(value: Iterable[Any], count: int, star: int) -> tuple[Any, ...]:
    """The values for `count` targets, of which the one at `star`, if that is not negative, takes a list."""


def exactly(tx: Translator, items: Value, count: int) -> tuple[Value, ...]:
    """The record is handed back if there are more or fewer."""
    with tx.within(tx.frame, ()):
        unpacked = tx.apply(unpack, items, number(count), number(-1))
    assert isinstance(unpacked, Fields)
    return unpacked.fields


def _check_length(items: Any, count: int, has_star: bool) -> None:
    if len(items) < count - 1 if has_star else len(items) != count:
        raise ValueError


def _as_sequence(tx: Translator, value: Value) -> Value:
    kind = python_class(value)
    is_indexable = kind in (list, range) or (kind is tuple and not isinstance(value, Fields))
    if is_indexable:
        return value
    with tx.within(tx.frame, ()):  # Python would not have got so far yet, and so might not raise.
        return tx.apply(list, value)


@intrinsic(_as_sequence)
def as_sequence(items: Iterable[Any]) -> Any:
    """The items, in something that has a length and can be indexed."""


def _checked_iterable(tx: Translator, value: Value) -> Value:
    def checked(member: Value) -> Value:
        if python_class(member) in (NoneType, int, float, bool):
            raise NoPrimitive(f"iter({tx.describe(member)})")
        return member

    return tx.split(value, checked)


@intrinsic(_checked_iterable)
def checked_iterable(items: Iterable[Any]) -> Any:
    """An iterator checks its source when it is made, whether or not it is ever read."""


def unrolled(items: Iterable[Any]) -> Iterable[Any]:
    """As a struct, if the items hold constant names that could be the keys of one."""


def zip_all(rows: Iterable[Any]) -> Iterable[tuple[Any, ...]]:
    """`zip(*rows)`."""


def dict_display(*entries: tuple[Any, Any]) -> dict[Any, Any]:
    """With constant strings for keys it is a struct, and otherwise a table."""


def _require_hashable(tx: Translator, value: Value) -> Value:
    for part in walk(tx.type_of(value)):
        kind = getattr(part, "kind", tuple)
        if not (issubclass(kind, tuple) or (isinstance(part, StructType) and kind.__module__ == "datetime")):
            raise NoPrimitive(f"hash({tx.describe(value)})")
    return NONE


@intrinsic(_require_hashable)
def require_hashable(value: object) -> None: ...


@intrinsic(lambda tx, function, values: Fields([tx.call(function, [each], {}) for each in values.fields]))
def map_fields(function: Any, values: tuple[Any, ...]) -> tuple[Any, ...]:
    """`tuple(map(function, values))`, of which each field keeps a type of its own."""


def _concatenate(tx: Translator, *pieces: Value) -> Value:
    whole = tx.apply(_concatenated, *pieces)
    if isinstance(whole, Data) and len(pieces) > 1:
        tx.notes[concatenate, whole.operands] = pieces
    return whole


@intrinsic(_concatenate)
def concatenate(*pieces: Any) -> Any: ...


def constant_text(tx: Translator, text: Value) -> Any:
    """As `tx.constant`, also for a string that is put together from constants, or comes from a short list of them."""
    if isinstance(text, Data) and (pieces := tx.notes.get((concatenate, text.operands))):
        parts = [constant_text(tx, piece) for piece in pieces]
        return parts[0][:0].join(parts)
    if not tx.is_constant(text):
        tx.start_again_with(UNROLLING)
    return tx.constant(text)


@machine
def _concatenated(*pieces: Any) -> Any:
    if len(pieces) == 1:
        return pieces[0]
    size, narrow = 0, True
    for piece in pieces:
        size += size_of(piece)
        narrow &= is_narrow(piece)
    start = end = allocate(size)
    for piece in pieces:
        copy_over(end, address_of(piece), size_of(piece))
        end += size_of(piece)
    return text_like(pieces[0], start, size, narrow)


@macro(operator.is_)
def is_same(tx: Translator, first: Value, second: Value, /) -> Any:
    """Only where one side is None, a bool or a class: whether other equal values are one object is not defined."""
    for one, other in ((first, second), (second, first)):
        if python_class(one) is NoneType:
            return scalar(_holds(tx, other, (NoneType,)))
        if python_class(one) is bool:
            return tx.split(other, partial(_is_flag, tx, one))
    if isinstance(first, Static) and isinstance(second, Static) and isinstance(first.value, type):
        return number(first.value is second.value)
    return NotImplemented


def _is_flag(tx: Translator, flag: Value, value: Value) -> Value:
    return tx.apply(operator.eq, flag, value) if python_class(value) is bool else number(False)


@macro(operator.eq, operator.is_)
def _same_class(tx: Translator, first: Static, second: Static, /) -> Any:
    return number(first.value is second.value) if type(first.value) is type(second.value) is type else NotImplemented


@macro(isinstance)
def is_instance(tx: Translator, value: Value, classes: Value, /) -> Any:
    wanted = tx.constant(classes)
    wanted = wanted if type(wanted) is tuple else (wanted,)
    if not all(type(each) is type for each in wanted) or not (
        is_union(value) or python_class(value) or _is_plain_iterator(value, wanted)
    ):
        return NotImplemented
    return scalar(_holds(tx, value, wanted))


def _is_plain_iterator(value: Value, wanted: tuple[type, ...]) -> bool:
    return isinstance(value, Lazy) and all(each in SCALARS or each in (list, tuple, dict, set) for each in wanted)


@macro(type)
def class_of_value(tx: Translator, value: Data | Fields, /) -> Value:
    return Static(python_class(value))


def _holds(tx: Translator, value: Value, classes: tuple[type, ...]) -> Operand:
    holds: Operand = FALSE
    for flag, member in tx.members(value) if isinstance(value, Data) and is_union(value) else [(TRUE, value)]:
        if issubclass(python_class(member) or object, classes):
            holds = tx.emit("or", holds, flag)
    return holds


@macro(bool)
def _bool_of_object(tx: Translator, value: Static | Lazy, /) -> Any:
    is_plain = isinstance(value, Lazy) or not (
        hasattr(type(value.value), "__bool__") or hasattr(type(value.value), "__len__")
    )
    return number(True) if is_plain else NotImplemented


def _family(value: Value) -> object:
    """Values of different families are never equal."""
    kind = python_class(value) or object
    if (
        kind in SCALARS
        or kind in (list, dict, set, range)
        or (kind.__module__ == "datetime" and isinstance(value, Fields))
    ):
        return float if kind in (int, bool) else kind
    return tuple if issubclass(kind, tuple) and not isinstance(value, Static) else None


@macro(operator.eq)
def _never_equal(tx: Translator, first: Data | Fields | Static, second: Data | Fields | Static, /) -> Any:
    families = {_family(first), _family(second)}
    if families == {NoneType}:
        return number(True)
    is_data = not isinstance(first, Static) and not isinstance(second, Static)
    return (
        number(False)
        if len(families) == 2 and (None not in families or (NoneType in families and is_data))
        else NotImplemented
    )


@primitive(operator.ne)
def _differ(first: Any, second: Any, /) -> bool:
    return not first == second  # noqa: SIM201


def same_item(first: Any, second: Any) -> bool:
    """Equality inside a container, where a NaN equals itself if it is the same object."""
    if isinstance(first, float) and isinstance(second, float):
        require((first == first) | (second == second))
    return bool(first == second)
