"""The buckets of `RDD.histogram`: choosing them, checking them and counting into them."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

_EVEN_ENOUGH = 1e-10


def is_comparable(value: Any) -> bool:
    return value is not None and not (isinstance(value, float) and math.isnan(value))


def range_of(values: Iterator[Any]) -> Iterator[Any]:
    for low in values:
        high = low
        for value in values:
            if value < low:
                low = value
            elif value > high:
                high = value
        yield from (low, high)


def even_edges(extremes: Sequence[Any], count: int) -> tuple[Sequence[Any], Any]:
    """The edges, and the buckets' width."""
    if not extremes:
        raise ValueError("Buckets cannot be chosen for an empty RDD. Give their edges instead.")
    low, high = min(extremes), max(extremes)
    if low == high or count == 1:
        return [low, high], None
    try:
        width = (high - low) / count
    except TypeError:
        raise TypeError("Equal buckets can only be made for numbers. Give their edges instead.") from None
    if math.isinf(width):
        raise ValueError("Equal buckets cannot span an infinite value. Give their edges instead.")
    if int(width) * count == high - low:
        width = int(width)
    return [index * width + low for index in range(count)] + [high], width


def common_width(edges: Sequence[Any]) -> Any:
    """The buckets' width, if they all have the same."""
    if len(edges) < 2 or not all(map(is_comparable, edges)) or not all(low < high for low, high in pairwise(edges)):
        raise ValueError(f"Bucket edges must be two or more values in rising order, with no None or NaN: {edges!r}.")
    try:
        widths = [high - low for low, high in pairwise(edges)]
        return (edges[-1] - edges[0]) / len(widths) if max(widths) - min(widths) < _EVEN_ENOUGH else None
    except TypeError:  # edges that can be ordered but not subtracted, such as strings
        return None


def count_into(edges: Sequence[Any], width: Any, values: Iterator[Any]) -> list[list[int]]:
    counts = [0] * len(edges)
    low, high = edges[0], edges[-1]
    for value in values:
        if low <= value <= high:
            counts[bisect_right(edges, value) - 1 if width is None else int((value - low) / width)] += 1
    on_the_top_edge = counts.pop()
    counts[-1] += on_the_top_edge
    return [counts]
