"""Dynamic allocation: how many executors to ask for, and which hosts to give back.

The target doubles its step for as long as tasks are backlogged, and falls to the need at once. The unit of release is
the host, because its agent serves the map outputs of all its executors.
"""

from __future__ import annotations

import math

from emberline.config import scheduling
from emberline.config.resources import WHOLE
from emberline.errors import SettingError
from emberline.scheduler.commands import ReleaseHost, RequestExecutors
from emberline.scheduler.context import Context
from emberline.scheduler.jobs.stages import StageGraph
from emberline.scheduler.members.membership import Membership
from emberline.scheduler.model.executors import Executors, Host
from emberline.scheduler.tasks.lifecycle import Tasks

_PERIOD_S = 0.1
_RELEASE_PERIOD_S = 1.0  # looking for idle hosts reads every map status


class Allocation:
    def __init__(
        self, context: Context, executors: Executors, graph: StageGraph, tasks: Tasks, membership: Membership
    ) -> None:
        settings = context.settings
        self._context = context
        self._executors = executors
        self._graph = graph
        self._tasks = tasks
        self._membership = membership
        self._minimum, self._maximum = settings[scheduling.MIN_EXECUTORS], settings[scheduling.MAX_EXECUTORS]
        self._floor = max(self._minimum, settings[scheduling.INITIAL_EXECUTORS])  # until the first job
        if self._floor > self._maximum:
            raise SettingError(
                f"{scheduling.MAX_EXECUTORS.key} ({self._maximum}) is below the minimum or initial number of "
                f"executors ({self._floor}). Raise it, or lower those."
            )
        self._target: int | None = None
        self._step = 1
        self._grow_at: float | None = None

    def arm(self) -> None:
        context = self._context
        if self._graph.jobs:
            self._floor = self._minimum
        if self._target is None:
            self._request(self._floor)
        if self._graph.jobs or self._target != self._floor:
            context.timers.set("allocation", context.now + _PERIOD_S, self._adjust)
        if len(self._executors.by_id) > self._minimum:
            context.timers.set("release", context.now + _RELEASE_PERIOD_S, self._release_idle_hosts)

    def _adjust(self) -> None:
        settings, now, target = self._context.settings, self._context.now, self._target or 0
        backlog = sum(
            (len(task_set.pending.all) + (len(task_set.speculative.all) if task_set.speculative else 0))
            * task_set.stage.demand.cpus
            for task_set in self._tasks.pools.in_order()
        )
        running = sum(attempt.task_set.stage.demand.cpus for attempt in self._tasks.running.values())
        need = math.ceil((backlog + running) / WHOLE * settings[scheduling.ALLOCATION_RATIO])
        need += sum(
            executor.retiring_since is None and executor.excluded for executor in self._executors.by_id.values()
        )
        need = min(max(need, self._floor), self._maximum)
        if not backlog:
            self._grow_at, self._step = None, 1
        elif self._grow_at is None:
            self._grow_at = now + settings[scheduling.BACKLOG_TIMEOUT]
        if need <= target:
            self._step = 1
            self._request(need)
        elif self._grow_at is not None and now >= self._grow_at:
            self._request(min(max(target, len(self._executors.by_id)) + self._step, need))
            self._step *= 2
            self._grow_at = now + (
                settings[scheduling.SUSTAINED_BACKLOG_TIMEOUT] or settings[scheduling.BACKLOG_TIMEOUT]
            )

    def _request(self, total: int) -> None:
        if total != self._target:
            self._target = total
            self._context.commands.append(RequestExecutors(total))

    def _release_idle_hosts(self) -> None:
        context = self._context
        idle_s = context.settings[scheduling.IDLE_TIMEOUT]
        idle = [
            host
            for host in self._executors.hosts.values()
            if context.now >= host.idle_since + idle_s and not any(e.task_ids for e in host.executors.values())
        ]
        holds_s = self._shuffle_holds() if idle else {}
        for host in idle:
            hold_s = max(holds_s.get(host.name, 0.0), self._cache_hold(host))
            left = len(self._executors.by_id) - len(host.executors)
            if context.now >= host.idle_since + hold_s and left >= max(self._minimum, self._target or 0):
                reason = f"it was idle for {context.now - host.idle_since:.0f} s"
                context.commands.append(ReleaseHost(host.name, reason))
                self._membership.host_lost(host.name, reason)

    def _shuffle_holds(self) -> dict[str, float]:
        """How long each host with map outputs must be idle: for ever, if a running job may read them."""
        unused_s = self._context.settings[scheduling.SHUFFLE_IDLE_TIMEOUT]
        holds_s: dict[str, float] = {}
        for shuffle_id, _, status in self._context.tracker.outputs():
            hold_s = math.inf if shuffle_id in self._graph.map_stages else unused_s
            holds_s[status.host] = max(hold_s, holds_s.get(status.host, 0.0))
        return holds_s

    def _cache_hold(self, host: Host) -> float:
        blocks = (block for executor_id in host.executors for block in self._context.directory.blocks_on(executor_id))
        cached = any(block.startswith("rdd_") for block in blocks)
        return self._context.settings[scheduling.CACHED_IDLE_TIMEOUT] if cached else 0.0
