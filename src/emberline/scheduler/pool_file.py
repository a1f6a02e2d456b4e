"""Reads Spark's allocation file, once, when the scheduler is made."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar
from xml.etree import ElementTree

from emberline.config.parsers import choice, integer
from emberline.config.scheduling import ALLOCATION_FILE
from emberline.errors import SettingError
from emberline.scheduler.context import log
from emberline.scheduler.pools import Pool

T = TypeVar("T")


def read_pools(path: str) -> list[Pool]:
    try:
        root = ElementTree.parse(path.removeprefix("file://").removeprefix("file:")).getroot()
    except (OSError, ElementTree.ParseError) as error:
        raise SettingError(
            f"{ALLOCATION_FILE.key} names {path!r}, which cannot be read as XML: {error}. "
            'It should look like <allocations><pool name="etl"><weight>2</weight></pool></allocations>.'
        ) from None
    return [
        Pool(
            element.get("name", ""),
            fair=_value(element, "schedulingMode", choice("FIFO", "FAIR"), "FIFO") == "FAIR",
            min_share=_value(element, "minShare", integer(), 0),
            weight=_value(element, "weight", integer(1), 1),
        )
        for element in root.iter("pool")
    ]


def _value(pool: ElementTree.Element, tag: str, parse: Callable[[str], T], default: T) -> T:
    text = pool.findtext(tag)
    if text is None:
        return default
    try:
        return parse(text.strip())
    except ValueError as error:
        log.warning("Pool %r has %s %r, so it gets %s: %s.", pool.get("name"), tag, text, default, error)
        return default
