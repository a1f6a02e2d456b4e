"""The records of work, which point at each other: job, stage, task set, task and attempt.

A task set is one attempt of one stage. It is *live* until it completes, fails or is cancelled. After that it is a
*zombie*: it launches nothing, and is kept only until its running attempts have ended. In a live set a task is PENDING
exactly while it is in the pending buckets.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from enum import Enum
from typing import Literal

from msgspec import Struct

from emberline.config.resources import PLAIN, Demand
from emberline.events.types import RddInfo, StageInfo, TaskInfo
from emberline.events.values import CallSite, Locality, TaskMetrics
from emberline.scheduler.graph import RddNode
from emberline.scheduler.inputs import JobSubmitted
from emberline.scheduler.model.executors import Executor
from emberline.scheduler.model.pending import Pending, Preference
from emberline.scheduler.model.stage_exclusions import StageExclusions


class StageState(Enum):
    IDLE = "idle"  # finished, skipped, or not asked for yet
    WAITING = "waiting"  # for its parents
    RUNNING = "running"
    RETRYING = "retrying"  # an attempt failed, and the next is due shortly
    GONE = "gone"  # no job needs it any more


_MOVES = {
    StageState.IDLE: (StageState.WAITING, StageState.RUNNING, StageState.RETRYING, StageState.GONE),
    StageState.WAITING: (StageState.IDLE, StageState.GONE),
    StageState.RUNNING: (StageState.IDLE,),
    StageState.RETRYING: (StageState.IDLE, StageState.GONE),
    StageState.GONE: (),
}


class Job(Struct, eq=False):
    id: int
    request: JobSubmitted
    delivered: bytearray  # a flag for each of the request's partitions
    remaining: int
    stages: dict[int, Stage] = {}
    result_bytes: int = 0


class Stage(Struct, eq=False):
    """A stage's *outputs* are numbered: by map partition, or by position in the job's list of partitions."""

    id: int
    rdds: list[RddNode]  # the last one first
    call_site: CallSite
    parents: dict[int, Stage]  # by shuffle id
    shuffle_id: int | None  # None for a result stage
    num_outputs: int
    barrier: bool
    indeterminate: bool
    rdd_infos: tuple[RddInfo, ...]
    state: StageState = StageState.IDLE
    jobs: dict[int, Job] = {}
    children: dict[int, Stage] = {}
    waiting_for: set[int] = set()  # ids of parent stages
    next_attempt: int = 0
    failed_attempts: set[int] = set()  # since it last succeeded
    live: TaskSet | None = None  # set exactly while it is RUNNING
    task_sets: list[TaskSet] = []  # the live one, and zombies that still have tasks running
    committers: dict[int, int] = {}  # output, and the running task that may commit it
    has_committed: bool = False
    demand: Demand = PLAIN
    location_problem: str = ""  # why the places of its input are not known

    def __repr__(self) -> str:
        return f"<stage {self.id}, {self.state.value}>"

    @property
    def first_job(self) -> Job:
        """The job whose priority and properties it takes. A result stage has no other."""
        return self.jobs[min(self.jobs)]

    def move(self, state: StageState) -> None:
        assert state in _MOVES[self.state], f"{self!r} cannot become {state.value}"
        self.state = state

    def info(self, attempt: int, num_tasks: int, submitted: float | None = None) -> StageInfo:
        parent_ids = tuple([parent.id for parent in self.parents.values()])
        return StageInfo(
            self.id, attempt, self.call_site, num_tasks, self.rdd_infos, parent_ids, self.shuffle_id, submitted
        )


class TaskState(Enum):
    PENDING = "pending"
    RUNNING = "running"
    DONE = "done"


class Task(Struct, eq=False):
    index: int  # in its set
    output: int  # of its stage
    partition: int
    preference: Preference | None
    pending_since: float
    state: TaskState = TaskState.PENDING
    declined_before: int = 0  # the set's count of declined offers when it became pending
    copies: tuple[Attempt, ...] = ()  # running now
    hosts: tuple[str, ...] = ()  # of every attempt so far
    failures: int = 0  # that count towards the limit
    losses: int = 0  # of its executor, through no known fault of its own
    winner: TaskInfo | None = None

    def __repr__(self) -> str:
        return f"<task {self.index} for partition {self.partition}, {self.state.value}>"


class Attempt(Struct, eq=False):
    info: TaskInfo
    task: Task
    task_set: TaskSet
    executor: Executor
    kill_reason: str | None = None
    fetching_since: float | None = None  # set once its result is announced, which frees its slot
    result_bytes: int = 0  # as added to its job's total

    def __repr__(self) -> str:
        return f"<attempt {self.info}>"


class TaskSet(Struct, eq=False):
    stage: Stage
    info: StageInfo
    job_id: int
    properties: Mapping[str, str]
    epoch: int
    tasks: dict[int, Task]  # by output
    pending: Pending[Task]
    waiting: Waiting
    pool: Pool
    remaining: int  # tasks not yet DONE
    exclusions: StageExclusions | None = None  # made at the first counted failure
    speculative: Pending[Task] | None = None  # running tasks that are wanted a second time
    zombie: bool = False
    running: dict[int, Attempt] = {}
    durations_s: list[float] = []  # of successes, kept only for speculation
    declined: int = 0  # offers turned down
    declining_since: float | None = None

    def __repr__(self) -> str:
        return f"<task set {self.info.id}.{self.info.attempt}{', zombie' if self.zombie else ''}>"

    @property
    def wants_slots(self) -> bool:
        return bool(self.pending.all or (self.speculative and self.speculative.all))

    def admits(self, task: Task, executor: Executor) -> bool:
        return self.exclusions is None or not self.exclusions.bars(task.index, executor)

    def requeue(self, task: Task, now: float) -> None:
        """For a task whose last running copy failed, or a finished one whose output was lost."""
        if task.state is TaskState.DONE:
            self.remaining += 1
        self._unmark(task)
        task.state = TaskState.PENDING
        task.pending_since = now
        task.declined_before = self.declined
        self.pending.add(task, first=True)

    def finish(self, task: Task) -> None:
        if task.state is TaskState.DONE:
            return
        if task.state is TaskState.PENDING:
            self.pending.remove(task)
        self._unmark(task)
        task.state = TaskState.DONE
        task.failures = 0
        self.remaining -= 1

    def _unmark(self, task: Task) -> None:
        if self.speculative and task.index in self.speculative.all:
            self.speculative.remove(task)


class Pool(Struct, eq=False):
    name: str
    fair: bool = False  # between its own task sets
    min_share: int = 0
    weight: int = 1
    task_sets: list[TaskSet] = []  # the live ones, in FIFO order
    running: int = 0

    def rank(self) -> tuple[bool, float, str]:
        needy = self.running < self.min_share
        return not needy, self.running / (self.min_share if needy else self.weight), self.name

    def in_order(self) -> list[TaskSet]:
        return sorted(self.task_sets, key=lambda task_set: len(task_set.running)) if self.fair else self.task_sets


class Waiting:
    """A task set's policy on waiting for its data. This base never waits, as suits tasks with no preference."""

    gave_up: Literal["moving-is-cheaper", "wait-expired"] = "moving-is-cheaper"
    candidates = 1  # how many tasks of a bucket are worth asking about
    retry_at = math.inf  # after a refusal, when the answer may change

    def allows(self, task_set: TaskSet, task: Task, executor: Executor, level: Locality, now: float) -> bool:
        """May this task run at `level`, which is worse than PROCESS_LOCAL?"""
        return True

    def allowed_level(self, launched: Locality) -> Locality:
        return launched

    def move_cost_s(self, task: Task, level: Locality) -> float:
        return 0.0

    def explain(self, task: Task, now: float) -> str:
        return "it will take the next free executor"

    def offered(self, task_set: TaskSet, now: float) -> None:
        """Called before the set is offered one executor, or all of them at one level."""

    def round_ended(self, best: Locality | None, *, rejected: bool, full: bool, now: float) -> None:
        """`best` is the best level launched; `rejected` says that an executor stayed free while tasks waited."""

    def launched(self, attempt: Attempt, now: float) -> None:
        """Called for each attempt, speculative ones too."""

    def succeeded(self, duration_s: float, metrics: TaskMetrics | None) -> None:
        """Called for each first success."""

    def executors_changed(self, task_set: TaskSet) -> None:
        """An executor has been added, lost or decommissioned."""


NEVER = Waiting()
