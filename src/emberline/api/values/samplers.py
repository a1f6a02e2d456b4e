"""Seeded samplers. For a given seed and partition they keep exactly the records that PySpark keeps."""

from __future__ import annotations

import math
import random
import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import repeat
from typing import Any, TypeVar

from emberline.operators.draws import seeded_generator

T = TypeVar("T")

LARGEST_SAMPLE = sys.maxsize - int(10 * math.sqrt(sys.maxsize))
_CHANCE_OF_TOO_FEW = 0.00005
_LARGE_MEAN = 20.0


class RDDSamplerBase:
    """Holds the seed. Every call of `func` has a generator of its own, so a sampler can serve many partitions."""

    def __init__(self, withReplacement: bool, seed: int | None = None) -> None:
        self._with_replacement = withReplacement
        self._seed = random.randint(0, sys.maxsize) if seed is None else seed


class RDDSampler(RDDSamplerBase):
    """Keeps each record with probability `fraction`; with replacement, that many times on average."""

    def __init__(self, withReplacement: bool, fraction: float, seed: int | None = None) -> None:
        super().__init__(withReplacement, seed)
        self._fraction = fraction

    def func(self, split: int, iterator: Iterable[T]) -> Iterator[T]:
        generator, fraction = seeded_generator(self._seed, split), self._fraction
        if self._with_replacement:
            return (copy for record in iterator for copy in repeat(record, _poisson(generator, fraction)))
        draw = generator.random
        return (record for record in iterator if draw() < fraction)


class RDDRangeSampler(RDDSamplerBase):
    """Keeps the records whose draw falls in a range. With one seed, disjoint ranges give disjoint samples."""

    def __init__(self, lowerBound: float, upperBound: float, seed: int | None = None) -> None:
        super().__init__(False, seed)
        self._bounds = lowerBound, upperBound

    def func(self, split: int, iterator: Iterable[T]) -> Iterator[T]:
        draw, (low, high) = seeded_generator(self._seed, split).random, self._bounds
        return (record for record in iterator if low <= draw() < high)


class RDDStratifiedSampler(RDDSamplerBase):
    """Samples (key, value) pairs with a fraction for each key."""

    def __init__(self, withReplacement: bool, fractions: Mapping[Any, float], seed: int | None = None) -> None:
        super().__init__(withReplacement, seed)
        self._fractions = fractions

    def func(self, split: int, iterator: Iterable[tuple[Hashable, T]]) -> Iterator[tuple[Any, T]]:
        generator, fractions = seeded_generator(self._seed, split), self._fractions
        for key, value in iterator:
            if self._with_replacement:
                yield from repeat((key, value), _poisson(generator, fractions[key]))
            elif generator.random() < fractions[key]:
                yield key, value


def _poisson(generator: random.Random, mean: float) -> int:
    """Knuth's product of uniform draws; for a large mean, where that underflows, a count of arrivals in unit time."""
    count = 0
    if mean < _LARGE_MEAN:
        floor, product = math.exp(-mean), generator.random()
        while product > floor:
            count += 1
            product *= generator.random()
    else:
        clock = generator.expovariate(mean)
        while clock < 1.0:
            count += 1
            clock += generator.expovariate(mean)
    return count


def generous_fraction(wanted: int, total: int, with_replacement: bool) -> float:
    """A sampling rate that almost never gives fewer than `wanted`: by a Poisson margin, or else a Chernoff bound."""
    share = wanted / total
    if with_replacement:
        return share + (9 if wanted < 12 else 5) * math.sqrt(share / total)
    slack = -math.log(_CHANCE_OF_TOO_FEW) / total
    return min(1, share + slack + math.sqrt(slack * slack + 2 * slack * share))
