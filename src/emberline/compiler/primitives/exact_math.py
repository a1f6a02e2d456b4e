"""More of `math`: the functions whose result is defined exactly. `hypot` and `dist` round by the version of Python."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from emberline.compiler.primitives.machine import require
from emberline.compiler.table import primitive, routine


@primitive(math.fsum)
def exact_sum(items: Iterable[Any], /) -> float:
    parts = [0.0]
    for item in items:
        require(isinstance(item, (int, float)))
        _add_exactly(parts, float(item))
    return _rounded_sum(parts)


@routine
def _add_exactly(parts: list[float], value: float) -> None:
    """Shewchuk's expansion: the parts ascend, share no bit, and add up to the exact total."""
    kept = 0
    for part in parts:
        total = value + part
        error = part - (total - value) if abs(value) >= abs(part) else value - (total - part)
        if error != 0.0:
            parts[kept], kept = error, kept + 1
        value = total
    require(math.isfinite(value))
    while len(parts) > kept:
        parts.pop()
    parts.append(value)


@routine
def _rounded_sum(parts: list[float]) -> float:
    total, error = parts.pop(), 0.0
    while parts and error == 0.0:
        part = parts.pop()
        total, error = total + part, part - (total + part - total)
    is_beyond_tie = parts and (parts[-1] < 0.0) == (error < 0.0) and total + 2.0 * error - total == 2.0 * error
    return total + 2.0 * error if is_beyond_tie else total


@primitive(math.isclose)
def is_close(a: int | float, b: int | float, *, rel_tol: int | float = 1e-9, abs_tol: int | float = 0.0) -> bool:
    require(rel_tol >= 0 and abs_tol >= 0 and math.isfinite(a) and math.isfinite(b))
    gap = abs(float(a) - float(b))
    return gap == 0.0 or gap <= abs(rel_tol * float(a)) or gap <= abs(rel_tol * float(b)) or gap <= float(abs_tol)


@primitive(math.isqrt)
def integer_root(value: int, /) -> int:
    root = int(math.sqrt(value))
    return root - (root * root > value)


@primitive(math.factorial)
def factorial(value: int, /) -> int:
    require(value >= 0)
    return math.prod(range(2, value + 1))


@primitive(math.comb)
def choices(n: int, k: int, /) -> int:
    require(n >= 0 and k >= 0)
    count = int(k <= n)
    for taken in range(min(k, n - k)):
        count = count * (n - taken) // (taken + 1)
    return count
