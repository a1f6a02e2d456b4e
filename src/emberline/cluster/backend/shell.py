"""Holds the scheduler: turns what happens into its inputs, and carries out its commands. Runs on the loop.

It decides nothing that the scheduler could. A command that leads to a new input queues it, so that each input's
commands are all carried out before the next is handled.
"""

from __future__ import annotations

import logging
import threading
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from msgspec import Struct

from emberline.cluster.added_files import AddedFiles
from emberline.cluster.agent.messages import DeleteShuffle
from emberline.cluster.backend.data import DriverData
from emberline.cluster.backend.loop import Channel, Loop
from emberline.cluster.backend.members import Member, Members
from emberline.cluster.backend.questions import QuestionHandler
from emberline.cluster.jobs import JobHandle
from emberline.cluster.launchers.protocol import Launcher
from emberline.config.cluster import DEBUG, KILL_TIMEOUT
from emberline.config.pool_file import read_pools
from emberline.config.scheduling import NETWORK_TIMEOUT, TASK_MAX_FAILURES
from emberline.config.setting import Settings
from emberline.events.bus import EventBus
from emberline.events.types import TraceStep
from emberline.events.values import ResultLost, Success, TaskKilled
from emberline.executor import accumulators, messages
from emberline.executor.diagnostics import Tracer
from emberline.executor.environment import Environment
from emberline.scheduler import commands, inputs
from emberline.scheduler.state import SchedulerState

log = logging.getLogger("emberline.scheduler")

_SUCCESS = Success()
_MOST_STATUSES_UNASKED = 64


class Prepared(Struct):
    """A stage attempt that may still launch tasks."""

    job_id: int
    plan: bytes
    properties: Mapping[str, str]
    environment: Environment
    input_shuffles: tuple[int, ...]
    holders: list[Member] = []


