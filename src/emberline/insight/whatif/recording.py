"""A log, reduced to what a replay needs: which jobs came when, their stages, and the work in each task.

What the scheduler decided is left out, because the replay decides it again: where a task ran, how long it waited, and
what it paid for being away from its cached data.
"""

from __future__ import annotations

import heapq
from bisect import bisect_right
from collections import defaultdict
from statistics import median

from msgspec import Struct

from emberline.events.values import ExecutorLostFailure, Locality
from emberline.insight.analysis.slots import Slots, released
from emberline.insight.records import Application, Job, Task
from emberline.insight.whatif.blocks import BlockCosts
from emberline.insight.whatif.presence import workers

_SPARK_UNROLL_BYTES = 1024**2  # the room that an executor makes in its cache to receive a stage's code
_SKEWED = 1.5  # a task with this many times the median's data is slow anywhere


Thread = tuple[str, str]


class TaskCost(Struct):
    work_s: float  # in its slot, apart from getting cached blocks
    copy_s: float  # the same for a speculative copy
    fetch_s: float = 0.0  # of an indirect result, after the slot is free
    blocks: tuple[str, ...] = ()
    source_hosts: tuple[str, ...] = ()
    source_bytes: int = 0
    shuffle_bytes: int = 0  # written


class StageCost(Struct):
    id: int
    parent_ids: list[int]  # only those that ran
    tasks: list[TaskCost]
    lead_s: float = 0.0  # the driver's own time, from when it could start to its first launch
    follows_shuffle: bool = False  # its tasks preferred the hosts of their map outputs


class JobCost(Struct):
    id: int
    stage: StageCost
    pool: str
    after: int | None  # the job whose end its thread seems to have waited for; None: the start of its burst
    delay_s: float
    tail_s: float  # from its last task's end to its own
    unpersisted: list[int]  # RDDs, since the job before


class Burst(Struct):
    """Jobs that overlap. The time between two bursts is the program's own, and is no part of any figure."""

    start: float  # by the log's clock
    end: float
    jobs: list[JobCost]
    profile_ids: set[int]  # the kinds of executor that they ran on


