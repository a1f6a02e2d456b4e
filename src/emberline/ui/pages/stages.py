"""The list of stages, one stage attempt, and one task."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from starlette.requests import Request

from emberline.config.parsers import choice, integer
from emberline.events.values import Locality
from emberline.insight.analysis.outcomes import Outcomes, task_outcome
from emberline.insight.analysis.summaries import (
    ExecutionTotal,
    ExecutorShare,
    execution_totals,
    executor_order,
    executor_shares,
    quantiles,
)
from emberline.insight.records import NO_METRICS, Application, Metrics, Stage, Task
from emberline.insight.why import explain_stage, explain_task
from emberline.ui.catalog import Run
from emberline.ui.pages.findings import quick_findings
from emberline.ui.pages.render import Context
from emberline.ui.pages.stage_table import stage_table
from emberline.ui.pages.tables import Table
from emberline.ui.pages.timeline import Timeline, window_of
from emberline.ui.query import found_or_404, parameter

_PENDING_TO_ASK_ABOUT = 4
_MOST_STEPS = 24
_TASK_STATUS = choice("RUNNING", "GET RESULT", "SUCCESS", "OUTPUT LOST", "FAILED", "KILLED")
_LOCALITY = choice(*Locality.__members__)


class Measure(NamedTuple):
    """Something that each task has an amount of. `total` is the field of `Metrics` that says if any task has any."""

    key: str
    label: str
    path: str
    is_time: bool
    total: str | None = None

    def of(self, task: Task) -> float:
        value: float = attrgetter(self.path)(task)
        return value


def _metric(key: str, label: str, field: str) -> Measure:
    return Measure(key, label, f"metrics.{field}", field.endswith("_s"), field)


_COLUMNS = (
    Measure("delay", "Scheduler delay", "scheduler_delay_s", True),
    _metric("gc", "GC", "gc_s"),
    _metric("input", "Input", "input_bytes"),
    _metric("output", "Output", "output_bytes"),
    _metric("read", "Shuffle read", "shuffle_read_bytes"),
    _metric("write", "Shuffle write", "shuffle_write_bytes"),
    _metric("spill", "Spill", "disk_spilled_bytes"),
    _metric("result", "Result", "result_bytes"),
)
_MEASURES = (
    Measure("duration", "Duration", "duration_s", True),
    _metric("run", "Run time", "run_s"),
    _metric("deserialize", "Deserialization", "deserialize_s"),
    _metric("fetch", "Shuffle fetch wait", "shuffle_fetch_wait_s"),
    Measure("getting", "Getting the result", "getting_result_s", True),
    *_COLUMNS,
    _metric("peak", "Peak execution memory", "peak_execution_bytes"),
)


class Figures(NamedTuple):
    """What takes a pass over all of a stage's tasks."""

    localities: list[tuple[str, str, int]]
    statuses: Counter[str]
    successes: int
    spreads: list[tuple[Measure, list[float]]]  # the least, the quartiles and the most, over successful tasks
    time_parts: list[tuple[str, str, float]]
    shares: dict[str, ExecutorShare]
    executions: list[ExecutionTotal]


def stage_list(request: Request, run: Run) -> Context:
    stages, outcome = run.app.stages.values(), Outcomes(run.app).of_stage
    status, pool = request.query_params.get("status"), request.query_params.get("pool")
    shown = [stage for stage in stages if status in (None, outcome(stage)) and pool in (None, stage.pool)]
    statuses = Counter(map(outcome, stages))
    return {"table": stage_table(request, run, shown, "-id"), "statuses": statuses, "status": status, "pool": pool}


def stage(request: Request, run: Run) -> Context:
    stage_id, window = request.path_params["stage"], window_of(request)
    attempts = found_or_404(run.app.attempts(stage_id), f"stage {stage_id}")
    attempt = request.path_params.get("attempt", attempts[-1].attempt)
    stage = found_or_404(run.app.stages.get((stage_id, attempt)), f"attempt {attempt} of stage {stage_id}")
    figures = run.remembered(("figures", stage.key), lambda: _figures(stage))
    filters = {
        "status": parameter(request, "status", _TASK_STATUS, None),
        "locality": parameter(request, "locality", _LOCALITY, None),
        "executor": request.query_params.get("executor"),
    }
    return {
        "stage": stage,
        "attempts": attempts,
        "figures": figures,
        "steps": _steps(run.app, stage),
        "timeline": run.remembered(("stage timeline", stage.key, window), lambda: Timeline(window, run, stage.tasks)),
        "shares": _share_table(request, figures.shares),
        "table": _task_table(request, run, _filtered(stage.tasks, **filters)),
        "filters": filters,
        "is_measured": _is_measured,
        "columns": _present(_COLUMNS, stage.totals),
        "pending": _pending(request, run, stage),
        "findings": [cited for cited in quick_findings(run) if stage.key in cited.finding.stage_attempts],
    }


def why(request: Request, run: Run) -> Context:
    stage_id = request.path_params["stage"]
    stage = found_or_404(run.app.attempts(stage_id), f"stage {stage_id}")[-1]
    return {"stage": stage, "why": run.remembered(("why stage", stage_id), lambda: explain_stage(run.app, stage_id))}


