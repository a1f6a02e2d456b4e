"""The random draws behind seeded samples."""

from __future__ import annotations

from random import Random

_WARM_UP_DRAWS = 10  # PySpark discards these, because neighbouring partitions have nearly the same seed


def seeded_generator(seed: int, partition: int) -> Random:
    """A generator that gives the draws that PySpark makes for this seed and partition."""
    generator = Random(int(seed ^ partition))
    for _ in range(_WARM_UP_DRAWS):
        generator.randint(0, 1)
    return generator
