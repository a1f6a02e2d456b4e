"""Estimates a distinct count from the k smallest hashes: if they reach a share s of the range, there are about k/s."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable

from emberline.fusion.plan import Batches
from emberline.fusion.steps import Map
from emberline.lineage.flow import Flow, Operator, just
from emberline.shuffle.hashing import portable_hash
from emberline.shuffle.placement import hashes_of

_MASK = (1 << 64) - 1


def sketch_size(relative_error: float) -> int:
    """The standard error is 1/sqrt(k). This aims at half of what was asked for."""
    return max(16, math.ceil(4 / relative_error**2))


class SmallestHashes(Operator, frozen=True):
    size: int

    def apply(self, flow: Flow) -> Batches:
        kept: set[int] = set()
        ceiling = _MASK
        for hashes in map(hashes_of, flow.batches()) if flow.is_made else flow.then([Map(portable_hash)]).batches():
            kept.update([mixed for value in set(hashes) if (mixed := _mix(value)) <= ceiling])
            if len(kept) > 2 * self.size:
                kept = set(heapq.nsmallest(self.size, kept))
                ceiling = max(kept)
        return just(*heapq.nsmallest(self.size, kept))


def estimate(size: int, hashes: Iterable[int]) -> int:
    smallest = heapq.nsmallest(size, set(hashes))
    return len(smallest) if len(smallest) < size else round((size - 1) * _MASK / smallest[-1])


def _mix(value: int) -> int:
    """SplitMix64's finalizer. Python's hash of an integer is the integer, which is far from uniform."""
    value = (value + 0x9E3779B97F4A7C15) & _MASK
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 & _MASK
    value = (value ^ value >> 27) * 0x94D049BB133111EB & _MASK
    return value ^ value >> 31
