"""All the declared settings at once: to check an application's values before anything starts, and for the manual."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any

from emberline.config.cluster import EXECUTOR_ENV_PREFIX
from emberline.config.files import HADOOP
from emberline.config.setting import DECLARED, Setting, Settings

log = logging.getLogger("emberline.config")

OWN_PREFIX = "spark.emberline."

_MACHINERY = frozenset({"__init__", "catalog", "manual", "parsers", "pool_file", "setting"})
_MAX_SLIPS = 2

# Keys of real Spark that Emberline has no use for, and that are spelled almost like one it reads.
_LOOKALIKES = frozenset({"spark.driver.port"})


def topics() -> list[str]:
    """The names of the modules that declare settings."""
    files = os.listdir(os.path.dirname(__file__))
    return sorted({name.removesuffix(".py") for name in files if name.endswith(".py")} - _MACHINERY)


def all_settings() -> Mapping[str, Setting[Any]]:
    for topic in topics():
        import_module(f"emberline.config.{topic}")
    return DECLARED


def check_values(settings: Settings) -> None:
    """Raise SettingError for a value that cannot be used."""
    known = DECLARED if settings.raw.keys() <= DECLARED.keys() else all_settings()
    for key in sorted(settings.raw.keys() & known.keys()):
        settings[known[key]]


def check_settings(settings: Settings) -> None:
    """As `check_values`, and warn of each key that looks mistyped."""
    check_values(settings)
    for key in sorted(settings.raw.keys() - DECLARED.keys()):
        if meant := likely_meant(key, DECLARED):
            log.warning("%s is not a setting, so it has no effect. Did you mean %s?", key, meant)
        elif key.startswith(OWN_PREFIX):
            log.warning("%s is not a setting of Emberline, so it has no effect.", key)


def likely_meant(key: str, known: Iterable[str]) -> str | None:
    """The known key that `key` is a slip of the fingers away from, if there is one."""
    if key in _LOOKALIKES or key.startswith((EXECUTOR_ENV_PREFIX, HADOOP)):  # any name may follow these prefixes
        return None
    distances = ((_slips(key.lower(), other.lower(), _MAX_SLIPS), other) for other in known)
    distance, nearest = min(distances, default=(_MAX_SLIPS + 1, None))
    return nearest if distance <= _MAX_SLIPS else None


def _slips(typed: str, meant: str, budget: int) -> int:
    """The edits between two texts, a swap of neighbours being one; any number above `budget` if there are more."""
    if abs(len(typed) - len(meant)) > budget:
        return budget + 1
    while typed and typed[0] == meant[:1]:
        typed, meant = typed[1:], meant[1:]
    if not typed or not meant:
        return len(typed) + len(meant)
    if budget == 0:
        return 1
    rests = [(typed[1:], meant[1:]), (typed[1:], meant), (typed, meant[1:])]
    if typed[:2] == meant[1::-1]:
        rests.append((typed[2:], meant[2:]))
    return 1 + min(_slips(*rest, budget - 1) for rest in rests)
