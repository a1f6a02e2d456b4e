"""One attempt of one stage: its tasks, and the attempts of those that are running.

A set is *live* until it completes, fails or is cancelled. After that it is a *zombie*: it launches nothing, and is kept
only until its running attempts have ended. In a live set a task is PENDING exactly while it is in the pending buckets.
"""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from typing import TYPE_CHECKING

from msgspec import Struct

from emberline.events.types import StageInfo, TaskInfo
from emberline.scheduler.executors import Executor
from emberline.scheduler.locations import Preference
from emberline.scheduler.pending import Pending
from emberline.scheduler.stages import Stage

if TYPE_CHECKING:
    from emberline.scheduler.exclusion import StageExclusions
    from emberline.scheduler.pools import Pool
    from emberline.scheduler.waiting import Waiting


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
    pending: Pending
    waiting: Waiting
    pool: Pool
    remaining: int  # tasks not yet DONE
    exclusions: StageExclusions | None = None  # made at the first counted failure
    speculative: Pending | None = None  # running tasks that are wanted a second time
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
        return self.exclusions is None or not self.exclusions.bars(task, executor)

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