class Recording:
    def __init__(self, app: Application) -> None:
        self._app = app
        self._releases = sorted(released(task, app) for task in app.tasks.values())
        self._unpersists = sorted((rdd.unpersisted, rdd.id) for rdd in app.rdds.values() if rdd.unpersisted)[::-1]
        self._ready = {executor.id: executor.added for executor in workers(app)}
        self._handovers = _handovers(app)
        self.blocks = BlockCosts(app)
        self._ends: dict[int, float] = {}
        self.stages: dict[int, StageCost] = {}
        for stage_id in sorted(app.stages_by_id):
            if tasks := [task for attempt in app.attempts(stage_id) for task in attempt.tasks]:
                self._ends[stage_id] = max(task.finished or self._freed(task) for task in tasks)
                self.stages[stage_id] = self._stage(stage_id, tasks)
        self.measured_s = 0.0
        self.code_bytes = 0 if app.is_emberline else _SPARK_UNROLL_BYTES
        self.bursts = [self._burst(jobs) for jobs in self._overlapping()]

    def _end(self, job: Job) -> float:
        return max(job.submitted, job.completed or self._app.last_time)

    def _overlapping(self) -> list[list[Job]]:
        """Also adds up `measured_s`."""
        bursts: list[list[Job]] = []
        threads: set[Thread] = set()  # of the latest burst
        last: Job | None = None  # to end, of the jobs so far
        for job in sorted(self._app.jobs.values(), key=lambda job: job.submitted):
            busy_until = self._end(last) if last else job.submitted
            # One of several threads that goes on alone had no reason to wait for the others.
            goes_on = last is not None and len(threads) > 1 and _thread(job) == _thread(last)
            if job.submitted >= busy_until and not goes_on:
                bursts.append([])
                threads.clear()
            bursts[-1].append(job)
            threads.add(_thread(job))
            self.measured_s += max(0.0, self._end(job) - max(busy_until, job.submitted))
            last = job if self._end(job) >= busy_until else last
        return bursts

    def _burst(self, jobs: list[Job]) -> Burst:
        by_end = sorted(jobs, key=self._end)
        costs: dict[int, JobCost] = {}
        for job in jobs:
            before = bisect_right(by_end, job.submitted, key=self._end)
            after = by_end[before - 1] if before and by_end[before - 1].id in costs else None
            delay_s = job.submitted - (self._end(after) if after else jobs[0].submitted)
            ran = sorted({stage_id for stage_id, _ in job.ran_stages if stage_id in self.stages})
            tail_s = max(0.0, self._end(job) - max((self._ends[stage_id] for stage_id in ran), default=job.submitted))
            dropped = []
            while self._unpersists and self._unpersists[-1][0] <= job.submitted:
                dropped.append(self._unpersists.pop()[1])
            last = self._last_stage(job, ran)
            costs[job.id] = JobCost(job.id, last, job.pool, after.id if after else None, delay_s, tail_s, dropped)
        profile_ids = {self._app.stages[key].profile_id for job in jobs for key in job.ran_stages}
        return Burst(jobs[0].submitted, self._end(by_end[-1]), list(costs.values()), profile_ids)

    def _last_stage(self, job: Job, ran: list[int]) -> StageCost:
        if ran and ran[-1] == max(job.stage_ids, default=None):
            return self.stages[ran[-1]]
        return StageCost(-1, ran, [TaskCost(0.0, 0.0)])  # the job ended before its result stage began

    def _stage(self, stage_id: int, tasks: list[Task]) -> StageCost:
        by_partition = defaultdict(list)
        for task in tasks:
            by_partition[task.partition].append(task)
        attempts = [by_partition[partition] for partition in sorted(by_partition)]
        costs = [self._task(own) for own in attempts]
        sizes = [max(task.metrics.input_bytes + task.metrics.shuffle_read_bytes for task in own) for own in attempts]
        typical_s, typical_size = median(cost.work_s for cost in costs), median(sizes)
        for cost, size, own in zip(costs, sizes, attempts, strict=True):
            if not any(task.speculative for task in own):
                cost.copy_s = min(cost.work_s, typical_s) if size <= _SKEWED * typical_size else cost.copy_s
        parent_ids = [parent for parent in self._app.attempts(stage_id)[0].parent_ids if parent in self.stages]
        follows_shuffle = 2 * sum(_origin(task) == "shuffle" for task in tasks) >= len(tasks)
        return StageCost(stage_id, parent_ids, costs, self._lead_s(tasks[0], parent_ids), follows_shuffle)

    def _task(self, attempts: list[Task]) -> TaskCost:
        """Retries are folded into one long task. A task that a copy overtook lasts until it was killed."""
        winner = next((task for task in reversed(attempts) if task.succeeded), attempts[-1])
        reads = self.blocks.by_task.get(winner.id, [])
        work_s = sum(
            self._work_s(task) for task in attempts if not task.speculative and (task is winner or not _died(task))
        )
        fetch_s = max(0.0, (winner.finished or 0.0) - self._freed(winner))
        cost = TaskCost(work_s, self._work_s(winner), fetch_s, tuple(read.block for read in reads))
        cost.shuffle_bytes = max(0, winner.metrics.shuffle_write_bytes)
        if winner.placement and _origin(winner) in ("source", "checkpoint"):
            cost.source_hosts = tuple(place.host for place in winner.placement.preferred)
            cost.source_bytes = winner.placement.data_bytes
        elif _origin(winner) == "source" and not any(read.is_hit for read in reads):
            cost.source_hosts = (winner.host,)
        return cost

    def _work_s(self, task: Task) -> float:
        return max(0.0, self._freed(task) - task.launched - self.blocks.seconds_in(task.id))

    def _freed(self, task: Task) -> float:
        if task.finished is None:  # its end was not logged, but it cannot have outlived its stage
            return self._app.stage_of(task).completed or self._app.last_time
        return self._handovers.get(task.id) or released(task, self._app)

    def _lead_s(self, first: Task, parent_ids: list[int]) -> float:
        stage = self._app.stage_of(first)
        submitted = stage.submitted or first.launched
        asked = min((self._app.jobs[job_id].submitted for job_id in stage.job_ids), default=submitted)
        ready = max([asked, *(self._ends[parent] for parent in parent_ids)])
        queued = bisect_right(self._releases, first.launched) > bisect_right(self._releases, submitted)
        queued |= self._ready.get(first.executor_id, 0.0) > submitted
        return max(0.0, (submitted if queued else first.launched) - ready)


def _handovers(app: Application) -> dict[int, float]:
    """By task, when its slot went to the next task, where that is not when the log says that it ended.

    Spark frees a slot before it stamps the task's end, and takes a moment to fill one. For short tasks both matter.
    """
    slots, longest_gap_s = Slots(app), 0.005 if app.is_emberline else 0.05
    sizes = {executor.id: slots.of(executor) for executor in app.executors.values()}
    holders: dict[str, list[tuple[float, int]]] = defaultdict(list)
    handovers = {}
    for task in sorted(app.tasks.values(), key=lambda task: task.launched):
        ends = holders[task.executor_id]
        if 0 < sizes[task.executor_id] <= len(ends):
            end, previous = heapq.heappop(ends)
            was_pending = (app.stage_of(task).first_launch or task.launched) < end
            if task.launched < end or (was_pending and task.launched - end < longest_gap_s):
                handovers[previous] = task.launched
        if task.finished is not None:
            heapq.heappush(ends, (released(task, app), task.id))
    return handovers


def _died(task: Task) -> bool:
    """A replay loses that executor too, and with it the work that it was doing."""
    return isinstance(task.reason, ExecutorLostFailure)


def _thread(job: Job) -> Thread:
    """Logs do not name a job's thread. Its pool or group is the best sign of it, and failing those its call site."""
    return (job.pool, job.group or "") if job.group or job.pool != "default" else ("", job.name)


def _origin(task: Task) -> str:
    """Spark does not log it, so there it is inferred from the level and from what the task read."""
    if task.placement:
        return task.placement.origin
    if task.locality is not Locality.NODE_LOCAL:
        return "none"
    return "shuffle" if task.metrics.shuffle_read_bytes else "source"
