"""A stable merge sort. Where the keys are totally ordered, every stable sort gives what Python's does."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeVar

from emberline.compiler.primitives.containers import (
    ENTRIES,
    LENGTH,
    changing,
    entry_at,
    entry_bytes,
    item_at,
    load_part,
    store_part,
)
from emberline.compiler.primitives.machine import address_of, allocate, move, require, select, store_word
from emberline.compiler.primitives.syntax import as_sequence
from emberline.compiler.primitives.tables import in_any_order
from emberline.compiler.table import machine, primitive, routine

T = TypeVar("T")

_RUN = 16


@primitive(sorted)
def make_sorted(items: Iterable[Any], /, *, key: Any = None, reverse: bool = False) -> list[Any]:
    copy = list(in_any_order(items) if key is None else items)
    _put_in_order(copy, [(item, None) if key is None else (key(item), item) for item in copy], key, reverse)
    return copy


@primitive(list.sort)
def sort(items: list[Any], /, *, key: Any = None, reverse: bool = False) -> None:
    changing(items)
    count = len(items)
    store_word(address_of(items) + LENGTH, 0)  # as the key function would find it in Python
    each = (item_at(items, index) for index in range(count))
    ranked = as_sequence((item, None) if key is None else (key(item), item) for item in each)
    require(len(items) == 0)
    store_word(address_of(items) + LENGTH, count)
    _put_in_order(items, ranked, key, reverse)


def _put_in_order(items: list[Any], ranked: list[Any], key: Any, reverse: bool) -> None:
    for rank, _ in ranked:
        _require_ordered(rank)
    if reverse:
        ranked.reverse()
    _sort_by_first(ranked)
    for index, (rank, item) in enumerate(ranked):
        items[len(ranked) - 1 - index if reverse else index] = rank if key is None else item


def _require_ordered(rank: Any) -> None:
    if isinstance(rank, float):
        require(rank == rank)
    elif isinstance(rank, (tuple, list)):
        for part in rank:
            _require_ordered(part)


@routine
def _sort_by_first(pairs: list[T]) -> None:
    size = entry_bytes(pairs)
    start, total, width = entry_at(pairs, 0), len(pairs) * size, _RUN * size
    at = 0
    while at < total:
        _insertion_sort(pairs, start + at, start + select(at + width < total, at + width, total))
        at += width
    spare = allocate(total if width < total else 0)
    while width < total:
        at = 0
        while at < total:
            middle, end = min(at + width, total), min(at + 2 * width, total)
            _merge(pairs, start + at, start + middle, start + end, spare + at)
            at = end
        start, spare, width = spare, start, 2 * width
    store_word(address_of(pairs) + ENTRIES, start)


@machine
def _insertion_sort(pairs: list[Any], start: int, end: int) -> None:
    size = entry_bytes(pairs)
    at = start + size
    while at < end:
        pair, hole = load_part(pairs, at, 0), at
        while hole > start and pair[0] < load_part(pairs, hole - size, 0)[0]:
            move(hole, hole - size, size)
            hole -= size
        store_part(pairs, hole, 0, pair)
        at += size


@machine
def _merge(pairs: list[Any], left: int, middle: int, end: int, target: int) -> None:
    size, right = entry_bytes(pairs), middle
    while (left < middle) & (right < end):
        overtakes = load_part(pairs, right, 0)[0] < load_part(pairs, left, 0)[0]
        move(target, select(overtakes, right, left), size)
        left, right, target = left + select(overtakes, 0, size), right + select(overtakes, size, 0), target + size
    move(target, left, middle - left)
    move(target + middle - left, right, end - right)
