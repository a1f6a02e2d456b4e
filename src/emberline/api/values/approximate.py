"""Estimates from the partitions that finished in time, by the formulas that Spark's results follow."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import reduce
from typing import Self

from emberline.api.values.stat_counter import StatCounter

_NORMAL_ABOVE = 100  # observations
_STEPS = 1 << 52


class BoundedFloat(float):
    """An estimate, with the interval that holds the true value at some confidence."""

    confidence: float
    low: float
    high: float

    def __new__(cls, mean: float, confidence: float, low: float, high: float) -> Self:
        estimate = super().__new__(cls, mean)
        estimate.confidence, estimate.low, estimate.high = confidence, low, high
        return estimate

    def __getnewargs__(self) -> tuple[float, float, float, float]:  # type: ignore[override]
        return float(self), self.confidence, self.low, self.high


def estimate_sum(subtotals: Sequence[float], partitions: int, confidence: float) -> BoundedFloat:
    """The unseen rest is a product of two estimates: how many subtotals it has, and their mean."""
    if len(subtotals) == partitions:
        return _exactly(sum(subtotals))
    if not subtotals:
        return _unknown()
    seen, share = StatCounter(map(float, subtotals)), len(subtotals) / partitions
    rest = partitions - seen.n
    mean_variance, rest_variance = seen.sampleVariance() / seen.n, rest / share
    variance = seen.mu * seen.mu * rest_variance + rest * rest * mean_variance + mean_variance * rest_variance
    return _bounded(float(sum(subtotals)) + seen.mu * rest, variance, seen.n, confidence)


def estimate_mean(counters: Sequence[StatCounter], partitions: int, confidence: float) -> BoundedFloat:
    seen = reduce(StatCounter.mergeStats, counters, StatCounter())
    if len(counters) == partitions:
        return _exactly(seen.mu)
    return _bounded(seen.mu, seen.sampleVariance() / seen.n, seen.n, confidence) if seen.n else _unknown()


def _exactly(value: float) -> BoundedFloat:
    return BoundedFloat(value, 1.0, float(value), float(value))


def _unknown() -> BoundedFloat:
    return BoundedFloat(0.0, 0.0, -math.inf, math.inf)


def _bounded(estimate: float, variance: float, observations: int, confidence: float) -> BoundedFloat:
    from statistics import NormalDist

    if observations == 1 or confidence == 1:
        margin = math.inf
    elif observations > _NORMAL_ABOVE:
        margin = math.sqrt(variance) * NormalDist().inv_cdf((1 + confidence) / 2)
    else:
        margin = math.sqrt(variance) * _student_t(confidence, observations - 1)
    return BoundedFloat(estimate, confidence, estimate - margin, estimate + margin)


def _student_t(confidence: float, degrees: int) -> float:
    """The t such that Student's distribution has this much of its mass between -t and t.

    With t = sqrt(degrees) * tan(angle), that mass is the integral of cos ** (degrees - 1) up to the angle, scaled.
    """

    def integral(step: int) -> float:
        angle = math.pi / 2 * step / _STEPS
        total = angle if degrees % 2 else math.sin(angle)
        for power in range(3 - degrees % 2, degrees, 2):
            total = (math.cos(angle) ** (power - 1) * math.sin(angle) + (power - 1) * total) / power
        return total

    step = bisect_left(range(_STEPS), confidence * integral(_STEPS), key=integral)
    return math.sqrt(degrees) * math.tan(math.pi / 2 * step / _STEPS)
