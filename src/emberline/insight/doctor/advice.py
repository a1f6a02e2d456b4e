"""A fix, and settings' values as a user would type them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from emberline.insight.analysis.setup import GIB, MIB, Setup
from emberline.insight.wording import listed


class Advice(NamedTuple):
    text: str
    settings: Mapping[str, str] = {}  # an empty value unsets its key


def spelled(settings: Mapping[str, str]) -> str:
    return listed(f"{key}={value}" for key, value in settings.items())


def size_value(count: float) -> str:
    """A size as a setting takes it, rounded up to the unit that is used."""
    mebibytes = math.ceil(count / MIB)
    if count < MIB:
        return f"{max(1, math.ceil(count / 1024))}k"
    return f"{mebibytes}m" if mebibytes % 1024 else f"{mebibytes // 1024}g"


def memory_value(count: float) -> str:
    """A round amount of memory, no less than `count`."""
    step = GIB if count > 4 * GIB else 256 * MIB if count > 256 * MIB else 32 * MIB
    return size_value(math.ceil(count / step) * step)


def power_of_two_below(count: float) -> int:
    return 1 << (max(1, int(count)).bit_length() - 1)


def more_heap(setup: Setup, factor: float = 2) -> dict[str, str]:
    key, value = setup.heap
    return {key: memory_value(max(value, MIB) * factor)}
