"""`bisect`. It probes the places that Python does, so it agrees even on a list that is not sorted."""

from __future__ import annotations

import bisect
from collections.abc import Callable
from typing import Any

from emberline.compiler.primitives.machine import require
from emberline.compiler.table import primitive

Items = list[Any] | tuple[Any, ...]


def _boundary(items: Any, low: int, high: int | None, key: Any, is_before: Callable[[Any], bool]) -> int:
    end = len(items) if high is None else int(high)
    require(low >= 0 and end >= 0)
    while low < end:
        middle = (low + end) >> 1
        if is_before(items[middle] if key is None else key(items[middle])):
            low = middle + 1
        else:
            end = middle
    return low


@primitive(bisect.bisect_left)
def first_place(a: Items, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> int:
    return _boundary(a, int(lo), hi, key, lambda item: item < x)


@primitive(bisect.bisect_right)
def last_place(a: Items, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> int:
    return _boundary(a, int(lo), hi, key, lambda item: not x < item)


@primitive(bisect.insort_right)
def insert_in_order(a: list[Any], x: Any) -> None:
    a.insert(last_place(a, x), x)
