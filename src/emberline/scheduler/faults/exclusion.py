"""Keeps tasks away from executors and hosts where tasks have failed.

Failures count against the whole application only once their stage has succeeded. Until then the fault may as well be
the program's, and a bad program must not bar a good cluster.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from emberline.config import scheduling
from emberline.config.setting import Setting, Settings
from emberline.errors import SettingError
from emberline.events.types import ExecutorExcluded
from emberline.scheduler.context import Context, log
from emberline.scheduler.jobs.dag import Dag
from emberline.scheduler.model.executors import Executor, Executors
from emberline.scheduler.model.stage_exclusions import StageExclusions
from emberline.scheduler.model.work import Attempt, Task, TaskSet


class Exclusion:
    def __init__(
        self, context: Context, executors: Executors, dag: Dag, replace: Callable[[list[str], str], None]
    ) -> None:
        self._context = context
        self._executors = executors
        self._dag = dag
        self._replace = replace
        self._in_stage = _scope_is_on(context.settings, scheduling.EXCLUDE_IN_STAGE)
        self._in_application = _scope_is_on(context.settings, scheduling.EXCLUDE_IN_APPLICATION)
        self._failures: dict[str, list[float]] = {}  # by executor, when each expires
        self._barred_executors: dict[str, str] = {}  # with their hosts
        self._barred_hosts: set[str] = set()
        self._doomed: list[str] = []
        self.enabled = self._in_stage or self._in_application
        if self._in_stage:
            _check_limits(context.settings)

    def task_failed(self, attempt: Attempt, description: str) -> None:
        if not self.enabled:
            return
        context, task_set, executor = self._context, attempt.task_set, attempt.executor
        if task_set.exclusions is None:
            task_set.exclusions = StageExclusions(context.settings, enforced=self._in_stage)
        task_set.exclusions.last_failure = description
        if task_set.exclusions.record(attempt.task.index, executor):
            count = len(task_set.exclusions.on_executor[executor.id])
            context.events.append(
                ExecutorExcluded(context.now, executor.id, count, (task_set.info.id, task_set.info.attempt))
            )

    def set_succeeded(self, task_set: TaskSet) -> None:
        if task_set.exclusions is None or not self._in_application:
            return
        settings, now = self._context.settings, self._context.now
        for executor_id, failed in task_set.exclusions.on_executor.items():
            if executor := self._executors.by_id.get(executor_id):
                expiries = [expiry for expiry in self._failures.get(executor_id, ()) if expiry > now]
                self._failures[executor_id] = expiries + [now + settings[scheduling.EXCLUDE_TIMEOUT]] * len(failed)
                if len(self._failures[executor_id]) >= settings[scheduling.APPLICATION_TASKS_PER_EXECUTOR]:
                    self._bar_executor(executor)

    def fetch_failed(self, host: str) -> None:
        if self._in_application and self._context.settings[scheduling.EXCLUDE_ON_FETCH_FAILURE]:
            self._bar_host(host)

    def executor_added(self, executor: Executor) -> None:
        if executor.host.name in self._barred_hosts:
            self._apply(executor.host.name)

    def after_round(self, task_sets: list[TaskSet]) -> None:
        """Replace what has been barred, if asked to, and deal with tasks that have nowhere left to run."""
        doomed, self._doomed = self._doomed, []
        if doomed:
            self._replace(doomed, "it was excluded after task failures")
        if not self._executors.by_id:
            return  # the only executor is being replaced, which must not restart the wait for a better one
        for task_set in task_sets:
            if self._unschedulable(task_set) is None:
                self._context.timers.cancel(("unschedulable", task_set))
            elif ("unschedulable", task_set) not in self._context.timers:
                self._make_room(task_set)

    def _unschedulable(self, task_set: TaskSet) -> Task | None:
        pending = task_set.pending.all
        if task_set.zombie or not pending or not self._executors.by_id:
            return None
        failed = task_set.exclusions.failed if task_set.exclusions else ()
        for task in (next(iter(pending.values())), *(pending[index] for index in failed if index in pending)):
            staying = (executor for executor in self._executors.by_id.values() if not executor.excluded)
            if self._executors.metered:
                staying = (executor for executor in staying if executor.host.supply().tasks(task_set.stage.demand))
            if not any(task_set.admits(task, executor) for executor in staying):
                return task
        return None

    def _make_room(self, task_set: TaskSet) -> None:
        context = self._context
        idle = next((executor for executor in self._executors.by_id.values() if not executor.task_ids), None)
        if idle is None and not context.settings[scheduling.DYNAMIC_ALLOCATION]:
            self._give_up(task_set)
            return
        deadline = context.now + context.settings[scheduling.UNSCHEDULABLE_TIMEOUT]
        context.timers.set(("unschedulable", task_set), deadline, partial(self._give_up, task_set))
        if idle is not None:
            self._replace([idle.id], f"a task of stage {task_set.info.id} is barred from every executor")

    def _give_up(self, task_set: TaskSet) -> None:
        if task := self._unschedulable(task_set):
            last = f" The last failure: {task_set.exclusions.last_failure}" if task_set.exclusions else ""
            self._dag.abort(
                task_set.stage,
                f"partition {task.partition} cannot run anywhere, because failures have excluded every executor "
                f"(spark.excludeOnFailure.*).{last}",
            )

    def _bar_executor(self, executor: Executor) -> None:
        host, executor_id = executor.host.name, executor.id
        self._barred_executors[executor_id] = host
        self._expire_later(host, ("executor", executor_id), lambda: self._barred_executors.pop(executor_id))
        self._apply(host)
        del self._failures[executor_id]
        on_host = sum(other == host for other in self._barred_executors.values())
        if on_host >= self._context.settings[scheduling.APPLICATION_EXECUTORS_PER_HOST]:
            self._bar_host(host)

    def _bar_host(self, host: str) -> None:
        self._barred_hosts.add(host)
        self._expire_later(host, ("host", host), lambda: self._barred_hosts.remove(host))
        self._apply(host)

    def _expire_later(self, host: str, key: tuple[str, str], lift: Callable[[], object]) -> None:
        def expire() -> None:
            lift()
            self._apply(host)

        context = self._context
        context.timers.set(("bar", key), context.now + context.settings[scheduling.EXCLUDE_TIMEOUT], expire)

    def _apply(self, name: str) -> None:
        context, host = self._context, self._executors.hosts.get(name)
        for executor in host.executors.values() if host else ():
            own_fault = executor.id in self._barred_executors
            barred = own_fault or name in self._barred_hosts
            if barred and not executor.excluded:
                log.warning("Excluding executor %s on %s after failures.", executor.id, name)
                context.events.append(
                    ExecutorExcluded(context.now, executor.id, len(self._failures.get(executor.id, ())))
                )
                # A replacement on a barred host would be barred in its turn, so only an executor's own bar kills it.
                if own_fault and context.settings[scheduling.KILL_EXCLUDED]:
                    self._doomed.append(executor.id)
            executor.excluded = barred
            self._executors.refresh(executor)
        context.revive()


def _scope_is_on(settings: Settings, scope: Setting[bool | None]) -> bool:
    chosen = settings[scope]
    return settings[scheduling.EXCLUDE] if chosen is None else chosen


def _check_limits(settings: Settings) -> None:
    per_host, in_all = scheduling.TASK_ATTEMPTS_PER_HOST, scheduling.TASK_MAX_FAILURES
    if settings[per_host] >= settings[in_all]:
        raise SettingError(
            f"{per_host.key} ({settings[per_host]}) must be below {in_all.key} ({settings[in_all]}), "
            "or one bad host could fail a job by itself. Lower the first or raise the second."
        )
