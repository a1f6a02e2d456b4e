"""Executors and hosts coming and going, and the blocks that they report.

An executor is taken out of every index before its tasks are failed, so nothing that follows can choose it. Once out, it
is a stranger: its heartbeats, block reports and task reports are all ignored.
"""

from __future__ import annotations

from collections.abc import Mapping

from emberline.config.scheduling import PROACTIVE_REPLICATION
from emberline.events.types import BlockUpdated, ExecutorAdded, ExecutorRemoved
from emberline.events.values import ExecutorLostFailure
from emberline.scheduler.commands import KillExecutor, ReplicateBlock
from emberline.scheduler.context import Context, log
from emberline.scheduler.faults.outcomes import Outcomes
from emberline.scheduler.faults.recovery import Recovery
from emberline.scheduler.inputs import BlocksReported, ExecutorLost, ExecutorRegistered, TaskEnded
from emberline.scheduler.members.liveness import Liveness
from emberline.scheduler.model.executors import Executor, Executors
from emberline.scheduler.tasks.lifecycle import Tasks


class Membership:
    def __init__(
        self, context: Context, executors: Executors, tasks: Tasks, outcomes: Outcomes, recovery: Recovery, seed: int
    ) -> None:
        self._context = context
        self._executors = executors
        self._tasks = tasks
        self._outcomes = outcomes
        self._recovery = recovery
        self._turn = seed  # spreads the work of re-replication over the survivors
        self.liveness = Liveness(context, self.replace)

    def register(self, registered: ExecutorRegistered) -> Executor | None:
        context, executor_id, host = self._context, registered.executor_id, registered.host
        if executor_id in self._executors.by_id:
            return None
        new_host = host not in self._executors.hosts
        executor = self._executors.add(registered, context.now)
        context.directory.add_executor(executor_id, host)
        self.liveness.watch(executor_id)
        self._recovery.executor_added(executor_id)
        context.events.append(ExecutorAdded(context.now, executor_id, host, registered.memory_bytes, registered.rack))
        log.debug("Registered executor %s on %s", executor_id, host)
        for task_set in self._tasks.pools.in_order():
            if new_host:
                task_set.pending.host_joined(host)
            task_set.waiting.executors_changed(task_set)
        return executor

    def blocks_reported(self, report: BlocksReported) -> None:
        context = self._context
        if executor := self._executors.by_id.get(report.executor_id):
            for status in report.statuses:
                context.directory.update(executor.id, status)
                context.events.append(BlockUpdated(context.now, executor.id, executor.host.name, status))

    def executor_lost(self, lost: ExecutorLost) -> None:
        if executor := self._executors.by_id.get(lost.executor_id):
            self._remove([executor], lost.reason, lost.caused_by_app and executor.retiring_since is None, {})

    def host_lost(self, name: str, reason: str) -> None:
        host = self._executors.hosts.get(name)
        lost_outputs = self._recovery.host_lost(name)
        self._remove(list(host.executors.values()) if host else [], reason, False, lost_outputs)

    def replace(self, executor_ids: list[str], reason: str) -> None:
        """Give up on executors that may still be running."""
        executors = [self._executors.by_id[key] for key in executor_ids if key in self._executors.by_id]
        self._context.commands.extend(KillExecutor(executor.id, reason) for executor in executors)
        self._remove(executors, reason, False, {})

    def changed(self) -> None:
        for task_set in self._tasks.pools.in_order():
            task_set.waiting.executors_changed(task_set)
        self._context.revive()

    def _remove(self, executors: list[Executor], reason: str, blamed: bool, lost_outputs: Mapping[str, int]) -> None:
        context = self._context
        blocks = {}
        for executor in executors:
            self._executors.remove(executor)
            self.liveness.forget(executor.id)
            blocks[executor.id] = tuple(context.directory.remove_executor(executor.id))
            if executor.task_ids:
                log.warning("Lost executor %s on %s: %s", executor.id, executor.host.name, reason)
            else:
                log.info("Lost executor %s on %s: %s", executor.id, executor.host.name, reason)
        for executor in executors:
            for attempt in [self._tasks.running[task_id] for task_id in executor.task_ids]:
                failure = ExecutorLostFailure(executor.id, blamed and attempt.info.id == executor.running, reason)
                self._outcomes.ended(attempt, TaskEnded(attempt.info.id, failure))
            outputs = lost_outputs.get(executor.id, 0)
            context.events.append(
                ExecutorRemoved(context.now, executor.id, executor.host.name, reason, blocks[executor.id], outputs)
            )
            if executor.retiring_since is None and context.settings[PROACTIVE_REPLICATION]:
                self._replicate(blocks[executor.id])
        self.changed()

    def _replicate(self, blocks: tuple[str, ...]) -> None:
        for block in blocks:
            survivors = self._context.directory.locations(block)
            if survivors and block.startswith("rdd_"):
                self._turn += 1
                holder = survivors[self._turn % len(survivors)].executor_id
                assert holder is not None
                self._context.commands.append(ReplicateBlock(block, holder, len(survivors) + 1))
