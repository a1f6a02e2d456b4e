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

_MACHINERY = frozenset(
    {
        "__init__",
        "catalog",
        "flags",
        "inherited",
        "properties",
        "hadoop_site",
        "manual",
        "parsers",
        "pool_file",
        "setting",
    }
)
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


def _names_a_resource(key: str) -> bool:
    return key.split(".")[2:3] == ["resource"] and key.endswith((".amount", ".discoveryScript", ".vendor"))


def likely_meant(key: str, known: Iterable[str]) -> str | None:
    """The known key that `key` is a slip of the fingers away from, if there is one."""
    if key in _LOOKALIKES or key.startswith((EXECUTOR_ENV_PREFIX, HADOOP)) or _names_a_resource(key):
        return None
    near = {other.lower(): other for other in known if abs(len(other) - len(key)) <= _MAX_SLIPS}
    if not near:
        return None
    from difflib import get_close_matches

    # A fixed cutoff would take the many long keys that differ in one word for slips.
    matches = get_close_matches(key.lower(), near, 1, max(1 - (_MAX_SLIPS + 0.01) / max(len(key), 1), 0))
    return near[matches[0]] if matches else None
