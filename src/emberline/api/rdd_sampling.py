"""Random samples. For a given seed they are the samples that PySpark takes."""

from __future__ import annotations

import math
import random
import sys
from collections.abc import Hashable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, TypeVar

from emberline.api.rdd_actions import Actions
from emberline.api.rdd_base import T_co
from emberline.api.samplers import RDDRangeSampler, RDDSampler, RDDStratifiedSampler

if TYPE_CHECKING:
    from emberline.api.rdd import RDD

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_LARGEST_SAMPLE = sys.maxsize - int(10 * math.sqrt(sys.maxsize))
_CHANCE_OF_TOO_FEW = 0.00005


class Sampling(Actions[T_co]):
    def sample(self, withReplacement: bool, fraction: float, seed: int | None = None) -> RDD[T_co]:
        """Keep each record with probability `fraction`; with replacement, that many times on average."""
        if not fraction >= 0:
            raise ValueError(f"The fraction must be nonnegative, not {fraction}.")
        return self.mapPartitionsWithIndex(RDDSampler(withReplacement, fraction, seed).func, True)

    def sampleByKey(
        self: Sampling[tuple[K, V]], withReplacement: bool, fractions: Mapping[K, float], seed: int | None = None
    ) -> RDD[tuple[K, V]]:
        """As `sample`, with a fraction for each key."""
        for key, fraction in fractions.items():
            if not fraction >= 0:
                raise AssertionError(f"Negative fraction value: {fraction} for the key {key!r}.")
        return self.mapPartitionsWithIndex(RDDStratifiedSampler(withReplacement, fractions, seed).func, True)

    def randomSplit(self, weights: Sequence[float], seed: int | None = None) -> list[RDD[T_co]]:
        """Split the records among as many RDDs as there are weights, in proportion to them."""
        total = float(sum(weights))
        if not (all(weight >= 0 for weight in weights) and total > 0):
            raise ValueError(f"Weights must be nonnegative, with a positive sum, and are {list(weights)}.")
        seed = random.randrange(2**32) if seed is None else seed
        cuts = accumulate((weight / total for weight in weights), initial=0.0)
        return [self.mapPartitionsWithIndex(RDDRangeSampler(*bounds, seed).func, True) for bounds in pairwise(cuts)]

    def takeSample(self, withReplacement: bool, num: int, seed: int | None = None) -> list[T_co]:
        """`num` records picked at random; without replacement, no more than there are."""
        if not 0 <= num <= _LARGEST_SAMPLE:
            raise ValueError(f"The sample size must be from 0 to {_LARGEST_SAMPLE}, not {num}.")
        total = self.count() if num else 0
        if not total:
            return []
        generator = random.Random(seed)
        if num >= total and not withReplacement:
            picked = self.collect()
        else:
            fraction = _generous_fraction(num, total, withReplacement)
            while len(picked := self.sample(withReplacement, fraction, seed).collect()) < num:
                seed = generator.randint(0, sys.maxsize)
        generator.shuffle(picked)
        return picked[:num]


def _generous_fraction(wanted: int, total: int, with_replacement: bool) -> float:
    """A sampling rate that almost never gives fewer than `wanted`: by a Poisson margin, or else a Chernoff bound."""
    share = wanted / total
    if with_replacement:
        return share + (9 if wanted < 12 else 5) * math.sqrt(share / total)
    slack = -math.log(_CHANCE_OF_TOO_FEW) / total
    return min(1, share + slack + math.sqrt(slack * slack + 2 * slack * share))
