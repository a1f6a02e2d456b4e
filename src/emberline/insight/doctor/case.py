"""What several rules need to know about the application in front of the doctor, worked out once.

Every rule prices a problem the same way: how much sooner its stages would end if the tasks, less the time that the
problem cost them, were scheduled again on the same slots. A problem is worth a finding when that is a fair share of
the application's own running time, so the rules serve a two-second test as they do a two-hour job.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from itertools import accumulate
from typing import TypeVar

from emberline.events.values import Locality
from emberline.insight.analysis.account import Account, TimeSplit
from emberline.insight.analysis.cache_reads import NETWORK_BYTES_PER_S, CacheRead, cache_reads
from emberline.insight.analysis.operators import stage_label
from emberline.insight.analysis.setup import Setup
from emberline.insight.analysis.slots import Slots, makespan, task_cpus
from emberline.insight.doctor.advice import Advice, spelled
from emberline.insight.doctor.report import Finding
from emberline.insight.queries import Operator
from emberline.insight.records import Application, Stage, StageKey, Task
from emberline.insight.wording import named, one_line

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

_ALWAYS_MATTERS_S = 300.0
_NAMED_TASKS = 10


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def data_bytes(task: Task) -> int:
    """How much data a task handled. Records are no guide: PySpark counts batches."""
    metrics = task.metrics
    return metrics.input_bytes + metrics.shuffle_read_bytes or metrics.shuffle_write_bytes + metrics.output_bytes


class Case:
    def __init__(self, app: Application) -> None:
        self.app = app
        self.slots = Slots(app)
        self.stages = [stage for stage in app.stages.values() if stage.tasks]
        self.workers = [executor for executor in app.executors.values() if executor.cores]
        self.time = TimeSplit(app, self.slots)
        self._waits: dict[StageKey, float] = {}
        self._sources: dict[StageKey, str] = {}

    def setup(self, stage: Stage | None = None) -> Setup:
        return Setup(self.app, stage)

    @cached_property
    def account(self) -> Account:
        return self.time.account()

    @cached_property
    def most_cores(self) -> int:
        return max(1, self.slots.most() * task_cpus(self.app))

    @cached_property
    def most_executors(self) -> int:
        leavings = ((executor.removed, -1) for executor in self.workers if executor.removed is not None)
        steps = sorted([*((executor.added, 1) for executor in self.workers), *leavings])
        return max(accumulate(step for _, step in steps), default=0)

    @cached_property
    def last_busy(self) -> dict[str, float]:
        """By executor, when its last task ended."""
        ends = sorted((task.finished or self.app.last_time, task.executor_id) for task in self.app.tasks.values())
        return {executor_id: end for end, executor_id in ends}

    def lost_executor_during(self, stage: Stage) -> bool:
        start, end = self.time.span_of(stage)
        return any(start <= (executor.removed or 0.0) <= end for executor in self.workers if executor.removed_reason)

    def release_idle_executors(self) -> Advice:
        """Empty where that is not possible, or is done already."""
        setup, dynamic = self.setup(), "spark.dynamicAllocation."
        if self.app.is_databricks:
            return Advice("Let the cluster scale down, and terminate it sooner when it is inactive.")
        if setup.is_local or self.app.is_emberline:
            return Advice("")
        if setup.is_dynamic:
            settings = {dynamic + "minExecutors": "1"} if setup.count(dynamic + "minExecutors", 0) > 1 else {}
            settings |= (
                {dynamic + "executorIdleTimeout": "60s"}
                if setup.seconds(dynamic + "executorIdleTimeout", 60) > 60
                else {}
            )
        else:
            settings = {dynamic + "enabled": "true"}
            if not setup.flag("spark.shuffle.service.enabled", False) and self.app.version < (3, 4):
                key = (
                    dynamic + "shuffleTracking.enabled"
                    if self.app.version >= (3, 0)
                    else "spark.shuffle.service.enabled"
                )
                settings |= setup.changes({key: "true"})
        return Advice(f"To give idle executors back, set {spelled(settings)}." if settings else "", settings)

    @cached_property
    def running_s(self) -> float:
        """The time during which a job was running."""
        total = reached = 0.0
        for job in sorted(self.app.jobs.values(), key=lambda job: job.submitted):
            end = job.completed or self.app.last_time
            total += max(0.0, end - max(reached, job.submitted))
            reached = max(reached, end)
        return total

    def matters(self, seconds: float, *, share: float, at_least_s: float) -> bool:
        return seconds >= min(_ALWAYS_MATTERS_S, max(at_least_s, share * self.running_s))

    @cached_property
    def reads(self) -> list[CacheRead]:
        return cache_reads(self.app)

    @cached_property
    def hits_by_line(self) -> list[list[tuple[Stage, list[CacheRead]]]]:
        """Cache hits by stage and RDD, gathered by the RDD's line, since a loop makes a new RDD each turn."""
        hits = grouped((r for r in self.reads if r.is_hit), lambda r: (r.task.stage_id, r.task.stage_attempt, r.rdd_id))
        pairs = ((self.app.stage_of(reads[0].task), reads) for reads in hits.values())
        return list(grouped(pairs, lambda pair: self.app.rdds[pair[1][0].rdd_id].call_site).values())

    @cached_property
    def cold(self) -> set[int]:
        """The first wave of tasks on each executor, which pays for its start and says nothing about the job."""
        warm_at: dict[str, float] = {}
        for task in self.app.tasks.values():
            if task.finished is not None:
                warm_at[task.executor_id] = min(task.finished, warm_at.get(task.executor_id, task.finished))
        cold = set()
        for executor_id, tasks in grouped(self.app.tasks.values(), lambda task: task.executor_id).items():
            slots = self.slots.of(self.app.executors[executor_id]) if executor_id in self.app.executors else 1
            first_wave = tasks[: max(1, slots)]
            cold |= {task.id for task in first_wave if task.launched < warm_at.get(executor_id, 0.0)}
        return cold

    @cached_property
    def cache_misses(self) -> set[int]:
        """Tasks that were slower than their peers for a known reason: they fetched or computed a cached partition."""
        with_hits = {self.app.stage_of(read.task).key for read in self.reads if read.is_hit}
        misses = (read.task for read in self.reads if read.outcome != "local")
        return {task.id for task in misses if self.app.stage_of(task).key in with_hits}

    @cached_property
    def _stages_reading_cache(self) -> set[StageKey]:
        return {self.app.stage_of(read.task).key for read in self.reads if read.is_hit}

    def span_s(self, stage: Stage) -> float:
        return max(task.finished or task.launched for task in stage.tasks) - stage.tasks[0].launched

    def wall_s(self, wasted_s: Mapping[int, float]) -> float:
        """The wall time lost, given the seconds wasted by task id."""
        lost = 0.0
        for stage in self.stages_of(self.app.tasks[task_id] for task_id in wasted_s):
            slots = self.slots.during(stage)
            better = (max(0.0, task.duration_s - wasted_s.get(task.id, 0.0)) for task in stage.tasks)
            lost += max(0.0, makespan((task.duration_s for task in stage.tasks), slots) - makespan(better, slots))
        return lost

    def shared_s(self, wasted_s: Mapping[int, float]) -> float:
        """The wall time lost if the waste was spread evenly over the slots. It suits waste that falls at random."""
        by_stage = grouped(wasted_s, lambda task_id: self.app.stage_of(self.app.tasks[task_id]).key)
        return sum(
            sum(wasted_s[task_id] for task_id in task_ids) / self.width(self.app.stages[key])
            for key, task_ids in by_stage.items()
        )

    def width(self, stage: Stage) -> int:
        """How many of the stage's tasks could run at once."""
        return min(self.slots.during(stage), len(stage.tasks))

    def waited_s(self, stage: Stage) -> float:
        """The wall time that a stage lost by leaving slots idle while its tasks waited for preferred places."""
        if stage.key not in self._waits:
            self._waits[stage.key] = self._waited_s(stage) if self._may_have_waited(stage) else 0.0
        return self._waits[stage.key]

    def _may_have_waited(self, stage: Stage) -> bool:
        if any(task.placement for task in stage.tasks):
            return any(task.placement and task.placement.waited_s for task in stage.tasks)
        if stage.failure or self.app.exclusions or len(self.workers) < 2 or not self._is_willing_to_wait:
            return False
        placed = any(task.locality not in (Locality.PROCESS_LOCAL, Locality.NO_PREF) for task in stage.tasks)
        return placed or stage.key in self._stages_reading_cache

    @cached_property
    def _is_willing_to_wait(self) -> bool:
        setup = self.setup()
        general_s = setup.seconds("spark.locality.wait", 3)
        return any(setup.seconds(f"spark.locality.wait.{level}", general_s) for level in ("process", "node", "rack"))

    def _waited_s(self, stage: Stage) -> float:
        # Between any two tasks a slot is idle for a moment, and that is no wait. Spark's driver takes longer over it.
        turnaround_s = 0.005 if self.app.is_emberline else 0.05
        idle_s = sum(
            end - start for start, end, _ in self.slots.idle_while_pending(stage) if end - start > turnaround_s
        )
        slots = self.slots.during(stage)
        waited = (task.placement for task in stage.tasks if task.placement and task.placement.waited_s)
        moving_s = sum(placement.data_bytes for placement in waited) / NETWORK_BYTES_PER_S
        without_waits = makespan((task.duration_s for task in stage.tasks), slots) + moving_s / slots
        return max(0.0, min(idle_s, self.span_s(stage) - without_waits))

    def stages_of(self, tasks: Iterable[Task]) -> list[Stage]:
        return [self.app.stages[key] for key in sorted({(task.stage_id, task.stage_attempt) for task in tasks})]

    def source(self, stage: Stage) -> str:
        if stage.key not in self._sources:
            self._sources[stage.key] = stage_label(self.app, stage)
        return self._sources[stage.key]

    def rdd_name(self, rdd_id: int) -> str:
        return f"RDD {rdd_id} ({one_line(self.app.rdds[rdd_id].name, 60)})"

    def rdd_names(self, rdd_ids: list[int]) -> str:
        return self.rdd_name(rdd_ids[0]) if len(rdd_ids) == 1 else named("RDD", rdd_ids)

    def finding(
        self,
        finding_id: str,
        title: str,
        seconds_lost: float,
        *,
        evidence: Iterable[str],
        advice: Advice,
        stages: Iterable[Stage],
        tasks: Iterable[Task] = (),
        executor_ids: Iterable[str] = (),
        rdd_ids: Iterable[int] = (),
        source: str | None = None,
        operator: Operator | None = None,
    ) -> Finding:
        """Empty lines of evidence are dropped. The source defaults to that of the first stage."""
        stages = list(stages)
        source = stage_label(self.app, stages[0], source or "", operator=operator) if stages else source
        return Finding(
            id=finding_id,
            title=one_line(title),
            seconds_lost=round(seconds_lost, 3),
            evidence=[one_line(line) for line in evidence if line],
            fix=one_line(advice.text, 900),
            source=source and one_line(source),
            stage_ids=tuple(dict.fromkeys(stage.id for stage in stages)),
            stage_attempts=tuple(dict.fromkeys(stage.key for stage in stages)),
            job_ids=tuple(sorted({job_id for stage in stages for job_id in stage.job_ids})),
            task_ids=tuple(task.id for task in sorted(tasks, key=lambda task: -task.duration_s)[:_NAMED_TASKS]),
            executor_ids=tuple(dict.fromkeys(executor_ids)),
            rdd_ids=tuple(rdd_ids),
            settings=dict(advice.settings),
            query_ids=tuple(sorted({stage.query_id for stage in stages if stage.query_id is not None})),
        )
