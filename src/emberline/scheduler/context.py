"""What every part of the scheduler shares: the time of the input in hand, what goes out, timers, and where data is."""

from __future__ import annotations

import logging
import math
import sys
from collections.abc import Callable, Hashable

from emberline.config.setting import Settings
from emberline.events.types import Event, TraceStep
from emberline.scheduler.commands import Command
from emberline.shuffle.tracker import MapOutputTracker
from emberline.storage.directory import BlockDirectory

log = logging.getLogger("emberline.scheduler")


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
    def __init__(self, settings: Settings, tracing: bool) -> None:
        self.settings = settings
        self.tracing = tracing
        self.now = 0.0
        self.events: list[Event] = []
        self.commands: list[Command] = []
        self.timers = Timers()
        self.directory = BlockDirectory()
        self.tracker = MapOutputTracker()
        self.full_round_due = False

    def trace(self, step: str, detail: str, job_id: int, stage_id: int) -> None:
        """Call only when `tracing`. The shell fills in the process and the thread."""
        caller = sys._getframe(1)
        where = f"{caller.f_globals['__name__'].removeprefix('emberline.').replace('.', '/')}.py:{caller.f_lineno}"
        self.events.append(TraceStep(self.now, step, detail, "", "", where, job_id, stage_id))

    def revive(self) -> None:
        """Offer every free executor once the input in hand has been dealt with."""
        self.full_round_due = True
