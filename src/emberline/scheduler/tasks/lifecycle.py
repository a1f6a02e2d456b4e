"""The life of task sets and their attempts: started, launched, killed, ended (Spark's TaskSchedulerImpl).

A task id is in `running` from its launch to its one end. Whatever is reported of it after that finds nothing here and
is ignored. This layer knows nothing of what an end means for the stage; `outcomes` decides that.
"""

from __future__ import annotations

from collections.abc import Sequence
from logging import DEBUG

from emberline.config.scheduling import LOCALITY_LEGACY_RESET
from emberline.events.types import TaskEnd, TaskInfo, TaskStart
from emberline.events.values import EndReason, Locality, Placement, TaskMetrics
from emberline.scheduler.commands import KillTask, LaunchTask, PrepareStage, ReleaseStage
from emberline.scheduler.context import Context, log
from emberline.scheduler.model.executors import Executor, Executors
from emberline.scheduler.model.pending import Pending, Preference
from emberline.scheduler.model.work import NEVER, Attempt, Stage, Task, TaskSet, TaskState, Waiting
from emberline.scheduler.tasks.cost_wait import CostWait, TransferRates
from emberline.scheduler.tasks.delay_wait import DelayWait, configured_waits
from emberline.scheduler.tasks.pools import Pools


class Tasks:
    def __init__(self, context: Context, executors: Executors, pools: Pools) -> None:
        self._context = context
        self._executors = executors
        self._waits_s = configured_waits(context.settings)
        self._next_id = 0
        self.pools = pools
        self.rates = TransferRates(context, executors)
        self.running: dict[int, Attempt] = {}

    def start(
        self, stage: Stage, outputs: Sequence[int], partitions: Sequence[int], preferences: Sequence[Preference | None]
    ) -> TaskSet:
        context, job = self._context, stage.first_job
        properties = job.request.properties
        for rdd in stage.rdds:
            if rdd.source_holders:
                self._executors.learn(rdd.source_holders)
            stage.location_problem = stage.location_problem or rdd.source_problem
        tasks: dict[int, Task] = {}
        pending: Pending[Task] = Pending(self._executors)
        for index, output in enumerate(outputs):
            task = tasks[output] = Task(index, output, partitions[index], preferences[index], context.now)
            pending.add(task)
        info = stage.info(stage.next_attempt, len(tasks), context.now)
        waiting = self._waiting_policy(pending) if pending.by_host and not stage.barrier else NEVER
        pool = self.pools.pool_for(properties)
        task_set = TaskSet(
            stage, info, job.id, properties, context.tracker.epoch, tasks, pending, waiting, pool, len(tasks)
        )
        stage.next_attempt += 1
        stage.task_sets.append(task_set)
        self.pools.add(task_set)
        width, inputs = stage.rdds[0].num_partitions, tuple(stage.parents)
        context.commands.append(
            PrepareStage(stage.id, info.attempt, job.id, stage.shuffle_id, width, properties, inputs)
        )
        context.revive()
        return task_set

    def retire(self, task_set: TaskSet) -> None:
        """Make a live set a zombie. Its running attempts go on."""
        task_set.zombie = True
        self.pools.remove(task_set)
        self._context.commands.append(ReleaseStage(task_set.info.id, task_set.info.attempt))
        if not task_set.running:
            task_set.stage.task_sets.remove(task_set)
        if task_set.stage.barrier:
            self._context.revive()  # it may have been holding free executors back

    def launch(
        self,
        task_set: TaskSet,
        task: Task,
        executor: Executor,
        level: Locality,
        placement: Placement,
        barrier_hosts: tuple[str, ...] = (),
    ) -> None:
        """The task has been taken from its pending or speculative buckets already."""
        context, stage, host = self._context, task_set.info, executor.host.name
        info = TaskInfo(
            self._next_id,
            stage.id,
            stage.attempt,
            task.index,
            task.partition,
            len(task.hosts),
            executor.id,
            host,
            level,
            context.now,
            stage.shuffle_id is not None,
            task.state is TaskState.RUNNING,
        )
        self._next_id += 1
        attempt = self.running[info.id] = task_set.running[info.id] = Attempt(info, task, task_set, executor)
        task.state = TaskState.RUNNING
        task.copies += (attempt,)
        task.hosts += (host,)
        task_set.pool.running += 1
        task_set.waiting.launched(attempt, context.now)
        self._executors.occupy(executor, info.id)
        context.commands.append(LaunchTask(info, task_set.epoch, barrier_hosts, executor.allotment))
        context.events.append(TaskStart(context.now, info, placement))
        if log.isEnabledFor(DEBUG):
            log.debug("Starting %s, %s (%s)", describe(info), level.name, placement.reason)

    def kill(self, attempt: Attempt, reason: str) -> None:
        """From here on nothing that the attempt produces counts, even if it finishes first."""
        if attempt.kill_reason is None:
            attempt.kill_reason = reason
            if attempt.fetching_since is None:
                self._context.commands.append(KillTask(attempt.info.id, attempt.executor.id, reason))

    def kill_all(self, stage: Stage, reason: str) -> None:
        for task_set in stage.task_sets:
            for attempt in task_set.running.values():
                self.kill(attempt, reason)

    def end(self, attempt: Attempt, reason: EndReason, metrics: TaskMetrics | None) -> None:
        context, info, task = self._context, attempt.info, attempt.task
        task_set, executor = attempt.task_set, attempt.executor
        del self.running[info.id], task_set.running[info.id]
        executor.task_ids.remove(info.id)
        task.copies = tuple(copy for copy in task.copies if copy is not attempt) if len(task.copies) > 1 else ()
        task_set.pool.running -= 1
        if executor.running == info.id:
            self._executors.vacate(executor, context.now)
        if task_set.zombie and not task_set.running:
            task_set.stage.task_sets.remove(task_set)
        if metrics is not None and metrics.block_reads:
            self.rates.observe(executor, metrics)
        context.events.append(TaskEnd(context.now, info, reason, metrics, attempt.fetching_since))
        if log.isEnabledFor(DEBUG):
            log.debug("Finished %s in %.3f s: %s", describe(info), context.now - info.launched, type(reason).__name__)

    def _waiting_policy(self, pending: Pending[Task]) -> Waiting:
        context = self._context
        if self._waits_s is None:
            return CostWait(context, self._executors, self.rates)
        legacy = context.settings[LOCALITY_LEGACY_RESET]
        return DelayWait(self._executors, pending, self._waits_s, legacy=legacy, now=context.now)


def describe(task: TaskInfo) -> str:
    return (
        f"task {task.id} (stage {task.stage_id}.{task.stage_attempt}, partition {task.partition}, "
        f"attempt {task.attempt}) on executor {task.executor_id} ({task.host})"
    )
