"""What must hold in every run, judged from outside: from the scheduler's events and commands, and from the records."""

from __future__ import annotations

from collections import Counter
from typing import cast

from msgspec import Struct

from emberline.config.resources import PLAIN, WHOLE, Allotment
from emberline.events import types as events
from emberline.events.values import ExceptionFailure, ExecutorLostFailure, Resubmitted, ResultLost
from emberline.scheduler import commands
from emberline.scheduler.core import Scheduler
from emberline.scheduler.graph import Determinism
from emberline.simulation.datasets import Records
from emberline.simulation.scenario import JobPlan, Scenario

# The only grounds on which a job may fail, other than cancellation and a task's failure limit.
_EXCUSES = ("attempts in a row", "it is indeterminate", "barrier result stage", "cannot run anywhere")


class JobRecord(Struct):
    plan: JobPlan
    results: dict[int, Records] = {}
    cancelled: bool = False
    ended: bool = False
    error: str | None = None


class Checker:
    def __init__(self, scenario: Scenario, scheduler: Scheduler) -> None:
        self._scenario = scenario
        self._scheduler = scheduler
        self._executors: set[str] = set()
        self._live_stages: set[int] = set()
        self._counted: set[object] = set()
        self._committers: dict[tuple[int, int], int] = {}  # by stage and partition, while they run
        self._ever_committed: set[int] = set()
        self._failures: Counter[tuple[int, int, int]] = Counter()
        self._holding: dict[int, tuple[str, Allotment]] = {}  # by task, its host and what it has there
        self.jobs: list[JobRecord] = []
        self.running: dict[int, events.TaskInfo] = {}
        self.marks: Counter[str] = Counter()  # what the run has reached, to show that rare paths are taken

    def expect(self, plan: JobPlan) -> int:
        self.jobs.append(JobRecord(plan))
        return len(self.jobs) - 1

    def check_state(self) -> None:
        self._scheduler.validate()

    def check_event(self, event: events.Event) -> None:
        match event:
            case events.TaskStart(task=task):
                assert task.executor_id in self._executors, f"{task} is on an executor that is gone"
                assert task.stage_id in self._live_stages, f"{task} is of a stage that is not running"
                self.running[task.id] = task
                self.marks.update((event.placement.reason, task.locality.name))
            case events.TaskGettingResult(task=task):
                self._holding.pop(task.id, None)
            case events.TaskEnd():
                self._holding.pop(event.task.id, None)
                self._task_ended(event)
            case events.StageSubmitted(stage=stage):
                assert stage.id not in self._live_stages, f"stage {stage.id} has two live attempts"
                self._live_stages.add(stage.id)
            case events.StageCompleted(stage=stage):
                assert stage.id in self._live_stages, f"stage {stage.id} ended twice"
                self._live_stages.remove(stage.id)
            case events.ExecutorAdded():
                self._executors.add(event.executor_id)
            case events.ExecutorRemoved():
                self._executors.remove(event.executor_id)
            case events.BlockUpdated():
                assert event.executor_id in self._executors, f"lost executor {event.executor_id} holds a block"

    def check_command(self, command: commands.Command) -> None:
        self.marks[type(command).__name__] += 1
        match command:
            case commands.LaunchTask():
                self._launched(command)
            case commands.MergeAccumulators(updates=tally):
                assert tally not in self._counted, f"the accumulator updates of {tally} were counted twice"
                self._counted.add(tally)
            case commands.AnswerCommit(allowed=True):
                self._commit_allowed(command.task_id)
            case commands.DeliverResult():
                self._delivered(command)
            case commands.FinishJob():
                self._finished(self._end(command.job_id), command.job_id)
            case commands.FailJob():
                self._failed(self._end(command.job_id), command)

    def check_end(self) -> None:
        assert not self._live_stages, f"stages {sorted(self._live_stages)} never ended"
        for shuffle_id, index, _ in self._scheduler.tracker.outputs():
            assert ("shuffle", shuffle_id, index) in self._counted, f"map {index} of {shuffle_id} was never counted"

    def _launched(self, command: commands.LaunchTask) -> None:
        task, allotment = command.task, command.allotment or Allotment(PLAIN, {})
        if task.id not in self.running:  # it has ended within the step that launched it
            return
        self._holding[task.id] = task.host, allotment
        for name, amount in allotment.demand.amounts:
            given = set(allotment.addresses[name]) & set(self._scenario.gpus)
            assert len(given) == -(-amount // WHOLE), f"task {task.id} has the addresses {given} for {allotment.demand}"
        here = [held for host, held in self._holding.values() if host == task.host]
        cpus = sum(held.demand.cpus for held in here)
        assert cpus <= self._scenario.cores * WHOLE, f"the CPUs of {task.host} are oversubscribed by task {task.id}"
        for address in allotment.addresses.get("gpu", ()):
            sharers = [held for held in here if address in held.addresses.get("gpu", ())]
            used = sum(min(dict(held.demand.amounts)["gpu"], WHOLE) for held in sharers)
            assert used <= WHOLE, f"gpu {address} of {task.host} is oversubscribed by task {task.id}"
            self.marks["shared address" if len(sharers) > 1 else "own address"] += 1

    def _task_ended(self, event: events.TaskEnd) -> None:
        task = event.task
        self.marks[type(event.reason).__name__] += 1
        if isinstance(event.reason, Resubmitted):
            return
        assert self.running.pop(task.id, None), f"task {task.id} ended twice"
        if self._committers.get((task.stage_id, task.partition)) == task.id:
            del self._committers[task.stage_id, task.partition]
        if isinstance(event.reason, ExceptionFailure | ExecutorLostFailure | ResultLost):
            self._failures[task.stage_id, task.stage_attempt, task.partition] += 1

    def _commit_allowed(self, task_id: int) -> None:
        self._ever_committed.add(task_id)
        if task := self.running.get(task_id):
            holder = self._committers.setdefault((task.stage_id, task.partition), task_id)
            assert holder == task_id, f"tasks {holder} and {task_id} may both commit partition {task.partition}"

    def _delivered(self, command: commands.DeliverResult) -> None:
        job = self.jobs[command.job_id]
        task_id, records = cast("tuple[int, Records]", command.value)
        assert not job.ended, f"job {command.job_id} got a result after its end"
        assert command.index not in job.results, f"job {command.job_id} got result {command.index} twice"
        assert task_id in self._ever_committed or not job.plan.saves, f"task {task_id} committed without leave"
        job.results[command.index] = records

    def _end(self, job_id: int) -> JobRecord:
        job = self.jobs[job_id]
        assert not job.ended, f"job {job_id} ended twice"
        job.ended = True
        return job

    def _finished(self, job: JobRecord, job_id: int) -> None:
        plan = job.plan
        assert len(job.results) == len(plan.partitions), f"job {job_id} finished with results missing"
        assert all(("job", job_id, part) in self._counted for part in plan.partitions), f"job {job_id} lost updates"
        # An indeterminate RDD may hold a record in any partition, so only its whole can be compared.
        whole = plan.rdd.determinism is Determinism.INDETERMINATE
        expected = self._scenario.lineage.expected[plan.rdd.id]
        got: Counter[tuple[int, int]] = Counter()
        wanted: Counter[tuple[int, int]] = Counter()
        for index, partition in enumerate(plan.partitions):
            got.update((0 if whole else partition, record) for record in job.results[index])
            wanted.update((0 if whole else partition, record) for record in expected[partition])
        lost, doubled = (wanted - got).total(), (got - wanted).total()
        assert got == wanted, f"job {job_id} lost {lost} records and doubled {doubled}"

    def _failed(self, job: JobRecord, command: commands.FailJob) -> None:
        job.error = command.message
        excuse = next((excuse for excuse in _EXCUSES if excuse in command.message), None)
        if command.cancelled:
            assert job.cancelled, f"nobody cancelled job {command.job_id}"
        elif excuse:
            self.marks[excuse] += 1
        else:
            worst = max(self._failures.values(), default=0)
            assert worst >= self._scenario.max_task_failures, f"a job failed too soon: {command.message}"
