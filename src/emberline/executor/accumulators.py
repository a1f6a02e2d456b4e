"""How accumulator updates get from a task to the driver's variables."""

from __future__ import annotations

import logging
import weakref
from collections.abc import Iterable
from typing import Any, Protocol

from emberline.records import codec

log = logging.getLogger("emberline.scheduler")


class Tally(Protocol):
    """An accumulator, on either side."""

    aid: int

    def add(self, term: Any, /) -> None: ...
    def _hand_in(self) -> Any:
        """What the ending task added. The next task starts from zero."""


originals: weakref.WeakValueDictionary[int, Tally] = weakref.WeakValueDictionary()
"""The driver's accumulators. Updates to one that has been collected are dropped."""


def hand_in(used: Iterable[Tally]) -> list[tuple[int, Any]]:
    return [(accumulator.aid, accumulator._hand_in()) for accumulator in used]


def merge(encoded: bytes) -> None:
    """Adds one task's updates. This runs user code, whose errors fail nothing."""
    try:
        updates = codec.loads(encoded)
    except Exception:
        log.exception("A task's accumulator updates could not be decoded")
        return
    for aid, term in updates:
        try:
            if (accumulator := originals.get(aid)) is not None:
                accumulator.add(term)
        except Exception:
            log.exception("Accumulator %d could not be updated", aid)
