"""The scheduler's one door: an input and the time go in, events and commands come out.

It owns no socket, file, thread, clock or randomness and calls nothing of its caller's, so the same inputs always give
the same output. This module only wires the parts together and routes to them. Executors are offered last, when the
input's other effects have settled.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from emberline.config import scheduling
from emberline.config.pool_file import PoolSpec
from emberline.config.resources import Demand
from emberline.config.setting import Setting, Settings
from emberline.events.types import Event, RddUnpersisted
from emberline.scheduler import inputs
from emberline.scheduler.commands import AnswerCommit, Command, RemoveBlocks
from emberline.scheduler.context import Context
from emberline.scheduler.faults import commit
from emberline.scheduler.faults.barriers import Barriers
from emberline.scheduler.faults.exclusion import Exclusion
from emberline.scheduler.faults.outcomes import Outcomes
from emberline.scheduler.faults.recovery import Recovery
from emberline.scheduler.jobs.dag import Dag
from emberline.scheduler.jobs.demands import Demands
from emberline.scheduler.jobs.stages import StageGraph
from emberline.scheduler.members.decommission import Decommissioning
from emberline.scheduler.members.membership import Membership
from emberline.scheduler.model.executors import Executor, Executors
from emberline.scheduler.tasks.lifecycle import Tasks
from emberline.scheduler.tasks.offers import Offers
from emberline.scheduler.tasks.placement import Placements
from emberline.scheduler.tasks.pools import Pools


class SchedulerState:
    def __init__(
        self,
        settings: Settings,
        pools: Sequence[PoolSpec] | None,
        *,
        max_task_failures: int,
        seed: int = 0,
        tracing: bool = False,
    ) -> None:
        _parse_all(settings)
        self._context = context = Context(settings, tracing)
        self.directory = context.directory
        self.tracker = context.tracker
        self._executors = executors = Executors()
        self._graph = graph = StageGraph(context)
        self._tasks = tasks = Tasks(context, executors, Pools(settings, pools))
        self._dag = dag = Dag(context, graph, tasks, Demands(settings, executors))
        self._placements = Placements(context, executors, tasks)
        self._offers = Offers(context, executors, tasks, self._placements)
        self._barriers = Barriers(context, executors, dag)
        self._exclusion = Exclusion(context, executors, dag, lambda ids, why: self._membership.replace(ids, why))
        recovery = Recovery(context, executors, graph, dag, self._exclusion)
        self._outcomes = Outcomes(
            context, executors, tasks, dag, recovery, self._exclusion, self._barriers, max_task_failures
        )
        self._membership: Membership = Membership(context, executors, tasks, self._outcomes, recovery, seed)
        self._decommissioning = Decommissioning(context, executors, self._membership, recovery)
        self._periodic = self._optional_parts(settings)
        self._routes = self._make_routes()

    def step(self, happened: inputs.Input, now: float) -> tuple[list[Event], list[Command]]:
        """Publish the events, then carry out the commands. A job's lineage must be a `graph.snapshot`."""
        context = self._context
        context.now = now
        context.events, context.commands = [], []
        freed = self._routes[type(happened)](happened)
        if now >= context.timers.earliest:
            context.timers.fire(now)
        if freed is not None and not context.full_round_due:
            self._offers.partial_round(freed)
        while context.full_round_due:
            self._full_round()
        for arm in self._periodic:
            arm()
        return context.events, context.commands

    @property
    def next_deadline(self) -> float | None:
        """When to send `TimePassed`, if nothing else has happened by then."""
        earliest = self._context.timers.earliest
        return None if earliest == math.inf else earliest

    def pending_reason(self, stage_id: int, partition: int) -> str | None:
        """Why this task has not started, in plain words; None if it is not waiting."""
        stage = self._graph.stages.get(stage_id)
        return None if stage is None else self._placements.explain_wait(stage, partition)

    def waiting_tasks(self, stage_id: int, most: int) -> dict[int, str]:
        """The partitions that are next in line, and why each waits. The first reason names the jobs ahead."""
        stage = self._graph.stages.get(stage_id)
        return {} if stage is None else self._placements.explain_waits(stage, most)

    def capacity(self, demand: Demand) -> int:
        """How many such tasks could run at once."""
        return self._executors.capacity(demand)

    def validate(self) -> None:
        """Raise AssertionError if the state contradicts itself. This visits every task."""
        from emberline.scheduler.invariants import validate

        validate(self._context, self._executors, self._graph, self._tasks)

    def _optional_parts(self, settings: Settings) -> list[Callable[[], None]]:
        parts: list[Callable[[], None]] = []
        if settings[scheduling.SPECULATION]:
            from emberline.scheduler.tasks.speculation import Speculation

            parts.append(Speculation(self._context, self._executors, self._tasks).arm)
        if settings[scheduling.DYNAMIC_ALLOCATION]:
            from emberline.scheduler.members.allocation import Allocation

            parts.append(Allocation(self._context, self._executors, self._graph, self._tasks, self._membership).arm)
        return parts

    def _make_routes(self) -> dict[type[inputs.Input], Callable[[Any], Executor | None]]:
        """A route returns the executor that its input has freed, if any."""
        dag, membership = self._dag, self._membership
        return {
            inputs.TimePassed: lambda _: None,
            inputs.JobSubmitted: dag.submit_job,
            inputs.CancelRequested: dag.cancel,
            inputs.StageUnserializable: self._stage_unserializable,
            inputs.ExecutorRegistered: self._executor_registered,
            inputs.HeartbeatReceived: lambda beat: membership.liveness.heard_from(beat.executor_ids),
            inputs.ExecutorLost: membership.executor_lost,
            inputs.HostLost: lambda lost: membership.host_lost(lost.host, lost.reason),
            inputs.ExecutorDecommissioned: self._executor_decommissioned,
            inputs.MapOutputMoved: self._map_output_moved,
            inputs.BlocksReported: membership.blocks_reported,
            inputs.ResultAnnounced: self._result_announced,
            inputs.TaskEnded: self._task_ended,
            inputs.CommitRequested: self._commit_requested,
            inputs.BarrierReached: self._barrier_reached,
            inputs.RddDropped: self._rdd_dropped,
            inputs.ShuffleDropped: lambda dropped: dag.drop_shuffle(dropped.shuffle_id),
            inputs.BroadcastDropped: lambda dropped: self._remove_blocks(f"broadcast_{dropped.broadcast_id}"),
        }

    def _full_round(self) -> None:
        self._context.full_round_due = False
        self._offers.full_round()
        task_sets = self._tasks.pools.in_order()
        for task_set in task_sets:
            if task_set.stage.barrier and task_set.pending.all:
                self._barriers.watch(task_set)
        if self._exclusion.enabled:
            self._exclusion.after_round(list(task_sets))

    def _task_ended(self, report: inputs.TaskEnded) -> Executor | None:
        attempt = self._tasks.running.get(report.task_id)
        if attempt is None:
            return None
        self._outcomes.ended(attempt, report)
        return attempt.executor

    def _result_announced(self, announced: inputs.ResultAnnounced) -> Executor | None:
        attempt = self._tasks.running.get(announced.task_id)
        if attempt is None:
            return None
        self._outcomes.result_announced(attempt, announced.result_bytes)
        return attempt.executor

    def _commit_requested(self, request: inputs.CommitRequested) -> None:
        # A task that is not running was on an executor now lost. There is nobody to answer, and silence refuses.
        if attempt := self._tasks.running.get(request.task_id):
            allowed = commit.request(self._graph, attempt)
            self._context.commands.append(AnswerCommit(request.task_id, attempt.executor.id, allowed))

    def _barrier_reached(self, call: inputs.BarrierReached) -> None:
        if attempt := self._tasks.running.get(call.task_id):
            self._barriers.reached(attempt, call)

    def _stage_unserializable(self, failure: inputs.StageUnserializable) -> None:
        if stage := self._graph.stages.get(failure.stage_id):
            self._dag.abort(stage, f"its tasks could not be serialized: {failure.message}")

    def _executor_registered(self, registered: inputs.ExecutorRegistered) -> Executor | None:
        is_first = not self._executors.supplies
        executor = self._membership.register(registered)
        if is_first and registered.host_cores:
            self._dag.first_host_known()
        if executor is not None:
            self._exclusion.executor_added(executor)
        return executor

    def _executor_decommissioned(self, notice: inputs.ExecutorDecommissioned) -> None:
        if executor := self._executors.by_id.get(notice.executor_id):
            self._decommissioning.begin(executor)

    def _map_output_moved(self, moved: inputs.MapOutputMoved) -> None:
        if moved.status.host in self._executors.hosts:
            self.tracker.move(moved.shuffle_id, moved.map_index, moved.status)

    def _rdd_dropped(self, dropped: inputs.RddDropped) -> None:
        self._remove_blocks(f"rdd_{dropped.rdd_id}")
        self._context.events.append(RddUnpersisted(self._context.now, dropped.rdd_id))

    def _remove_blocks(self, owner: str) -> None:
        self.directory.remove_owner(owner)
        self._context.commands.append(RemoveBlocks(owner))


def _parse_all(settings: Settings) -> None:
    """Refuse a bad value now, on the user's thread, and not when a rare path first reads it."""
    for setting in vars(scheduling).values():
        if isinstance(setting, Setting):
            settings[setting]
