"""The random draws behind seeded samples."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from random import Random

_WARM_UP_DRAWS = 10  # PySpark discards these, because neighbouring partitions have nearly the same seed


def seeded_generator(seed: int, partition: int) -> Random:
    """A generator that gives the draws that PySpark makes for this seed and partition."""
    generator = Random(int(seed ^ partition))
    for _ in range(_WARM_UP_DRAWS):
        generator.randint(0, 1)
    return generator


def draws_below(fraction: float, generator: Random, count: int) -> Iterator[tuple[int, float]]:
    """Of the next `count` results of `generator.random()`, those below `fraction`, each with its position.

    A draw is 53 bits from two of the generator's words. Its first byte rules out nearly all, so few are put together.
    """
    words = generator.randbytes(8 * count)
    limit = int(fraction * 256) + 1
    flags, index = words[3::8].translate((b"\1" * limit + bytes(256))[:256]), -1
    while (index := flags.find(1, index + 1)) >= 0:
        high, low = struct.unpack_from("<II", words, 8 * index)
        if (draw := (high >> 5 << 26 | low >> 6) / 2**53) < fraction:
            yield index, draw
