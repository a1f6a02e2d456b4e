"""What every part of the scheduler shares: the time of the input in hand, the way out, timers, and where data is."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Hashable

from emberline.config.setting import Settings
from emberline.events.types import Event
from emberline.scheduler.commands import Command
from emberline.shuffle.tracker import MapOutputTracker
from emberline.storage.directory import BlockDirectory

log = logging.getLogger("emberline.scheduler")

Trace = Callable[[str, str, int, int], None]  # step, detail, job id, stage id


class Timers:
    """At most one timer per key. There are only ever a few, so a scan serves better than a heap."""

    def __init__(self) -> None:
        self.earliest = math.inf
        self._timers: dict[Hashable, tuple[float, Callable[[], None]]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._timers

    def set(self, key: Hashable, when: float, action: Callable[[], None]) -> None:
        """Run `action` at `when`, unless this key's timer is already due sooner."""
        current = self._timers.get(key)
        if current is None or when < current[0]:
            self._timers[key] = (when, action)
            self.earliest = min(self.earliest, when)

    def cancel(self, key: Hashable) -> None:
        if self._timers.pop(key, None):
            self.earliest = min((when for when, _ in self._timers.values()), default=math.inf)

    def fire(self, now: float) -> None:
        while self.earliest <= now:
            key = min(self._timers, key=lambda key: self._timers[key][0])
            _, action = self._timers[key]
            self.cancel(key)
            action()


class Context:
    def __init__(self, settings: Settings, publish: Callable[[Event], None], trace: Trace | None) -> None:
        self.settings = settings
        self.publish = publish
        self.trace = trace
        self.now = 0.0
        self.commands: list[Command] = []
        self.timers = Timers()
        self.directory = BlockDirectory()
        self.tracker = MapOutputTracker()
        self.full_round_due = False

    def revive(self) -> None:
        """Offer every free executor once the input in hand has been dealt with."""
        self.full_round_due = True
