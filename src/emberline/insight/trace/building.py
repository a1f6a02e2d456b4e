"""Picks a job's steps out of a log, and works out where the work changed hands."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from emberline.events.types import TraceStep
from emberline.insight.analysis.slots import released
from emberline.insight.records import Application, Job, Stage, Task
from emberline.insight.trace.coarse import coarse_steps, process_of
from emberline.insight.trace.model import Lane, Span, Step, Trace
from emberline.insight.wording import counted, duration, no_such, one_line

_WHOLE_JOB_TASKS = 12  # a job of no more tasks is never summarised
_SHOWN_STAGES = 8
_SHOWN_REPEATS = 4  # of a step that belongs to no task, such as the merging of each result
_DETAIL_CHARS = 200
_WAKING_STEPS = ("merge", "wake")


def trace_job(app: Application, job_id: int, *, summarise: bool = True) -> Trace:
    """Raises LookupError, with a message for the user, when the log has no such job."""
    if job_id not in app.jobs:
        raise no_such("job", job_id, app.jobs)
    job = app.jobs[job_id]
    stages = [app.stages[key] for key in job.ran_stages]
    tasks = [task for stage in stages for task in stage.tasks]
    notes: list[str] = []
    is_summary = summarise and len(tasks) > _WHOLE_JOB_TASKS
    if is_summary:
        stages, tasks = _summarised(stages, notes)
    recorded = _fine_steps(app, job, stages, tasks)
    if not recorded:
        recorded = list(coarse_steps(app, job, stages, tasks))
        finer = "Set spark.emberline.trace=true for" if app.is_emberline else "Spark's logs do not have"
        notes.append(f"This is the coarse trace. {finer} threads, lines of code and the steps in between.")
    recorded.sort(key=lambda step: round(step.time, 6))  # a log rounds some times and not others
    if is_summary:
        recorded = _without_repeats(recorded, notes)
    origin = recorded[0].time
    lanes = sorted(dict.fromkeys(map(_lane, recorded)), key=lambda lane: _process_order(lane.process))
    spans = [
        Span(
            one_line(process_of(task), 60),
            f"task {task.id}, stage {task.stage_id}",
            task.launched - origin,
            released(task, app) - origin,
        )
        for task in sorted(tasks, key=lambda task: task.launched)
    ]
    took = duration((job.completed or app.last_time) - job.submitted)
    title = one_line(f"Job {job.id}: {job.name}, {job.status.lower()} after {took}")
    return Trace(job.id, title, lanes, list(_linked(recorded, lanes, origin)), spans, notes)


def _lane(step: TraceStep) -> Lane:
    return Lane(one_line(step.process, 60), one_line(step.thread, 60))


def _process_order(process: str) -> tuple[int, str]:
    return len(process), process  # the driver, then executor 9, then executor 10


def _summarised(stages: list[Stage], notes: list[str]) -> tuple[list[Stage], list[Task]]:
    """The longest stages, and of each the first task, the slowest, and the first to fail."""
    task_count = sum(len(stage.tasks) for stage in stages)
    if len(stages) > _SHOWN_STAGES:
        notes.append(f"Only the {_SHOWN_STAGES} stages with the most work are shown, of {len(stages):,}.")
        stages = sorted(stages, key=lambda stage: (not stage.failure, -stage.totals.run_s))[:_SHOWN_STAGES]
    shown: dict[int, Task] = {}
    for tasks in (stage.tasks for stage in stages if stage.tasks):
        failed = next((task for task in tasks if task.status == "FAILED"), tasks[0])
        shown |= {task.id: task for task in (tasks[0], max(tasks, key=lambda task: task.duration_s), failed)}
    notes.append(
        f"{len(shown)} of {task_count:,} tasks are shown: each stage's first, its slowest and its first failure."
    )
    return stages, list(shown.values())


def _fine_steps(app: Application, job: Job, stages: list[Stage], tasks: list[Task]) -> list[TraceStep]:
    task_ids = {task.id for task in tasks}
    stage_ids = {stage.id for stage in stages}
    hidden_stage_ids = {stage_id for stage_id, _ in job.ran_stages} - stage_ids

    def belongs(step: TraceStep) -> bool:
        if step.task_id is not None:
            return step.task_id in task_ids
        if step.job_id is not None:
            return step.job_id == job.id and step.stage_id not in hidden_stage_ids
        return step.stage_id in stage_ids and job.submitted <= step.time <= (job.completed or app.last_time)

    steps = list(filter(belongs, app.trace))
    if not steps:
        return []
    # The action is traced before its job has an id. It is the last thing that the submitting thread did.
    first = min(steps, key=lambda step: round(step.time, 6))  # a log rounds some times and not others
    before = (step for step in app.trace if step.time <= first.time and step is not first)
    actions = [step for step in before if step.step == "action" and _lane(step) == _lane(first)]
    return actions[-1:] + steps


def _without_repeats(steps: list[TraceStep], notes: list[str]) -> list[TraceStep]:
    seen: Counter[tuple[str, int | None]] = Counter()
    kept = []
    for step in steps:
        seen[step.step, step.stage_id] += step.task_id is None
        if step.task_id is not None or seen[step.step, step.stage_id] <= _SHOWN_REPEATS:
            kept.append(step)
    if len(kept) < len(steps):
        notes.append(f"{counted(len(steps) - len(kept), 'repeated step')} left out.")
    return kept


def _linked(recorded: list[TraceStep], lanes: list[Lane], origin: float) -> Iterator[Step]:
    index = {lane: number for number, lane in enumerate(lanes)}
    for step, cause in zip(recorded, _causes(recorded), strict=True):
        linked = Step(
            round(step.time - origin, 6),
            index[_lane(step)],
            one_line(step.step, 40),
            one_line(step.detail, _DETAIL_CHARS),
            one_line(step.where, 80),
            task_id=step.task_id,
            stage_id=step.stage_id,
        )
        if cause and _lane(cause) != _lane(step):
            linked.from_lane, linked.from_time_s = index[_lane(cause)], round(cause.time - origin, 6)
        yield linked


def _causes(steps: list[TraceStep]) -> Iterable[TraceStep | None]:
    """The step that led to each, where there is one.

    A task's steps follow one another. The caller's thread hands the job over once, and gets work back when it wakes.
    """
    caller = _lane(steps[0])
    last_of_task: dict[int, TraceStep] = {}
    last_of_caller, last_of_driver, woken_by = steps[0], None, None
    for step in steps:
        cause = None
        if _lane(step) == caller and step.step in _WAKING_STEPS:
            cause, woken_by = (last_of_driver if last_of_driver is not woken_by else None), last_of_driver
        elif step.task_id is not None:
            cause = last_of_task.get(step.task_id)
            if step.step != "block-report":  # the task goes on without waiting for its report
                last_of_task[step.task_id] = step
        elif _lane(step) != caller and last_of_driver is None:
            cause = last_of_caller
        yield cause
        if _lane(step) == caller and step.step != "wait":  # it goes to sleep after the hand-off, not before
            last_of_caller = step
        elif _lane(step) != caller and step.process == "driver":
            last_of_driver = step
