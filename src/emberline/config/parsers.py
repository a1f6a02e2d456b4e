"""Parsers for Spark's value syntax. Each raises ValueError with what it would accept."""

from __future__ import annotations

import math
from collections.abc import Callable

_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_BYTES = {"b": 1} | {unit + end: 1024**power for power, unit in enumerate("kmgtp", 1) for end in ("", "b", "ib")}


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError("use true or false")
    return text.lower() == "true"


def integer(minimum: int = 0) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.removeprefix("-").isdecimal() or int(text) < minimum:
            raise ValueError(f"use a whole number, {minimum} or more")
        return int(text)

    return parse


def number(minimum: float = 0, maximum: float = math.inf) -> Callable[[str], float]:
    def parse(text: str) -> float:
        value = _float(text)
        if not minimum <= value <= maximum:
            limits = f"{minimum:g} or more" if maximum == math.inf else f"from {minimum:g} to {maximum:g}"
            raise ValueError(f"use a number, {limits}")
        return value

    return parse


def seconds(bare_unit: str = "s", minimum: float = 0) -> Callable[[str], float]:
    """A duration such as `3s` or `100ms`, in seconds. A bare number is in `bare_unit`."""

    def parse(text: str) -> float:
        value = _scaled(text, _SECONDS, bare_unit)
        if not value >= minimum:
            raise ValueError("use a duration such as 100ms, 3s, 2min or 1h" + (", above zero" if minimum > 0 else ""))
        return value

    return parse


def size(bare_unit: str = "b", minimum: int = 0) -> Callable[[str], int]:
    """A size such as `512m` or `2g`, in bytes. A bare number is in `bare_unit`."""

    def parse(text: str) -> int:
        value = _scaled(text, _BYTES, bare_unit)
        if not value >= minimum:
            raise ValueError("use a size such as 64k, 512m or 2g" + (f", at least {minimum} bytes" if minimum else ""))
        return int(value)

    return parse


def choice(*options: str) -> Callable[[str], str]:
    """One of `options`, in any case; the result is spelled as declared."""

    def parse(text: str) -> str:
        for option in options:
            if option.lower() == text.lower():
                return option
        raise ValueError("use one of " + ", ".join(options))

    return parse


def comma_list(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(",") if item.strip())


def _scaled(text: str, units: dict[str, float] | dict[str, int], bare_unit: str) -> float:
    amount = text.lower().rstrip("abcdefghijklmnopqrstuvwxyz")
    return _float(amount) * units.get(text[len(amount) :].lower() or bare_unit, math.nan)


def _float(text: str) -> float:
    """NaN for what is not a finite number, so that every range check refuses it."""
    try:
        value = float(text)
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan
