"""Matches free executors to pending tasks.

A *partial* round offers the one executor that has just come free, and is the path that every task takes. A *full* round
offers them all, level by level, so that no task takes a place that another wants more. A round visits only as many
executors as it can use, and a set that declines one always leaves a timer behind, so nothing waits unnoticed.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from emberline.config.resources import Demand
from emberline.config.scheduling import REVIVE_INTERVAL
from emberline.events.values import Locality
from emberline.scheduler.context import Context
from emberline.scheduler.model.executors import Executor, Executors
from emberline.scheduler.model.pending import Pending
from emberline.scheduler.model.work import Task, TaskSet
from emberline.scheduler.tasks.lifecycle import Tasks
from emberline.scheduler.tasks.placement import Placements

_LEVELS = tuple(Locality)
_WITHOUT_PREFERENCES = (Locality.NO_PREF,)

Match = tuple[Task, Executor, Locality]


class Offers:
    def __init__(self, context: Context, executors: Executors, tasks: Tasks, placements: Placements) -> None:
        self._context = context
        self._executors = executors
        self._tasks = tasks
        self._placements = placements
        self._revive_s = context.settings[REVIVE_INTERVAL]

    def partial_round(self, executor: Executor, alone: bool = False) -> None:
        if (metered := self._executors.metered) and not alone:
            self._host_round(executor)
            return
        if executor.id not in executor.host.free:
            return
        now = self._context.now
        for task_set in self._tasks.pools.in_order():
            if not task_set.wants_slots:
                continue
            if task_set.stage.barrier:
                self.full_round()
                return
            if metered and not executor.host.spare().tasks(task_set.stage.demand):
                continue
            task_set.waiting.offered(task_set, now)
            level = self._fill(task_set, executor)
            self._conclude(task_set, level, declined=int(level is None), full=False)
            if level is not None:
                return

    def _host_round(self, freed: Executor) -> None:
        """What one task gave back may be enough for several."""
        host = freed.host
        for executor in dict.fromkeys((freed, *host.free.values())):
            self.partial_round(executor, alone=True)
            spare = host.spare()
            if not any(it.wants_slots and spare.tasks(it.stage.demand) for it in self._tasks.pools.in_order()):
                return

    def full_round(self) -> None:
        executors = self._executors
        for task_set in self._tasks.pools.in_order():
            if not executors.num_free:
                return
            if not task_set.wants_slots:
                continue
            if not task_set.stage.barrier:
                self._sweep(task_set)
            elif executors.room(task_set.stage.demand) >= len(task_set.tasks):
                self._launch_together(task_set)
            elif executors.capacity(task_set.stage.demand) >= len(task_set.tasks):
                return  # later sets would take each executor as it came free, and starve this one

    def _fill(self, task_set: TaskSet, executor: Executor) -> Locality | None:
        """Launch the best task for one executor; a second copy only if no first one will do."""
        for pending in (task_set.pending, task_set.speculative):
            if pending is not None:
                for level in _LEVELS if pending.by_host else _WITHOUT_PREFERENCES:
                    if task := self._take(task_set, pending, executor, level):
                        self._launch(task_set, task, executor, level)
                        return level
        return None

    def _sweep(self, task_set: TaskSet) -> None:
        launched = []
        for pending in (task_set.pending, task_set.speculative):
            if pending is None:
                continue
            for level in pending.levels():
                task_set.waiting.offered(task_set, self._context.now)
                for match in self._match(task_set, pending, level, self._candidates(pending, level)):
                    self._launch(task_set, *match)
                    launched.append(level)
        declined = self._executors.room(task_set.stage.demand) if task_set.wants_slots else 0
        self._conclude(task_set, min(launched, default=None), declined=declined, full=True)

    def _launch_together(self, task_set: TaskSet) -> None:
        pending = task_set.pending
        matches: dict[str, Match] = {}
        for level in pending.levels():
            unmatched = (executor for executor in self._candidates(pending, level) if executor.id not in matches)
            matches |= {match[1].id: match for match in self._match(task_set, pending, level, unmatched)}
        ordered = sorted(matches.values(), key=lambda match: match[0].index)
        hosts = tuple(executor.host.name for _, executor, _ in ordered)
        for match in ordered:
            self._launch(task_set, *match, hosts)

    def _candidates(self, pending: Pending[Task], level: Locality) -> Iterable[Executor]:
        """The free executors worth asking at this level, found from whichever side is smaller."""
        executors = self._executors
        if level is Locality.PROCESS_LOCAL and len(pending.by_executor) < executors.num_free:
            wanted = (executors.by_id.get(executor_id) for executor_id in pending.by_executor)
            return [executor for executor in wanted if executor and executor.id in executor.host.free]
        if level is Locality.NODE_LOCAL and len(pending.by_host) < len(executors.hosts):
            hosts = (executors.hosts.get(name) for name in pending.by_host)
            return [executor for host in hosts if host for executor in host.free.values()]
        return executors.free()

    def _match(
        self, task_set: TaskSet, pending: Pending[Task], level: Locality, free: Iterable[Executor]
    ) -> list[Match]:
        matches = []
        if self._executors.metered:
            free = _with_room(free, task_set.stage.demand)
        for executor in free:
            if not (pending.no_preference if level is Locality.NO_PREF else pending.all):
                break
            if task := self._take(task_set, pending, executor, level):
                matches.append((task, executor, level))
            elif level is Locality.ANY and task_set.exclusions is None and pending is task_set.pending:
                break  # every other executor would get the same answer
        return matches

    def _take(self, task_set: TaskSet, pending: Pending[Task], executor: Executor, level: Locality) -> Task | None:
        bucket = pending.bucket(level, executor)
        if not bucket:
            return None
        waiting, second_copy = task_set.waiting, pending is task_set.speculative
        refusals = 0
        for task in bucket.values():
            if not task_set.admits(task, executor) or (second_copy and executor.host.name in task.hosts):
                continue
            if (
                task.preference is None
                or level is Locality.PROCESS_LOCAL
                or second_copy
                or waiting.allows(task_set, task, executor, level, self._context.now)
            ):
                pending.remove(task)
                if self._executors.metered:
                    executor.allotment = executor.host.spare().allot(task_set.stage.demand)
                return task
            refusals += 1
            if refusals == waiting.candidates:
                break
        return None

    def _launch(
        self, task_set: TaskSet, task: Task, executor: Executor, level: Locality, barrier_hosts: tuple[str, ...] = ()
    ) -> None:
        if self._context.tracing:
            detail = f"executor {executor.id} takes partition {task.partition} at {level.name}"
            self._context.trace("offer", detail, task_set.job_id, task_set.info.id)
        placement = self._placements.explain_launch(task_set, task, level)
        self._tasks.launch(task_set, task, executor, level, placement, barrier_hosts)

    def _conclude(self, task_set: TaskSet, best: Locality | None, *, declined: int, full: bool) -> None:
        context, now = self._context, self._context.now
        task_set.waiting.round_ended(best, rejected=declined > 0, full=full, now=now)
        if declined and task_set.pending.all:
            task_set.declined += declined
            if task_set.declining_since is None:
                task_set.declining_since = now
            context.timers.set("revive", min(task_set.waiting.retry_at, now + self._revive_s), context.revive)
        elif not self._executors.num_free or self._executors.metered:
            task_set.declining_since = None


def _with_room(executors: Iterable[Executor], demand: Demand) -> Iterator[Executor]:
    """Each is judged as it is reached, after those before it have been given their share."""
    full = set()
    for executor in executors:
        if executor.host not in full and executor.host.spare().tasks(demand):
            yield executor
        else:
            full.add(executor.host)
