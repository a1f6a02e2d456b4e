"""Jobs, stages, and the graph that joins them.

A stage exists while an active job needs it, and a job that needs a stage needs all its ancestors. Active jobs share the
map stage of a shuffle. No walk recurses, so depth is no limit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from typing import TYPE_CHECKING

from msgspec import Struct

from emberline.events.types import RddInfo, StageInfo
from emberline.events.values import CallSite
from emberline.scheduler.context import Context
from emberline.scheduler.graph import Determinism, RddNode, ShuffleDependency
from emberline.scheduler.inputs import JobSubmitted

if TYPE_CHECKING:
    from emberline.scheduler.taskset import TaskSet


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


class StageGraph:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._next_id = 0
        self.jobs: dict[int, Job] = {}
        self.stages: dict[int, Stage] = {}
        self.map_stages: dict[int, Stage] = {}  # by shuffle id

    def add_job(self, request: JobSubmitted) -> tuple[Job, Stage]:
        """Make the job's result stage, and each map stage that no active job has made already."""
        count = len(request.partitions)
        job = self.jobs[request.job_id] = Job(request.job_id, request, bytearray(count), count)
        rdds, shuffles = narrow_walk(request.rdd)
        self._add_map_stages(shuffles)
        result = self._add_stage(rdds, shuffles, request.call_site, None, count)
        for stage in sorted(reach(result, lambda stage: stage.parents.values()), key=lambda stage: stage.id):
            if trace := self._context.trace:
                kind = "result stage" if stage is result else f"map stage of shuffle {stage.shuffle_id}"
                how = "shared with a running job" if stage.jobs else f"{stage.num_outputs} partitions"
                trace("create-stage", f"stage {stage.id}, the {kind}: {how}", job.id, stage.id)
            stage.jobs[job.id] = job
            job.stages[stage.id] = stage
        return job, result

    def remove_job(self, job: Job) -> list[Stage]:
        """Returns the stages that no other job needs, which have left the graph."""
        del self.jobs[job.id]
        unneeded = []
        for stage in job.stages.values():
            del stage.jobs[job.id]
            if not stage.jobs:
                unneeded.append(stage)
                del self.stages[stage.id]
                if stage.shuffle_id is not None:
                    del self.map_stages[stage.shuffle_id]
                for parent in stage.parents.values():
                    del parent.children[stage.id]
        job.stages.clear()
        return unneeded

    def is_complete(self, stage: Stage) -> bool:
        return stage.shuffle_id is not None and self._context.tracker.is_complete(stage.shuffle_id)

    def missing_outputs(self, stage: Stage) -> list[int]:
        if stage.shuffle_id is not None:
            return self._context.tracker.missing(stage.shuffle_id)
        return [index for index, delivered in enumerate(stage.first_job.delivered) if not delivered]

    def has_output(self, stage: Stage, output: int) -> bool:
        if stage.shuffle_id is not None:
            return self._context.tracker.status(stage.shuffle_id, output) is not None
        return bool(stage.first_job.delivered[output])

    def needed_parents(self, stage: Stage) -> list[Stage]:
        """The parents that it would read from, in id order: those not hidden behind a fully cached RDD."""
        if not stage.parents:
            return []
        _, shuffles = narrow_walk(stage.rdds[0], self._is_fully_cached)
        return sorted((stage.parents[shuffle_id] for shuffle_id in shuffles), key=lambda parent: parent.id)

    def _is_fully_cached(self, rdd: RddNode) -> bool:
        return rdd.level is not None and self._context.directory.count(f"rdd_{rdd.id}") >= rdd.num_partitions

    def _add_map_stages(self, shuffles: dict[int, ShuffleDependency]) -> None:
        """Parents first, so that they get the lower ids."""
        stack = list(reversed(shuffles.values()))
        walks: dict[int, tuple[list[RddNode], dict[int, ShuffleDependency]]] = {}
        while stack:
            shuffle = stack[-1]
            shuffle_id, rdd = shuffle.shuffle_id, shuffle.parent
            if shuffle_id in self.map_stages:
                stack.pop()
            elif shuffle_id not in walks:
                walks[shuffle_id] = narrow_walk(rdd)
                stack.extend(reversed(walks[shuffle_id][1].values()))
            else:
                self._context.tracker.add_shuffle(shuffle_id, rdd.num_partitions)
                stage = self._add_stage(*walks[shuffle_id], rdd.call_site, shuffle_id, rdd.num_partitions)
                self.map_stages[shuffle_id] = stage

    def _add_stage(
        self, rdds: list[RddNode], reads: Iterable[int], call_site: CallSite, shuffle_id: int | None, num_outputs: int
    ) -> Stage:
        parents = {read: self.map_stages[read] for read in reads}
        barrier = any(rdd.barrier for rdd in rdds)
        indeterminate = any(parent.indeterminate for parent in parents.values()) or any(
            rdd.determinism is Determinism.INDETERMINATE and not rdd.checkpointed for rdd in rdds
        )
        infos = tuple([_describe(rdd) for rdd in rdds])
        stage = Stage(self._next_id, rdds, call_site, parents, shuffle_id, num_outputs, barrier, indeterminate, infos)
        self._next_id += 1
        self.stages[stage.id] = stage
        for parent in parents.values():
            parent.children[stage.id] = stage
        return stage


def narrow_walk(
    last: RddNode, stop_at: Callable[[RddNode], bool] | None = None
) -> tuple[list[RddNode], dict[int, ShuffleDependency]]:
    """The RDDs of one stage, depth first from its last, and the shuffles that they read."""
    rdds: dict[int, RddNode] = {}
    shuffles: dict[int, ShuffleDependency] = {}
    stack = [last]
    while stack:
        rdd = stack.pop()
        if rdd.id in rdds or (stop_at and stop_at(rdd)):
            continue
        rdds[rdd.id] = rdd
        narrow = []
        for dependency in rdd.dependencies:
            if isinstance(dependency, ShuffleDependency):
                shuffles[dependency.shuffle_id] = dependency
            else:
                narrow.append(dependency.parent)
        stack.extend(reversed(narrow))
    return list(rdds.values()), shuffles


def reach(start: Stage, neighbours: Callable[[Stage], Iterable[Stage]]) -> Iterator[Stage]:
    """`start`, then every stage that can be reached from it, once each."""
    seen = {start.id}
    stack = [start]
    while stack:
        stage = stack.pop()
        yield stage
        for other in neighbours(stage):
            if other.id not in seen:
                seen.add(other.id)
                stack.append(other)


def _describe(rdd: RddNode) -> RddInfo:
    parent_ids = tuple([dependency.parent.id for dependency in rdd.dependencies])
    return RddInfo(rdd.id, rdd.name, rdd.num_partitions, rdd.level, parent_ids, rdd.call_site, rdd.steps)
