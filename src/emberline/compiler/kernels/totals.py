"""Sums and moments of a column of numbers, with the operations that Python would do, in the same order."""

from __future__ import annotations

import math
import sys
from array import array

from emberline.compiler.kernels.moving import values_of
from emberline.compiler.library import Library, at, put, upwards
from emberline.compiler.primitives.machine import checked_add, load_byte, load_float, select
from emberline.records.batch import Numbers

_IS_COMPENSATED = sys.version_info >= (3, 12)
library = Library()


def add_integers(total: int, numbers: Numbers) -> int | None:
    """Of integers or bools. None if the total leaves 64 bits on the way, after which `sum` has other rules."""
    state, values = array("q", [total]), values_of(numbers)
    return state[0] if _add_integers(values, values.itemsize, len(values), state) else None


def add_floats(total: float, error: float, numbers: Numbers) -> tuple[float, float]:
    """From Python 3.12, `sum` keeps the rounding error apart, by Neumaier's method, and adds it at the end."""
    state = array("d", [total, error])
    _add_floats(numbers.values, len(numbers), state)
    return state[0], state[1]


def add_moments(count: int, moments: list[float], numbers: Numbers) -> list[float] | None:
    """Welford's update of a mean, a sum of squares, a minimum and a maximum. None unless all stay finite."""
    state = array("d", moments)
    _add_moments(values_of(numbers), numbers.type is float, len(numbers), count, state)
    return state.tolist() if all(map(math.isfinite, state)) else None


@library
def _add_integers(values: int, width: int, count: int, state: int) -> int:
    total = at(state, 0)
    for row in upwards(0, count):
        total, overflowed = checked_add(total, at(values, row) if width == 8 else load_byte(values + row))
        if overflowed:
            return 0
    put(state, 0, total)
    return 1


@library
def _add_floats(values: int, count: int, state: int) -> int:
    total, error = load_float(state), load_float(state + 8)
    for row in upwards(0, count):
        value = load_float(values + 8 * row)
        rounded = total + value
        if _IS_COMPENSATED:
            error += select(abs(total) >= abs(value), total - rounded + value, value - rounded + total)
        total = rounded
    put(state, 0, total)
    put(state, 1, error)
    return 0


@library
def _add_moments(values: int, is_float: int, count: int, before: int, state: int) -> int:
    mean, squares, low, high = load_float(state), load_float(state + 8), load_float(state + 16), load_float(state + 24)
    for row in upwards(0, count):
        value = load_float(values + 8 * row) if is_float else float(at(values, row))
        delta = value - mean
        mean += delta / float(before + row + 1)
        squares += delta * (value - mean)
        low, high = select(value < low, value, low), select(value > high, value, high)
    put(state, 0, mean)
    put(state, 1, squares)
    put(state, 2, low)
    put(state, 3, high)
    return 0
