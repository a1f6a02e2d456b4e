"""Reads Spark's allocation file, which declares the pools of FAIR scheduling."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from emberline.config.parsers import choice, integer
from emberline.config.scheduling import ALLOCATION_FILE, SCHEDULER_MODE
from emberline.config.setting import Settings
from emberline.errors import SettingError

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

log = logging.getLogger("emberline.scheduler")

T = TypeVar("T")


class PoolSpec(NamedTuple):
    name: str
    fair: bool
    min_share: int
    weight: int


def read_pools(settings: Settings) -> list[PoolSpec] | None:
    """None if no file applies."""
    if settings[SCHEDULER_MODE] != "FAIR" or (path := settings[ALLOCATION_FILE]) is None:
        return None
    from xml.etree import ElementTree

    try:
        root = ElementTree.parse(path.removeprefix("file://").removeprefix("file:")).getroot()
    except (OSError, ElementTree.ParseError) as error:
        raise SettingError(
            f"{ALLOCATION_FILE.key} names {path!r}, which cannot be read as XML: {error}. "
            'It should look like <allocations><pool name="etl"><weight>2</weight></pool></allocations>.'
        ) from None
    return [
        PoolSpec(
            element.get("name", ""),
            fair=_value(element, "schedulingMode", choice("FIFO", "FAIR"), "FIFO") == "FAIR",
            min_share=_value(element, "minShare", integer(), 0),
            weight=_value(element, "weight", integer(1), 1),
        )
        for element in root.iter("pool")
    ]


def _value(pool: Element, tag: str, parse: Callable[[str], T], default: T) -> T:
    text = pool.findtext(tag)
    if text is None:
        return default
    try:
        return parse(text.strip())
    except ValueError as error:
        log.warning("Pool %r has %s %r, so it gets %s: %s.", pool.get("name"), tag, text, default, error)
        return default
