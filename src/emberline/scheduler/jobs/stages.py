"""The graph of stages that the active jobs need.

A stage exists while an active job needs it, and a job that needs a stage needs all its ancestors. Active jobs share the
map stage of a shuffle. No walk recurses, so depth is no limit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from emberline.events.types import RddInfo
from emberline.events.values import CallSite
from emberline.scheduler.context import Context
from emberline.scheduler.graph import Determinism, RddNode, ShuffleDependency
from emberline.scheduler.inputs import JobSubmitted
from emberline.scheduler.model.work import Job, Stage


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
            if self._context.tracing:
                kind = "result stage" if stage is result else f"map stage of shuffle {stage.shuffle_id}"
                how = "shared with a running job" if stage.jobs else f"{stage.num_outputs} partitions"
                self._context.trace("create-stage", f"stage {stage.id}, the {kind}: {how}", job.id, stage.id)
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
