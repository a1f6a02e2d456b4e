"""`heapq.nlargest` and `nsmallest`, which give what sorting would."""

from __future__ import annotations

import heapq
from collections.abc import Iterable
from typing import Any

from emberline.compiler.primitives.machine import require
from emberline.compiler.table import primitive


@primitive(heapq.nlargest)
def largest_few(n: int, iterable: Iterable[Any], key: Any = None) -> list[Any]:
    require(n > 0)  # Python would not read the items.
    return sorted(iterable, key=key, reverse=True)[:n]


@primitive(heapq.nsmallest)
def smallest_few(n: int, iterable: Iterable[Any], key: Any = None) -> list[Any]:
    require(n > 0)
    return sorted(iterable, key=key)[:n]
