"""Notices executors for which no agent has vouched within `spark.network.timeout`."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable
from itertools import takewhile

from emberline.config.scheduling import NETWORK_TIMEOUT
from emberline.scheduler.context import Context


class Liveness:
    def __init__(self, context: Context, on_silent: Callable[[list[str], str], None]) -> None:
        self._context = context
        self._on_silent = on_silent
        self._timeout_s = context.settings[NETWORK_TIMEOUT]
        self._expiry: OrderedDict[str, float] = OrderedDict()  # soonest first
        self._check_due = 0.0

    def watch(self, executor_id: str) -> None:
        self._expiry[executor_id] = self._context.now + self._timeout_s
        if "liveness" not in self._context.timers:
            self._arm()

    def forget(self, executor_id: str) -> None:
        del self._expiry[executor_id]

    def heard_from(self, executor_ids: Iterable[str]) -> None:
        for executor_id in executor_ids:
            if executor_id in self._expiry:
                self._expiry[executor_id] = self._context.now + self._timeout_s
                self._expiry.move_to_end(executor_id)

    def _check(self) -> None:
        now = self._context.now
        if now - self._check_due > self._timeout_s / 4:
            # The driver itself was stopped or starved, so the silence may be only heartbeats that it has yet to read.
            self.heard_from(list(self._expiry))
        silent = list(takewhile(lambda executor_id: self._expiry[executor_id] <= now, self._expiry))
        if silent:
            self._on_silent(silent, f"it gave no sign of life for {self._timeout_s:g} s ({NETWORK_TIMEOUT.key})")
        if self._expiry:
            self._arm()

    def _arm(self) -> None:
        self._check_due = min(next(iter(self._expiry.values())), self._context.now + self._timeout_s / 4)
        self._context.timers.set("liveness", self._check_due, self._check)