def task(request: Request, run: Run) -> Context:
    task_id = request.path_params["task"]
    task = found_or_404(run.app.tasks.get(task_id), f"task {task_id}")
    return {
        "task": task,
        "why": explain_task(run.app, task_id),
        "is_measured": _is_measured(task),
        "measures": _MEASURES if _is_measured(task) else _MEASURES[:1],
        "time_parts": _time_parts([task], task.metrics),
    }


def _steps(app: Application, stage: Stage) -> list[str]:
    """The calls in the user's program that the stage is made of, in order."""
    rdds = (app.rdds[rdd_id] for rdd_id in sorted(stage.rdd_ids) if rdd_id in app.rdds)
    sites = (site for rdd in rdds for site in [site for _, site in rdd.steps] or [rdd.call_site])
    return list(dict.fromkeys(sites))[-_MOST_STEPS:]


def _is_measured(task: Task) -> bool:
    return task.metrics is not NO_METRICS


def _present(measures: Iterable[Measure], totals: Metrics) -> list[Measure]:
    return [measure for measure in measures if measure.total is None or getattr(totals, measure.total)]


def _figures(stage: Stage) -> Figures:
    succeeded = [task for task in stage.tasks if task.succeeded]
    measures = _present(_MEASURES, stage.totals) if any(map(_is_measured, succeeded)) else _MEASURES[:1]
    spreads = [
        (measure, quantiles(map(attrgetter(measure.path), succeeded), (0, 0.25, 0.5, 0.75, 1)))
        for measure in (measures if succeeded else ())
    ]
    localities = Counter(task.locality for task in stage.tasks)
    return Figures(
        [(level.name, level.name, count) for level, count in sorted(localities.items())],
        Counter(map(task_outcome, stage.tasks)),
        len(succeeded),
        [(measure, values) for measure, values in spreads if values[-1] > 0],
        _time_parts(stage.tasks, stage.totals),
        executor_shares(stage.tasks),
        execution_totals(stage.tasks),
    )


def _time_parts(tasks: list[Task], totals: Metrics) -> list[tuple[str, str, float]]:
    """The colour, the label and the seconds of each part of the tasks' time, in the order that they happen."""
    measured = filter(_is_measured, tasks)
    shuffling_s = totals.shuffle_fetch_wait_s + totals.shuffle_write_s
    compiling_s = sum(execution.compile_s for task in tasks for execution in task.metrics.executions)
    parts = [
        ("delay", "Scheduler delay", sum(task.scheduler_delay_s for task in measured if task.succeeded)),
        ("deserialize", "Deserializing", totals.deserialize_s),
        ("fetch", "Waiting for shuffle data", totals.shuffle_fetch_wait_s),
        ("compile", "Compiling", compiling_s),
        ("compute", "Computing", totals.run_s - shuffling_s - compiling_s),
        ("write", "Writing shuffle data", totals.shuffle_write_s),
        ("result", "Returning results", totals.result_serialize_s + sum(task.getting_result_s for task in tasks)),
    ]
    return [part for part in parts if part[2] > 0]


def _filtered(tasks: list[Task], status: str | None, locality: str | None, executor: str | None) -> list[Task]:
    if status:
        tasks = [task for task in tasks if task_outcome(task) == status]
    if locality:
        tasks = [task for task in tasks if task.locality.name == locality]
    return [task for task in tasks if task.executor_id == executor] if executor else tasks


def _task_table(request: Request, run: Run, tasks: list[Task]) -> Table[Task]:
    now = run.now
    return Table(
        request,
        "tasks",
        tasks,
        "id",
        **{name: attrgetter(name) for name in ("id", "partition", "locality", "launched")},
        status=task_outcome,
        **{measure.key: attrgetter(measure.path) for measure in _COLUMNS},
        executor=lambda task: executor_order(task.executor_id),
        duration=lambda task: (task.finished or now) - task.launched,
    )


def _share_table(request: Request, shares: dict[str, ExecutorShare]) -> Table[tuple[str, ExecutorShare]]:
    return Table(
        request,
        "executors",
        shares.items(),
        "id",
        id=lambda row: executor_order(row[0]),
        tasks=lambda row: row[1].succeeded,
        failed=lambda row: row[1].failed - row[1].resubmitted,
        time=lambda row: row[1].task_s,
    )


def _pending(request: Request, run: Run, stage: Stage) -> dict[str, list[int]] | None:
    """The next partitions in line, by the scheduler's reason for their wait. None if the stage has none."""
    if run.controls is None or Outcomes(run.app).of_stage(stage) not in ("ACTIVE", "PENDING"):
        return None
    if (asked := parameter(request, "partition", integer(), None)) is not None:
        return {run.controls.pending_reason(stage.id, asked) or "It is not waiting.": [asked]}
    reasons: dict[str, list[int]] = {}
    for partition, reason in (run.controls.waiting_tasks(stage.id, _PENDING_TO_ASK_ABOUT) or {}).items():
        reasons.setdefault(reason, []).append(partition)
    return reasons or None
