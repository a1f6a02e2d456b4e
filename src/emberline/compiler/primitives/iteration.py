"""`range`, and the builtins that make or consume iterators."""

from __future__ import annotations

import functools
import math
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any

from emberline.compiler.primitives.ahead import reading_ahead
from emberline.compiler.primitives.machine import below, require
from emberline.compiler.primitives.syntax import checked_iterable, map_fields, zip_all
from emberline.compiler.primitives.tables import in_any_order_if_of
from emberline.compiler.table import machine, macro, primitive
from emberline.compiler.translate.translator import Translator
from emberline.compiler.types import Opaque
from emberline.compiler.values import Fields, Lazy, Value

SUM_IS_COMPENSATED = sys.version_info >= (3, 12)


class Range(Opaque):
    stands_for = range
    first: int
    length: int
    step: int


@primitive(range)
def range_up_to(stop: int, /) -> Range:
    return Range(0, max(int(stop), 0), 1)


@primitive(range)
def range_between(start: int, stop: int, step: int = 1, /) -> Range:
    if step == 0:
        raise ValueError
    if step == 1:
        return Range(int(start), max(stop - start, 0), 1)
    return Range(int(start), max((stop - start + step - (1 if step > 0 else -1)) // step, 0), int(step))


@primitive(len)
def range_length(numbers: Range, /) -> int:
    return numbers.length


@primitive(bool)
def range_has_items(numbers: Range, /) -> bool:
    return numbers.length > 0


@machine
def _advanced(index: int, value: int, step: int) -> tuple[int, int]:
    return index + 1, value + step


@primitive(iter)
def iterate_range(numbers: Range, /) -> Iterator[int]:
    index, value = 0, numbers.first
    while index < numbers.length:
        yield value
        index, value = _advanced(index, value, numbers.step)


@primitive(reversed)
def reverse_range(numbers: Range, /) -> Iterator[int]:
    last = numbers.first + (numbers.length - 1) * numbers.step
    return iterate_range(Range(last, numbers.length, -numbers.step))


@primitive(operator.getitem)
def range_item(numbers: Range, index: int, /) -> int:
    position = index + numbers.length if index < 0 else int(index)
    if not below(position, numbers.length):
        raise IndexError
    return numbers.first + position * numbers.step


@primitive(operator.contains)
def range_contains(numbers: Range, value: int, /) -> bool:
    position, remainder = divmod(value - numbers.first, numbers.step)
    return remainder == 0 and below(position, numbers.length)


@macro(iter)
def _iterate_iterator(tx: Translator, items: Lazy, /) -> Value:
    return items


@primitive(enumerate)
def make_enumerate(iterable: Iterable[Any], start: int = 0) -> Iterator[tuple[int, Any]]:
    return _enumerated(checked_iterable(iterable), int(start))


def _enumerated(items: Iterable[Any], index: int) -> Iterator[tuple[int, Any]]:
    for item in items:
        yield index, item
        index += 1


@primitive(zip)
def make_zip(first: Iterable[Any], /, *others: Iterable[Any], strict: bool = False) -> Iterator[tuple[Any, ...]]:
    """Iterators after the first are read ahead, so they may change nothing, nor read what the loop changes."""
    source = checked_iterable(first)
    return reading_ahead(map_fields(checked_iterable, others), lambda read: _zipped(source, read, strict))


def _zipped(first: Iterable[Any], others: tuple[Any, ...], strict: bool) -> Iterator[tuple[Any, ...]]:
    index = 0
    for item in first:
        for other in others:
            if index >= len(other):
                require(not strict)
                return
        yield (item, *map_fields(lambda other: other[index], others))  # noqa: B023
        index += 1
    for other in others:
        require(not strict or index == len(other))


@macro(zip_all)
def _zip_fields(tx: Translator, rows: Annotated[Fields, tuple]) -> Value:
    return tx.apply(zip, *rows.fields)


@primitive(zip_all)
def _zip_rows(rows: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
    return _columns_of([_as_row(row) for row in rows])


def _as_row(row: Any) -> Any: ...


@primitive(_as_row)
def _indexable(row: list[Any] | tuple[Any, ...] | str) -> Any:
    return row


def _columns_of(rows: list[Any]) -> Iterator[tuple[Any, ...]]:
    if rows:
        for index, _ in enumerate(rows[0]):
            if any(len(row) <= index for row in rows):
                return
            yield tuple(row[index] for row in rows)


@primitive(map)
def make_map(function: Callable[..., Any], first: Iterable[Any], /, *others: Iterable[Any]) -> Iterator[Any]:
    return (function(*arguments) for arguments in zip(first, *others))  # noqa: B905


@primitive(filter)
def make_filter(function: Callable[[Any], Any] | None, items: Iterable[Any], /) -> Iterator[Any]:
    return (item for item in items if (item if function is None else function(item)))


@primitive(next)
def first_item(items: Lazy, /, *default: Any) -> Any:
    for item in items:  # type: ignore[attr-defined]
        return item
    require(len(default) == 1)
    return default[0]


@primitive(any)
def any_true(items: Iterable[Any], /) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


@primitive(all)
def all_true(items: Iterable[Any], /) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


@primitive(sum)
def total_of(items: Iterable[Any], /, start: int | float | list[Any] = 0) -> Any:
    # From Python 3.12 on, the error of adding floats is carried along and added at the end (Neumaier's method).
    require(not isinstance(start, bool))
    total, error = start, 0.0
    for item in in_any_order_if_of(items, int) if isinstance(start, int) else items:
        added: Any = total + item
        if SUM_IS_COMPENSATED and isinstance(total, float):
            require(isinstance(item, float))  # Versions differ on integers.
            error += (total - added) + item if abs(total) >= abs(item) else (item - added) + total
        total = added
    if SUM_IS_COMPENSATED and isinstance(total, float) and error and math.isfinite(error):
        return total + error
    return total


@primitive(math.prod)
def product_of(items: Iterable[Any], /, *, start: int | float = 1) -> Any:
    return functools.reduce(operator.mul, items, start)


@primitive(functools.reduce)
def fold(function: Callable[[Any, Any], Any], items: Iterable[Any], value: Any, /) -> Any:
    for item in items:
        value = function(value, item)
    return value


@primitive(functools.reduce)
def reduce(function: Callable[[Any, Any], Any], items: Iterable[Any], /) -> Any:
    held: Any = None
    for item in items:
        held = (item if held is None else function(held[0], item),)
    require(held is not None)
    return held[0]


def _extreme(items: Iterable[Any], beats: Any, key: Any, default: dict[str, Any]) -> Any:
    best: Any = None
    for item in in_any_order_if_of(items, int, float, str) if key is None else items:
        rank = item if key is None else key(item)
        if best is None or beats(rank, best[0]):
            best = rank, item
    if best is not None:
        return best[1]
    if len(default) == 0:
        raise ValueError
    return default["default"]


@primitive(max)
def largest(first: Any, /, *others: Any, key: Any = None, **default: Any) -> Any:
    require(len(default) == (1 if "default" in default and not others else 0))
    return _extreme((first, *others) if others else first, operator.gt, key, default)


@primitive(min)
def smallest(first: Any, /, *others: Any, key: Any = None, **default: Any) -> Any:
    require(len(default) == (1 if "default" in default and not others else 0))
    return _extreme((first, *others) if others else first, operator.lt, key, default)
