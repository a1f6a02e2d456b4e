"""Estimates a distinct count from the k smallest hashes: if they reach a share s of the range, there are about k/s."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable

from emberline.fusion.steps import Map
from emberline.lineage.flow import Flow, just
from emberline.records.chunks import Chunked
from emberline.shuffle.hashing import portable_hash
from emberline.shuffle.placing import hashes_of

_MASK = (1 << 64) - 1


def sketch_size(relative_error: float) -> int:
    """The standard error is 1/sqrt(k). This aims at half of what was asked for."""
    return max(16, math.ceil(4 / relative_error**2))


def smallest_hashes(size: int, flow: Flow) -> Chunked:
    kept: set[int] = set()
    ceiling = _MASK
    for chunk in map(hashes_of, flow.chunks()) if flow.is_made else flow.then([Map(portable_hash)]).chunks():
        kept.update([mixed for value in set(chunk) if (mixed := _mix(value)) <= ceiling])
        if len(kept) > 2 * size:
            kept = set(heapq.nsmallest(size, kept))
            ceiling = max(kept)
    return just(*heapq.nsmallest(size, kept))


def estimate(size: int, hashes: Iterable[int]) -> int:
    smallest = heapq.nsmallest(size, set(hashes))
    return len(smallest) if len(smallest) < size else round((size - 1) * _MASK / smallest[-1])


def _mix(value: int) -> int:
    """SplitMix64's finalizer. Python's hash of an integer is the integer, which is far from uniform."""
    value = (value + 0x9E3779B97F4A7C15) & _MASK
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 & _MASK
    value = (value ^ value >> 27) * 0x94D049BB133111EB & _MASK
    return value ^ value >> 31
