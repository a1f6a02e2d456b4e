"""The production scheduler on a fake clock. A model of a cluster subclasses this and carries out the commands."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextvars import ContextVar
from heapq import heappop, heappush
from itertools import count

from emberline.config.setting import Settings
from emberline.events.types import Event
from emberline.scheduler.commands import Command
from emberline.scheduler.context import log
from emberline.scheduler.core import Scheduler
from emberline.scheduler.inputs import Input, TimePassed

# A simulated scheduler's warnings are not news, but a real one may be running on another thread of this process.
_simulating = ContextVar("simulating", default=False)
log.addFilter(lambda record: not _simulating.get())

_TICK = TimePassed()


class Harness:
    def __init__(self, settings: Settings, *, max_task_failures: int, seed: int = 0) -> None:
        self.now = 0.0
        self.scheduler = Scheduler(settings, self.observe, max_task_failures=max_task_failures, seed=seed)
        self._agenda: list[tuple[float, int, Callable[[], object]]] = []
        self._order = count()  # breaks ties, so that a run repeats exactly

    def obey(self, command: Command) -> None:
        """Carry out one command. Answer it through `after`, never by calling `deliver` from here."""
        raise NotImplementedError

    def observe(self, event: Event) -> None:
        """Called with each event that the scheduler publishes."""

    def after(self, delay_s: float, action: Callable[[], object]) -> None:
        self.at(self.now + delay_s, action)

    def at(self, time: float, action: Callable[[], object]) -> None:
        heappush(self._agenda, (max(time, self.now), next(self._order), action))

    def deliver(self, happened: Input) -> None:
        for command in self.scheduler.handle(happened, self.now):
            self.obey(command)

    def run(self, done: Callable[[], bool], within_s: float = math.inf) -> bool:
        """Let time pass until `done()`. Returns False if that takes too long, or nothing is left to happen."""
        limit = self.now + within_s
        token = _simulating.set(True)
        try:
            while not done():
                deadline = self.scheduler.next_deadline
                timer = math.inf if deadline is None else deadline
                action = self._agenda[0][0] if self._agenda else math.inf
                if min(timer, action) >= limit:
                    return False
                self.now = max(self.now, min(timer, action))
                if timer < action:
                    self.deliver(_TICK)
                else:
                    heappop(self._agenda)[2]()
            return True
        finally:
            _simulating.reset(token)
