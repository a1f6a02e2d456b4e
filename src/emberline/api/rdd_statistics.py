"""Statistics of an RDD of numbers, and approximate actions."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any

from emberline.api.approximate import BoundedFloat, estimate_mean, estimate_sum
from emberline.api.rdd_actions import Actions
from emberline.api.rdd_base import T_co
from emberline.api.stat_counter import StatCounter
from emberline.errors import IllegalArgumentException
from emberline.operators import summaries

_LEAST_RELATIVE_ERROR = 0.000017
_EVEN_ENOUGH = 1e-10


class Statistics(Actions[T_co]):
    def stats(self) -> StatCounter:
        """Count, mean, variance, minimum and maximum, in one pass."""
        counters = self.mapPartitions(_counter_of).collect()
        return reduce(StatCounter.mergeStats, counters or [StatCounter()])

    def mean(self) -> float:
        """The arithmetic mean."""
        return self.stats().mean()

    def variance(self) -> float:
        """The population variance."""
        return self.stats().variance()

    def stdev(self) -> float:
        """The population standard deviation."""
        return self.stats().stdev()

    def sampleVariance(self) -> float:
        """The variance as estimated from a sample, dividing by one less than the count."""
        return self.stats().sampleVariance()

    def sampleStdev(self) -> float:
        """The square root of `sampleVariance`."""
        return self.stats().sampleStdev()

    def histogram(self, buckets: int | Sequence[Any]) -> tuple[Sequence[Any], list[int]]:
        """The bucket edges, and the count of records in each bucket.

        `buckets` is a number of equal buckets from the minimum to the maximum, or the edges in rising order. A bucket
        includes its lower edge, and the last one its upper edge too. None, NaN and outliers are not counted.
        """
        values = self.filter(_is_comparable)
        if isinstance(buckets, int):
            edges, width = _even_edges(values, buckets)
        elif isinstance(buckets, list | tuple):
            edges, width = buckets, _check_edges(buckets)
        else:
            raise TypeError(f"buckets should be a number, or a list or tuple of edges, not {type(buckets).__name__}.")
        counts = values.mapPartitions(partial(_count_into, edges, width)).collect()
        return edges, [sum(column) for column in zip([0] * (len(edges) - 1), *counts, strict=True)]

    def countApprox(self, timeout: int, confidence: float = 0.95) -> int:
        """The count, estimated from the partitions that finish within `timeout` milliseconds."""
        counts = self._consumed(summaries.count)._in_time(timeout, confidence)
        return int(estimate_sum(counts, self.getNumPartitions(), confidence))

    def sumApprox(self, timeout: int, confidence: float = 0.95) -> BoundedFloat:
        """The sum and its bounds, estimated from the partitions that finish within `timeout` milliseconds."""
        subtotals = self._consumed(summaries.total)._in_time(timeout, confidence)
        return estimate_sum(subtotals, self.getNumPartitions(), confidence)

    def meanApprox(self, timeout: int, confidence: float = 0.95) -> BoundedFloat:
        """The mean and its bounds, estimated from the partitions that finish within `timeout` milliseconds."""
        counters = self.map(float).mapPartitions(_counter_of)._in_time(timeout, confidence)  # type: ignore[arg-type]
        return estimate_mean(counters, self.getNumPartitions(), confidence)

    def _in_time(self, timeout_ms: int, confidence: float) -> list[Any]:
        if not 0 <= confidence <= 1:
            raise IllegalArgumentException(f"The confidence must be from 0 to 1, not {confidence}.")
        return self.ctx._jobs.collect_within(self._dataset, timeout_ms / 1000)

    def countApproxDistinct(self, relativeSD: float = 0.05) -> int:
        """About how many distinct records there are, with no shuffle. `relativeSD` bounds the standard error."""
        from emberline.operators import sketch

        if relativeSD < _LEAST_RELATIVE_ERROR:
            raise ValueError(
                f"relativeSD must be at least {_LEAST_RELATIVE_ERROR}. Use distinct().count() to be exact."
            )
        size = sketch.sketch_size(relativeSD)
        return sketch.estimate(size, self._summaries(sketch.smallest_hashes, size))


def _counter_of(values: Iterator[Any]) -> list[StatCounter]:
    return [StatCounter(values)]


def _is_comparable(value: Any) -> bool:
    return value is not None and not (isinstance(value, float) and math.isnan(value))


def _range_of(values: Iterator[Any]) -> Iterator[Any]:
    for low in values:
        high = low
        for value in values:
            if value < low:
                low = value
            elif value > high:
                high = value
        yield from (low, high)


def _even_edges(values: Actions[Any], count: int) -> tuple[Sequence[Any], Any]:
    if count < 1:
        raise ValueError(f"The number of buckets must be at least 1, not {count}.")
    extremes = values.mapPartitions(_range_of).collect()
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


def _check_edges(edges: Sequence[Any]) -> Any:
    """The buckets' width, if they all have the same."""
    if len(edges) < 2 or not all(map(_is_comparable, edges)) or not all(low < high for low, high in pairwise(edges)):
        raise ValueError(f"Bucket edges must be two or more values in rising order, with no None or NaN: {edges!r}.")
    try:
        widths = [high - low for low, high in pairwise(edges)]
        return (edges[-1] - edges[0]) / len(widths) if max(widths) - min(widths) < _EVEN_ENOUGH else None
    except TypeError:  # edges that can be ordered but not subtracted, such as strings
        return None


def _count_into(edges: Sequence[Any], width: Any, values: Iterator[Any]) -> list[list[int]]:
    counts = [0] * len(edges)
    low, high = edges[0], edges[-1]
    for value in values:
        if low <= value <= high:
            counts[bisect_right(edges, value) - 1 if width is None else int((value - low) / width)] += 1
    on_the_top_edge = counts.pop()
    counts[-1] += on_the_top_edge
    return [counts]
