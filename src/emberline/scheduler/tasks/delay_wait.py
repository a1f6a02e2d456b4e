"""Spark's delay scheduling, used when any `spark.locality.wait*` is set.

A task set has one current level and one timer. It steps down a level when that level's wait runs out or no task wants
it any more, and goes back up after a round in which it turned no executor away.
"""

from __future__ import annotations

import math

from emberline.config import scheduling
from emberline.config.setting import Settings
from emberline.events.values import Locality
from emberline.scheduler.model.executors import Executor, Executors, Host
from emberline.scheduler.model.pending import Pending
from emberline.scheduler.model.work import Attempt, Task, TaskSet, Waiting

_OVERRIDES = {
    Locality.PROCESS_LOCAL: scheduling.LOCALITY_WAIT_PROCESS,
    Locality.NODE_LOCAL: scheduling.LOCALITY_WAIT_NODE,
    Locality.RACK_LOCAL: scheduling.LOCALITY_WAIT_RACK,
}


def configured_waits(settings: Settings) -> dict[Locality, float] | None:
    """The wait at each level, or None if the user has left the choice to cost."""
    if not any(key.startswith(scheduling.LOCALITY_WAIT.key) for key in settings.raw):
        return None
    waits = {Locality.NO_PREF: 0.0, Locality.ANY: math.inf}
    for level, setting in _OVERRIDES.items():
        override = settings[setting]
        waits[level] = settings[scheduling.LOCALITY_WAIT] if override is None else override
    return waits


class DelayWait(Waiting):
    gave_up = "wait-expired"

    def __init__(
        self, executors: Executors, pending: Pending[Task], waits_s: dict[Locality, float], *, legacy: bool, now: float
    ) -> None:
        self._executors = executors
        self._waits_s = waits_s
        self._legacy = legacy
        self._levels = self._valid_levels(pending)
        self._level = self._levels[0]
        self._timer = now
        self._has_rejected = False

    def allows(self, task_set: TaskSet, task: Task, executor: Executor, level: Locality, now: float) -> bool:
        # Spark's NO_PREF sweep ignores the timer, and takes node-local tasks on its way.
        return level <= self._level or (level <= Locality.NO_PREF and Locality.NO_PREF in self._levels)

    def allowed_level(self, launched: Locality) -> Locality:
        return max(self._level, launched)

    def explain(self, task: Task, now: float) -> str:
        left_s = max(0.0, self._timer + self._waits_s[self._level] - now)
        return f"spark.locality.wait holds its stage at {self._level.name} for another {left_s:.3g} s"

    def offered(self, task_set: TaskSet, now: float) -> None:
        wanted = task_set.pending.levels()
        while self._level is not Locality.ANY:
            expiry = self._timer + self._waits_s[self._level]
            if self._level not in wanted:
                self._timer = now
            elif now >= expiry:
                self._timer = expiry
            else:
                break
            self._level = self._levels[self._levels.index(self._level) + 1]
        self.retry_at = self._timer + self._waits_s[self._level]

    def round_ended(self, best: Locality | None, *, rejected: bool, full: bool, now: float) -> None:
        if self._legacy:
            return
        if rejected:
            self._has_rejected = True
        elif best is not None and (full or not self._has_rejected):
            self._has_rejected = False
            self._reset(Locality.PROCESS_LOCAL if best is Locality.NO_PREF else best, now)

    def launched(self, attempt: Attempt, now: float) -> None:
        if self._legacy and attempt.info.locality is not Locality.NO_PREF:
            self._reset(attempt.info.locality, now)

    def executors_changed(self, task_set: TaskSet) -> None:
        before, position = self._levels, self._levels.index(self._level)
        self._levels = self._valid_levels(task_set.pending)
        self._level = self._at_or_below(self._level)
        if self._levels.index(self._level) > position:
            self._level = next(level for level in self._levels if level not in before)

    def _reset(self, level: Locality, now: float) -> None:
        self._level = self._at_or_below(level)
        self._timer = now

    def _at_or_below(self, level: Locality) -> Locality:
        return next(valid for valid in self._levels if valid >= level)

    def _valid_levels(self, pending: Pending[Task]) -> list[Locality]:
        by_id, hosts = self._executors.by_id, self._executors.hosts
        valid = (
            any(key in by_id and by_id[key].retiring_since is None for key in pending.by_executor),
            any(name in hosts and _is_live(hosts[name]) for name in pending.by_host),
            bool(pending.no_preference),
            bool(pending.by_rack) and any(host.rack in pending.by_rack and _is_live(host) for host in hosts.values()),
            True,
        )
        return [level for level in Locality if valid[level]]


def _is_live(host: Host) -> bool:
    return any(executor.retiring_since is None for executor in host.executors.values())
