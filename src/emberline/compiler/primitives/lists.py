"""Lists, groups, and tuples whose length varies."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any

from emberline.compiler.primitives.containers import (
    LENGTH,
    add_entry,
    changing,
    entry_at,
    entry_bytes,
    item_at,
    length_of,
    new_container,
    store_part,
)
from emberline.compiler.primitives.machine import address_of, below, move, require, select, store_word
from emberline.compiler.primitives.structs import ORDERINGS, is_among
from emberline.compiler.primitives.syntax import Slice, bounds, clipped, positions, same_item
from emberline.compiler.table import intrinsic, machine, macro, primitive, python_class
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import Data, Fields, Static
from emberline.records.result_iterable import ResultIterable

Tuple = Annotated[tuple[Any, ...], Data | Static]
"""One that is not a struct."""
Items = list[Any] | Tuple | ResultIterable[Any]


def collect(kind: type, items: Iterable[Any]) -> Any:
    made = new_container(kind)
    for item in items:
        store_part(made, add_entry(made), 0, item)
    return made


@primitive(list)
def make_list(items: Iterable[Any] = (), /) -> list[Any]:
    return collect(list, items)  # type: ignore[no-any-return]


@primitive(tuple)
def make_tuple(items: Iterable[Any] = (), /) -> tuple[Any, ...]:
    return collect(tuple, items)  # type: ignore[no-any-return]


@intrinsic(lambda tx, items: Static(tuple if issubclass(python_class(items) or list, tuple) else list))
def _kind_of_result(items: object) -> type: ...


@primitive(len)
def length(items: Items, /) -> int:
    return length_of(items)


@primitive(bool)
def has_items(items: Items, /) -> bool:
    return length_of(items) != 0


@primitive(iter)
def iterate(items: Items, /) -> Iterator[Any]:
    index = 0
    while index < length_of(items):
        yield item_at(items, index)
        index = following(index)


@machine
def following(index: int) -> int:
    return index + 1


@primitive(reversed)
def iterate_backwards(items: Items, /) -> Iterator[Any]:
    return _down_from(items, length_of(items) - 1)


def _down_from(items: Items, index: int) -> Iterator[Any]:
    while below(index, length_of(items)):
        yield item_at(items, index)
        index -= 1


@machine
def _checked(items: Items, index: int) -> int:
    position = select(index < 0, index + length_of(items), int(index))
    if not below(position, length_of(items)):
        raise IndexError
    return position


@primitive(operator.getitem)
def item(items: Items, index: int, /) -> Any:
    return item_at(items, _checked(items, index))


@primitive(list.__getitem__)
def item_by_method(items: list[Any], index: int, /) -> Any:
    return items[index]


@primitive(operator.getitem)
def sliced(items: Items, chosen: Slice, /) -> Any:
    picked = range(*bounds(chosen, length_of(items))) if chosen.step is None else positions(chosen, length_of(items))
    return collect(_kind_of_result(items), (item_at(items, index) for index in picked))


@primitive(operator.contains)
def contains(items: Items, value: Any, /) -> bool:
    return is_among(items, value)


@primitive(list.index, tuple.index)
def index_of(items: list[Any] | tuple[Any, ...], value: Any, /) -> int:
    for index, each in enumerate(items):
        if same_item(each, value):
            return index
    raise ValueError


@primitive(list.count, tuple.count)
def count(items: list[Any] | tuple[Any, ...], value: Any, /) -> int:
    return sum(same_item(each, value) for each in items)


@primitive(list.copy)
def copy(items: list[Any], /) -> list[Any]:
    return list(items)


@primitive(operator.add)
def join_lists(first: list[Any], second: list[Any], /) -> Any:
    return collect(list, _both(first, second))


@primitive(operator.add)
def join_tuples(first: tuple[Any, ...], second: tuple[Any, ...], /) -> Any:
    return collect(tuple, _both(first, second))


def _both(first: Iterable[Any], second: Iterable[Any]) -> Iterator[Any]:
    yield from first
    yield from second


@primitive(operator.mul)
def repeated(items: list[Any] | tuple[Any, ...], times: int, /) -> Any:
    require(times < 1 << 32)
    return collect(_kind_of_result(items), (each for _ in range(times) for each in items))


@primitive(operator.mul)
def _times(times: int, items: list[Any] | tuple[Any, ...], /) -> Any:
    return items * times


@primitive(list.append)
def append(items: list[Any], value: Any, /) -> None:
    changing(items)
    store_part(items, add_entry(items), 0, value)


@primitive(list.extend)
def extend(items: list[Any], more: Iterable[Any], /) -> None:
    if isinstance(more, list):
        require(address_of(more) != address_of(items))
    for value in more:
        items.append(value)


@primitive(operator.iadd)
def extend_in_place(items: list[Any], more: Iterable[Any], /) -> list[Any]:
    items.extend(more)
    return items


@primitive(operator.setitem)
def set_item(items: list[Any], index: int, value: Any, /) -> None:
    changing(items)
    store_part(items, entry_at(items, _checked(items, index)), 0, value)


@primitive(list.insert)
@machine
def insert(items: list[Any], index: int, value: Any, /) -> None:
    position = clipped(index, len(items))
    items.append(value)
    move(entry_at(items, position + 1), entry_at(items, position), (len(items) - 1 - position) * entry_bytes(items))
    items[position] = value


@primitive(list.pop)
@machine
def pop(items: list[Any], index: int = -1, /) -> Any:
    changing(items)
    position = _checked(items, index)
    value = item_at(items, position)
    move(entry_at(items, position), entry_at(items, position + 1), (len(items) - 1 - position) * entry_bytes(items))
    store_word(address_of(items) + LENGTH, len(items) - 1)
    return value


@primitive(operator.delitem)
def delete_item(items: list[Any], index: int, /) -> None:
    items.pop(index)


@primitive(list.remove)
def remove(items: list[Any], value: Any, /) -> None:
    items.pop(items.index(value))


@primitive(list.clear)
def clear(items: list[Any], /) -> None:
    changing(items)
    store_word(address_of(items) + LENGTH, 0)


@primitive(list.reverse)
@machine
def reverse(items: list[Any], /) -> None:
    low, high = 0, len(items) - 1
    while low < high:
        items[low], items[high] = item_at(items, high), item_at(items, low)
        low, high = low + 1, high - 1


def _compare(first: Any, second: Any, compare: Callable[[Any, Any], bool], is_equality: bool) -> bool:
    if is_equality and len(first) != len(second):
        return False
    for mine, theirs in zip(first, second):  # noqa: B905
        if not same_item(mine, theirs):
            return False if is_equality else compare(mine, theirs)
    return compare(len(first), len(second))


def _comparison(compare: Any, kind: type) -> None:
    @macro(compare)
    def expand(tx: Translator, first: Data | Fields | Static, second: Data | Fields | Static, /) -> Any:
        if not all(python_class(each) is kind for each in (first, second)):
            return NotImplemented
        return tx.apply(_compare, first, second, Static(compare), tx.lift(compare is operator.eq))


for _sign in (operator.eq, *ORDERINGS):
    _comparison(_sign, list)
    _comparison(_sign, tuple)
