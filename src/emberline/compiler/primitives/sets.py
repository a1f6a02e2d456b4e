"""The algebra of sets. A set that the kernel made has another order than Python's, so nothing here lets it be seen."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

from emberline.compiler.primitives.containers import changing
from emberline.compiler.primitives.dicts import remove
from emberline.compiler.primitives.tables import Set, empty, in_any_order, table_of
from emberline.compiler.table import primitive


def _methods(name: str) -> tuple[Any, Any]:
    return getattr(set, name), getattr(frozenset, name)


def _like(model: Set, keys: Iterable[Any]) -> Any:
    return table_of(frozenset if isinstance(model, frozenset) else set, ((key, None) for key in keys))


@primitive(frozenset)
def make_frozenset(items: Iterable[Any] = (), /) -> Any:
    return table_of(frozenset, ((item, None) for item in in_any_order(items)))


@primitive(*_methods("copy"))
def copy_set(keys: Set, /) -> Any:
    return _like(keys, in_any_order(keys))


@primitive(*_methods("union"))
def union(first: Set, /, *others: Iterable[Any]) -> Any:
    return _like(first, (key for each in (first, *others) for key in in_any_order(each)))


@primitive(*_methods("intersection"))
def intersection(first: Set, second: Iterable[Any], /) -> Any:
    # Of keys that are equal, such as 1 and 1.0, Python keeps that of the smaller set.
    if isinstance(second, (set, frozenset)) and len(second) > len(first):
        return _like(first, (key for key in in_any_order(first) if key in second))
    return _like(first, (key for key in in_any_order(_read_out(second)) if key in first))


def _read_out(items: Iterable[Any]) -> Any: ...


@primitive(_read_out)
def _as_it_is(items: Set | list[Any] | tuple[Any, ...] | str | range | dict[Any, Any]) -> Any:
    """Python may stop early. With an iterator, that could be seen."""
    return items


def _as_set(items: Iterable[Any]) -> Any:
    return items if isinstance(items, (set, frozenset)) else set(items)


@primitive(*_methods("difference"))
def difference(first: Set, second: Iterable[Any], /) -> Any:
    others = _as_set(second)
    return _like(first, (key for key in in_any_order(first) if key not in others))


@primitive(*_methods("symmetric_difference"))
def symmetric_difference(first: Set, second: Iterable[Any], /) -> Any:
    others = _as_set(second)
    return union(difference(first, others), difference(others, first))


@primitive(*_methods("issubset"))
def is_subset(first: Set, second: Iterable[Any], /) -> bool:
    others = _as_set(_read_out(second))
    return all(key in others for key in in_any_order(first))


@primitive(*_methods("issuperset"))
def is_superset(first: Set, second: Iterable[Any], /) -> bool:
    return all(key in first for key in in_any_order(_read_out(second)))


@primitive(*_methods("isdisjoint"))
def is_disjoint(first: Set, second: Iterable[Any], /) -> bool:
    return not any(key in first for key in in_any_order(second))


@primitive(operator.or_)
def either(first: Set, second: Set, /) -> Any:
    return union(first, second)


@primitive(operator.and_)
def both(first: Set, second: Set, /) -> Any:
    return intersection(first, second)


@primitive(operator.sub)
def without(first: Set, second: Set, /) -> Any:
    return difference(first, second)


@primitive(operator.xor)
def only_one(first: Set, second: Set, /) -> Any:
    return symmetric_difference(first, second)


@primitive(operator.eq)
def same_keys(first: Set, second: Set, /) -> bool:
    return len(first) == len(second) and is_subset(first, second)


@primitive(operator.le)
def within(first: Set, second: Set, /) -> bool:
    return is_subset(first, second)


@primitive(operator.lt)
def strictly_within(first: Set, second: Set, /) -> bool:
    return len(first) < len(second) and is_subset(first, second)


@primitive(operator.ge)
def around(first: Set, second: Set, /) -> bool:
    return second <= first


@primitive(operator.gt)
def strictly_around(first: Set, second: Set, /) -> bool:
    return second < first


@primitive(set.clear)
def clear_set(keys: set[Any], /) -> None:
    changing(keys)
    empty(keys)


def _become(keys: set[Any], others: set[Any]) -> set[Any]:
    keys.clear()
    keys.update(others)
    return keys


@primitive(operator.ior)
def add_in_place(keys: set[Any], others: Set, /) -> set[Any]:
    keys.update(others)
    return keys


@primitive(operator.iand)
def keep_in_place(keys: set[Any], others: Set, /) -> set[Any]:
    return _become(keys, keys & others)


@primitive(operator.isub)
def remove_in_place(keys: set[Any], others: Set, /) -> set[Any]:
    return _become(keys, keys - others)


@primitive(set.discard)
def discard(keys: set[Any], key: Any, /) -> None:
    """From a set of up to 256 keys."""
    remove(keys, key)


@primitive(set.remove)
def remove_key(keys: set[Any], key: Any, /) -> None:
    """From a set of up to 256 keys."""
    if not remove(keys, key):
        raise KeyError
