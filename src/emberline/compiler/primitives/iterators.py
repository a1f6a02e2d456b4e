"""`itertools`, but for the iterators that never end."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any

from emberline.compiler.primitives.ahead import reading_ahead
from emberline.compiler.primitives.machine import require
from emberline.compiler.primitives.syntax import checked_iterable, map_fields, same_item
from emberline.compiler.table import intrinsic, macro, primitive
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import Data, Fields, Refused, Value

Count = Annotated[Data, int]
Tuples = Iterator[tuple[Any, ...]]

_MOST_LOOPS = 6


@primitive(itertools.chain)
def chain(*iterables: Iterable[Any]) -> Iterator[Any]:
    for iterable in iterables:
        yield from iterable


@primitive(itertools.chain.from_iterable)
def flatten(iterables: Iterable[Any], /) -> Iterator[Any]:
    return (item for iterable in iterables for item in iterable)


def _loops(tx: Translator, count: Value) -> Value:
    if not 0 < (known := tx.constant(count)) <= _MOST_LOOPS:
        raise Refused(f"tuples of no items, or of more than {_MOST_LOOPS}")
    return tx.lift(known)


@intrinsic(_loops)
def _as_literal(count: int) -> int:
    """So that there is a loop for each item, and the tuples are structs."""


@macro(itertools.combinations)
def combinations(tx: Translator, iterable: Value, r: Count) -> Value:
    pool = tx.apply(list, iterable)
    if tx.is_constant(r) and 0 < r.known <= _MOST_LOOPS:
        return tx.apply(_ascending, pool, _loops(tx, r), tx.lift(1), tx.lift(0), Fields(()))
    tx.guard(tx.truth(tx.apply(operator.ge, r, tx.lift(0))))
    return tx.apply(_combinations_of_any_length, pool, r)


@primitive(itertools.combinations_with_replacement)
def combinations_with_replacement(iterable: Iterable[Any], r: int) -> Tuples:
    """Of a constant length, up to 6."""
    return _ascending(list(iterable), _as_literal(r), 0, 0, ())


def _ascending(pool: list[Any], count: int, gap: int, start: int, chosen: tuple[Any, ...]) -> Tuples:
    for index in range(start, len(pool) - gap * (count - 1)):
        if count == 1:
            yield (*chosen, pool[index])
        else:
            yield from _ascending(pool, count - 1, gap, index + gap, (*chosen, pool[index]))


def _combinations_of_any_length(pool: list[Any], count: int) -> Tuples:
    spare = len(pool) - count
    indexes = list(range(count if spare >= 0 else 0))
    while spare >= 0:
        yield tuple(pool[index] for index in indexes)
        place = count - 1
        while place >= 0 and indexes[place] == place + spare:
            place -= 1
        if place < 0:
            return
        first = indexes[place] + 1
        for later in range(place, count):
            indexes[later] = first + later - place


@primitive(itertools.permutations)
def permutations(iterable: Iterable[Any], r: int) -> Tuples:
    """Of a constant length, up to 6."""
    return _arranged(list(iterable), _as_literal(r), ())


def _arranged(pool: list[Any], count: int, taken: tuple[int, ...]) -> Tuples:
    for index in range(len(pool)):
        if index in taken:
            continue
        if count == 1:
            yield map_fields(lambda each: pool[each], (*taken, index))
        else:
            yield from _arranged(pool, count - 1, (*taken, index))


@macro(itertools.product)
def product(tx: Translator, /, *iterables: Value, repeat: Count | None = None) -> Value:
    """Of up to 6 factors."""
    pools = [tx.apply(list, each) for each in iterables] * (1 if repeat is None else tx.constant(_loops(tx, repeat)))
    _loops(tx, tx.lift(len(pools)))
    return tx.apply(_crossed, Fields(pools), Fields(()))


def _crossed(pools: tuple[Any, ...], chosen: tuple[Any, ...]) -> Tuples:
    for item in pools[0]:
        if len(pools) == 1:
            yield (*chosen, item)
        else:
            yield from _crossed(pools[1:], (*chosen, item))


@primitive(itertools.islice)
def first_items(items: Iterable[Any], stop: int | None, /) -> Iterator[Any]:
    return some_items(items, 0, stop)


@primitive(itertools.islice)
def some_items(items: Iterable[Any], start: int | None, stop: int | None, step: int | None = None, /) -> Iterator[Any]:
    first, stride = 0 if start is None else start, 1 if step is None else step
    require(first >= 0 and stride > 0 and (stop is None or first <= stop))
    return _sliced(checked_iterable(items), first, stop, stride)


def _sliced(items: Iterable[Any], wanted: int, stop: int | None, step: int) -> Iterator[Any]:
    if stop == 0:
        return
    for index, item in enumerate(items):
        if index == wanted:
            yield item
            wanted += step
        if index + 1 == stop:
            return


@primitive(itertools.groupby)
def group_runs(iterable: Iterable[Any], key: Any = None) -> Iterator[tuple[Any, Iterator[Any]]]:
    """Each group is to be read before the next."""
    keyed = ((item if key is None else key(item), item) for item in iterable)
    return reading_ahead((keyed,), lambda read: _runs(read[0]))


def _runs(pairs: Any) -> Iterator[tuple[Any, Iterator[Any]]]:
    start = 0
    while start < len(pairs):
        end = start + 1
        while end < len(pairs) and same_item(pairs[start][0], pairs[end][0]):
            end += 1
        yield pairs[start][0], _seconds(pairs, start, end)
        start = end


def _seconds(pairs: Any, start: int, end: int) -> Iterator[Any]:
    return (pairs[index][1] for index in range(start, end))


@primitive(itertools.pairwise)
def pairwise(items: Iterable[Any], /) -> Tuples:
    return _neighbours(checked_iterable(items))


def _neighbours(items: Iterable[Any]) -> Tuples:
    held: Any = None
    for item in items:
        if held is not None:
            yield held[0], item
        held = (item,)


@primitive(itertools.accumulate)
def accumulate(iterable: Iterable[Any], func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    return _running(checked_iterable(iterable), operator.add if func is None else func, initial)


def _running(items: Iterable[Any], function: Callable[[Any, Any], Any], initial: Any) -> Iterator[Any]:
    held: Any = None
    if initial is not None:
        yield initial
        held = (initial,)
    for item in items:
        total = item if held is None else function(held[0], item)
        yield total
        held = (total,)


@primitive(itertools.starmap)
def starmap(function: Callable[..., Any], items: Iterable[Any], /) -> Iterator[Any]:
    return (function(*arguments) for arguments in items)


@primitive(itertools.repeat)
def repeat(object: Any, times: int) -> Iterator[Any]:
    """A number of times."""
    return (object for _ in range(times))


@primitive(itertools.filterfalse)
def filter_false(function: Any, items: Iterable[Any], /) -> Iterator[Any]:
    return (item for item in items if not (item if function is None else function(item)))


@primitive(itertools.compress)
def compress(data: Iterable[Any], selectors: Iterable[Any]) -> Iterator[Any]:
    return (item for item, is_chosen in zip(data, selectors) if is_chosen)  # noqa: B905


@primitive(itertools.takewhile)
def take_while(function: Callable[[Any], Any], items: Iterable[Any], /) -> Iterator[Any]:
    return _until_false(function, checked_iterable(items))


def _until_false(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if not function(item):
            return
        yield item


@primitive(itertools.dropwhile)
def drop_while(function: Callable[[Any], Any], items: Iterable[Any], /) -> Iterator[Any]:
    return _from_false(function, checked_iterable(items))


def _from_false(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    has_started = False
    for item in items:
        if has_started or not function(item):
            has_started = True
            yield item


@primitive(itertools.zip_longest)
def zip_longest(first: Iterable[Any], /, *others: Iterable[Any], fillvalue: Any = None) -> Tuples:
    iterables = map_fields(checked_iterable, (first, *others))
    return reading_ahead(iterables, lambda read: _zipped_longest(read, fillvalue))


def _zipped_longest(columns: tuple[Any, ...], filler: Any) -> Tuples:
    for index in range(max(map_fields(len, columns))):
        yield map_fields(lambda column: column[index] if index < len(column) else filler, columns)  # noqa: B023