class Shell:
    def __init__(
        self,
        settings: Settings,
        bus: EventBus,
        launcher: Launcher,
        data: DriverData,
        files: AddedFiles,
        trace: Tracer | None,
    ) -> None:
        failures = launcher.max_task_failures or settings[TASK_MAX_FAILURES]
        self.scheduler = SchedulerState(settings, read_pools(settings), max_task_failures=failures, tracing=bool(trace))
        self.loop = Loop(self._next_deadline, partial(self.feed, inputs.TimePassed()), self._on_crash)
        self.members = Members(self.loop, launcher, self, None if settings[DEBUG] else settings[NETWORK_TIMEOUT])
        self._data = data
        self.jobs: dict[int, JobHandle] = {}  # the submitting thread adds to it
        self.started = threading.Event()
        self.failure: str | None = None  # why no job can run any more
        self._bus = bus
        self._publish = trace.relay if trace else bus.publish
        self._launcher = launcher
        self._trace = trace
        self._kill_timeout_s = None if settings[DEBUG] else settings[KILL_TIMEOUT]
        self._questions = QuestionHandler(self.scheduler, self.feed, self.members, data, files)
        self._facts: deque[inputs.Input] = deque()
        self._feeding = False
        # Heartbeats come twice as often. After such a gap it is the driver that was away, and nobody is to blame.
        self._suspended_after_s = settings[NETWORK_TIMEOUT] / 2
        self._last_fed = self.loop.now()
        self._stages: dict[messages.StageKey, Prepared] = {}
        self._announced: dict[int, tuple[Member, messages.Result]] = {}
        self._actions: dict[type, Callable[[Any], object]] = {
            commands.PrepareStage: self._prepare_stage,
            commands.ReleaseStage: self._release_stage,
            commands.LaunchTask: self._launch,
            commands.KillTask: self._kill,
            commands.FetchResult: self._fetch_result,
            commands.DiscardResult: self._discard_result,
            commands.MergeAccumulators: self._merge_accumulators,
            commands.DeliverResult: self._deliver,
            commands.FinishJob: lambda c: self._end_job(c.job_id, None),
            commands.FailJob: lambda c: self._end_job(c.job_id, c),
            commands.AnswerCommit: lambda c: self._questions.answer(c.task_id, c.allowed),
            commands.AnswerBarrier: self._answer_barrier,
            commands.KillExecutor: lambda c: self.members.end_executor(c.executor_id, c.reason),
            commands.ReplicateBlock: lambda c: self._order(c.executor_id, messages.Replicate(c.block, c.copies)),
            commands.RemoveBlocks: self._remove_blocks,
            commands.RemoveShuffle: self._remove_shuffle,
            commands.MoveMapOutput: self._move_map_output,
            commands.RequestExecutors: lambda c: launcher.request_executors(c.total),
            commands.ReleaseHost: lambda c: self.members.release(c.host, c.reason),
        }

    def feed(self, fact: inputs.Input) -> None:
        self._facts.append(fact)
        if self._feeding:
            return
        now = self.loop.now()
        if now - self._last_fed > self._suspended_after_s:
            self._facts.appendleft(inputs.HeartbeatReceived(list(self.members.executors)))
        self._last_fed = now
        self._feeding = True
        try:
            while self._facts:
                events, orders = self.scheduler.step(self._facts.popleft(), now)
                for event in events:
                    self._publish(event)
                for command in orders:
                    self._actions[type(command)](command)
        finally:
            self._feeding = False

    def submit(self, job: inputs.JobSubmitted) -> None:
        if self._trace:
            self._trace("event-loop", "JobSubmitted is taken off the queue", job.job_id)
        if self.failure is None:
            self.feed(job)
        else:
            self.fail_jobs(cancelled=False)

    def give_up(self, reason: str, cancelled: bool = False) -> None:
        """Fails every job, now and from now on."""
        if self.failure is not None:
            return
        self.failure = reason
        try:
            self.feed(inputs.CancelRequested("all", None, reason))  # so that listeners see the jobs end
        finally:
            self.fail_jobs(cancelled)
            self.started.set()

    def fail_jobs(self, cancelled: bool) -> None:
        for job_id in list(self.jobs):
            if (job := self.jobs.pop(job_id, None)) is not None:
                job.end(commands.FailJob(job_id, f"Job {job_id} cannot finish. {self.failure}", cancelled=cancelled))

    # What members tell

    def on_report(
        self, member: Member, report: messages.Outcome | messages.BlockReport | messages.OutputAdopted | TraceStep
    ) -> None:
        if isinstance(report, messages.Outcome):
            self._on_outcome(member, report)
        elif isinstance(report, messages.BlockReport):
            if self._trace:
                detail = ", ".join(f"{status.block} {status.cause}" for status in report.statuses)
                self._trace("block-report", f"{detail} on executor {member.id}", task_id=member.task_id)
            self.feed(inputs.BlocksReported(member.id, report.statuses))
        elif isinstance(report, messages.OutputAdopted):
            self.feed(inputs.MapOutputMoved(report.shuffle_id, report.map_index, report.status))
        else:
            self._bus.publish(report)

    def on_question(self, executor_id: str, channel: Channel, question: messages.Question) -> None:
        self._questions.on_question(executor_id, channel, question)

    def on_registered(self) -> None:
        if self._launcher.is_enough(len(self.members.executors)):
            self.started.set()

    def on_gone(self, member: Member) -> None:
        if member.task_id is not None:
            self._questions.on_task_end(member.task_id)
            member.task_id = None

    def _on_outcome(self, member: Member, outcome: messages.Outcome) -> None:
        self.on_gone(member)
        if isinstance(outcome, messages.Failure) or outcome.frames is not None or outcome.map_status is not None:
            self._end_task(outcome)
            return
        self._announced[outcome.task_id] = member, outcome
        self.feed(inputs.ResultAnnounced(outcome.task_id, outcome.metrics.result_bytes))
        self._announced.pop(outcome.task_id, None)

    def _end_task(self, outcome: messages.Outcome) -> None:
        if isinstance(outcome, messages.Failure):
            ended = inputs.TaskEnded(outcome.task_id, outcome.reason, outcome.metrics)
        else:
            products = outcome.map_status, outcome.frames, outcome.accumulator_updates
            ended = inputs.TaskEnded(outcome.task_id, _SUCCESS, outcome.metrics, *products)
        if self._trace:
            self._trace("completion", f"TaskEnded: {type(ended.reason).__name__}", task_id=outcome.task_id)
        self.feed(ended)

    def _next_deadline(self) -> float | None:
        return self.scheduler.next_deadline if self.failure is None else None

    def _on_crash(self, error: Exception) -> None:
        log.error("The scheduler has failed", exc_info=error)
        self._facts.clear()
        try:
            self.give_up(f"The scheduler has failed with {error!r}. This is a bug in Emberline; start a new context.")
        except Exception:
            log.debug("The jobs' ends could not be recorded", exc_info=True)

    # What the scheduler orders

    def _prepare_stage(self, command: commands.PrepareStage) -> None:
        job = self.jobs.get(command.job_id)
        if job is None:
            return
        try:
            plan = job.plans(command.shuffle_id)
        except Exception as error:
            self.feed(inputs.StageUnserializable(command.stage_id, f"{type(error).__name__}: {error}"))
            return
        if self._trace:
            self._trace("serialize-plan", f"{len(plan)} bytes", command.job_id, command.stage_id)
        self._stages[command.stage_id, command.attempt] = Prepared(
            job.job_id, plan, command.properties, job.environment, command.input_shuffles
        )

    def _release_stage(self, command: commands.ReleaseStage) -> None:
        key = command.stage_id, command.attempt
        if (stage := self._stages.pop(key, None)) is not None:
            for member in stage.holders:
                member.stages.discard(key)
                member.tasks.send_soon(messages.ForgetStage(key))

    def _launch(self, command: commands.LaunchTask) -> None:
        task = command.task
        key = task.stage_id, task.stage_attempt
        member, stage = self.members.executors.get(task.executor_id), self._stages.get(key)
        if member is None:  # the scheduler is about to hear that it is lost
            return
        if stage is None:  # or that the stage cannot be serialized
            self.feed(inputs.TaskEnded(task.id, TaskKilled("its stage has no plan")))
            return
        if key not in member.stages:
            self._send_plan(member, key, stage)
        member.task_id = task.id
        if self._trace:
            self._trace("launch", f"to executor {member.id}, {task.locality.name}", stage.job_id, task=task)
        member.tasks.send(
            messages.Launch(task, command.epoch, command.barrier_hosts, member.orders_sent, command.allotment)
        )

    def _send_plan(self, member: Member, key: messages.StageKey, stage: Prepared) -> None:
        if self._trace:
            self._trace("send-plan", f"to executor {member.id}, once for the stage", stage.job_id, key[0])
        environment = None if stage.environment is member.environment else stage.environment
        member.tasks.queue(messages.StagePlan(key, stage.plan, stage.properties, environment))
        member.environment = stage.environment
        member.stages.add(key)
        stage.holders.append(member)
        tracker = self.scheduler.tracker
        for shuffle_id in stage.input_shuffles:
            if tracker.is_complete(shuffle_id) and len(table := tracker.statuses(shuffle_id)) <= _MOST_STATUSES_UNASKED:
                member.tasks.queue(messages.MapOutputs(shuffle_id, list(filter(None, table)), tracker.epoch))

    def _kill(self, command: commands.KillTask) -> None:
        member = self.members.executors.get(command.executor_id)
        if member is None or member.task_id != command.task_id:
            return
        log.debug("Killing task %d on executor %s: %s", command.task_id, member.id, command.reason)
        member.order(messages.Kill(command.task_id, command.reason))
        self._questions.on_kill(command.task_id, command.reason)
        if self._kill_timeout_s is not None:
            self.loop.call_later(self._kill_timeout_s, partial(self._enforce_kill, member, command.task_id))

    def _enforce_kill(self, member: Member, task_id: int) -> None:
        if member.task_id == task_id:
            reason = f"task {task_id} did not stop within {KILL_TIMEOUT.key} ({self._kill_timeout_s:g} s) of its kill"
            self.members.end_executor(member.id, reason)

    def _fetch_result(self, command: commands.FetchResult) -> None:
        member, outcome = self._announced.pop(command.task_id)
        block, size = messages.result_block(command.task_id), outcome.metrics.result_bytes

        def on_pool(frames: list[bytes] | None) -> None:
            if self._trace:
                self._trace("fetch-result", f"{block}, {size} bytes", task_id=command.task_id)
            self.loop.post(on_loop, frames)

        def on_loop(frames: list[bytes] | None) -> None:
            member.order(messages.RemoveResult(command.task_id))
            outcome.frames = frames
            lost = frames is None
            self._end_task(messages.Failure(outcome.task_id, outcome.metrics, ResultLost()) if lost else outcome)

        self._data.fetch_result(block, member.node, on_pool)

    def _discard_result(self, command: commands.DiscardResult) -> None:
        self._order(command.executor_id, messages.RemoveResult(command.task_id))

    def _merge_accumulators(self, command: commands.MergeAccumulators) -> None:
        if isinstance(command.updates, bytes):
            accumulators.merge(command.updates)

    def _deliver(self, command: commands.DeliverResult) -> None:
        if (job := self.jobs.get(command.job_id)) is not None:
            assert isinstance(command.value, list)
            job.deliver(command.index, command.value)

    def _end_job(self, job_id: int, failure: commands.FailJob | None) -> None:
        if self.failure is None and (job := self.jobs.pop(job_id, None)) is not None:
            if self._trace:
                self._trace("finish-job", "the waiter is signalled", job_id)
            job.end(failure)

    def _answer_barrier(self, command: commands.AnswerBarrier) -> None:
        answer = tuple(command.messages) if command.error is None else messages.Refusal(command.error)
        self._questions.answer(command.task_id, answer)

    def _remove_blocks(self, command: commands.RemoveBlocks) -> None:
        for member in self.members.executors.values():
            member.order(messages.RemoveOwner(command.owner))

    def _remove_shuffle(self, command: commands.RemoveShuffle) -> None:
        for agent in self.members.agents.values():
            agent.channel.send_soon(DeleteShuffle(command.shuffle_id))
        for member in self.members.executors.values():
            member.tasks.send_soon(messages.ForgetShuffle(command.shuffle_id))

    def _move_map_output(self, command: commands.MoveMapOutput) -> None:
        self._order(command.executor_id, messages.AdoptOutput(command.shuffle_id, command.map_index, command.status))

    def _order(self, executor_id: str, order: object) -> None:
        if (member := self.members.executors.get(executor_id)) is not None:
            member.order(order)
