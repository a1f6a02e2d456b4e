"""StatCounter: count, mean, variance and extremes in one pass, mergeable across partitions.

Values are added by Welford's update and counters joined by Chan's, so that large offsets do not swamp the variance.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from numbers import Complex, Real
from operator import attrgetter
from typing import Any, Self, cast

_REAL = (float, int, Real)  # the first two are only quicker to test
_PARTS = attrgetter("real", "imag")  # NumPy's order for complex numbers


class StatCounter:
    """Running statistics of real or complex numbers, or of NumPy arrays element by element.

    >>> StatCounter([1, 2, 3]).mergeStats(StatCounter([6])).mean()
    3.0
    """

    def __init__(self, values: Iterable[float] | None = None) -> None:
        self.n = 0
        self.mu = 0.0
        self.m2 = 0.0  # the sum of squared distances from the mean
        self.maxValue = -math.inf
        self.minValue = math.inf
        if values is not None:
            self.add_all(values)

    def merge(self, value: float) -> Self:
        """Add one value."""
        self.add_all((value,))
        return self

    def add_all(self, values: Iterable[float]) -> None:
        n, mu, m2, low, high = self.n, self.mu, self.m2, self.minValue, self.maxValue
        for value in values:
            n += 1
            delta = value - mu
            mu = mu + delta / n
            m2 = m2 + delta * (value - mu)
            if type(mu) is not float or not low <= value <= high:
                low, high = _extremes(low, high, value, value)
        self.n, self.mu, self.m2, self.minValue, self.maxValue = n, mu, m2, low, high

    def mergeStats(self, other: StatCounter) -> Self:
        """Add all the values that `other` has seen."""
        if not isinstance(other, StatCounter):
            raise TypeError(f"mergeStats takes a StatCounter, not {type(other).__name__}. Use merge for one value.")
        if self.n == 0:
            vars(self).update(vars(other))
        elif other.n:
            total = self.n + other.n
            delta = other.mu - self.mu
            self.m2 = self.m2 + (other.m2 + delta * delta * self.n * other.n / total)
            self.mu = self._joint_mean(other, delta, total)
            self.minValue, self.maxValue = _extremes(self.minValue, self.maxValue, other.minValue, other.maxValue)
            self.n = total
        return self

    def _joint_mean(self, other: StatCounter, delta: float, total: int) -> float:
        """Nudging the mean of a much larger side loses fewer digits than weighing the two."""
        if self.n > 10 * other.n:
            return self.mu + delta * other.n / total
        if other.n > 10 * self.n:
            return other.mu - delta * self.n / total
        return (self.mu * self.n + other.mu * other.n) / total

    def copy(self) -> StatCounter:
        return StatCounter().mergeStats(self)

    def count(self) -> int:
        return self.n

    def mean(self) -> float:
        return self.mu

    def sum(self) -> float:
        return self.n * self.mu

    def min(self) -> float:
        return self.minValue

    def max(self) -> float:
        return self.maxValue

    def variance(self) -> float:
        """The population variance; NaN of no values."""
        return self.m2 / self.n if self.n else math.nan

    def sampleVariance(self) -> float:
        """The variance with n - 1 as divisor; NaN of fewer than two values."""
        return self.m2 / (self.n - 1) if self.n > 1 else math.nan

    def stdev(self) -> float:
        return _root(self.variance())

    def sampleStdev(self) -> float:
        return _root(self.sampleVariance())

    def asDict(self, sample: bool = False) -> dict[str, float]:
        """All the statistics by name. As in PySpark, `sample=False` gives the n - 1 forms and `True` the others."""
        variance = self.variance() if sample else self.sampleVariance()
        basics = {"count": self.n, "mean": self.mu, "sum": self.sum(), "min": self.minValue, "max": self.maxValue}
        return basics | {"stdev": _root(variance), "variance": variance}

    def __repr__(self) -> str:
        return f"(count: {self.n}, mean: {self.mu}, stdev: {self.stdev()}, max: {self.maxValue}, min: {self.minValue})"


def _extremes(low: Any, high: Any, other_low: Any, other_high: Any) -> tuple[Any, Any]:
    """The joint minimum and maximum. A NaN on either side stays, as it does in the mean."""
    if isinstance(low, _REAL) and isinstance(other_low, _REAL):
        if math.isnan(low) or math.isnan(other_low):
            return math.nan, math.nan
        return float(min(low, other_low)), float(max(high, other_high))
    if isinstance(low, Complex) and isinstance(other_low, Complex):
        if low != low or other_low != other_low:
            return (low, low) if low != low else (other_low, other_low)
        return complex(min(low, other_low, key=_PARTS)), complex(max(high, other_high, key=_PARTS))
    import numpy

    return numpy.minimum(low, other_low), numpy.maximum(high, other_high)


def _root(variance: Any) -> float:
    if isinstance(variance, _REAL):
        return math.sqrt(variance)
    import cmath

    return cast(float, cmath.sqrt(variance) if isinstance(variance, Complex) else variance**0.5)
