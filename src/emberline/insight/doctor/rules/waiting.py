"""Time in which no task ran: waiting for executors, or the driver working alone."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from emberline.insight.analysis.account import Span, length, merged, without
from emberline.insight.analysis.operators import query_label
from emberline.insight.analysis.slots import makespan
from emberline.insight.doctor.advice import Advice, spelled
from emberline.insight.doctor.case import Case
from emberline.insight.doctor.report import Finding
from emberline.insight.records import Job, Stage
from emberline.insight.wording import duration, listed

_ORDINARY_START_S, _LONG_START_S, _WARM_UP_S = 30.0, 120.0, 20.0
_DYNAMIC = "spark.dynamicAllocation."
_SHELLS = ("Spark shell", "PySparkShell", "SparkR", "Zeppelin")
_TYPED_SITE = re.compile(r"<console>|<stdin>|<ipython-input|ipykernel_")
_DRIVER_FIXES = {
    "starting up": "Keep a session alive between runs, or look in the driver's output for what delays its start.",
    "planning queries and listing files": (
        "Give the reader a schema, read from a table that records its files, and cut a very long plan with "
        "localCheckpoint()."
    ),
    "finishing queries, such as by committing files": (
        "Write fewer files, or to a table format that commits without renaming them."
    ),
    "preparing stages": "Read fewer, larger files, and broadcast large objects that tasks use.",
    "between jobs": "Profile the driver there. Move loops over collected data, and slow calls, into tasks.",
    "after the last job": "Stop the session as soon as the last job ends, so that its executors are given back.",
}


def executor_wait(case: Case) -> Iterator[Finding]:
    app, split = case.app, case.time
    # A fixed set of executors is asked for at the start, and it is ordinary for them to take a little while.
    settled = 0.0 if case.setup().is_dynamic else app.started + _ORDINARY_START_S
    waits_by_stage = {key: spans for key, spans in split.stage_waits.items() if spans[-1][1] > settled}
    ramps = {stage.key: seconds for stage in case.stages if (seconds := _ramp_s(case, stage, settled))}
    waited_s = length(merged(span for spans in waits_by_stage.values() for span in spans))
    if not case.matters(waited_s + sum(ramps.values()), share=0.1, at_least_s=2.0):
        return
    costs = {key: length(waits_by_stage.get(key, ())) + ramps.get(key, 0.0) for key in {*waits_by_stage, *ramps}}
    stages = [app.stages[key] for key in sorted(costs, key=lambda key: (-costs[key], key))]
    waits = [
        f"Stage {stage.id} waited {duration(length(spans))} with no executor to run on, "
        f"from {duration(spans[0][0] - app.started)} into the run."
        for stage in stages[:4]
        if (spans := split.stage_waits.get(stage.key))
    ]
    ramped = f"Stages ran short of executors that were still arriving, at a cost of {duration(sum(ramps.values()))}."
    yield case.finding(
        "executor-wait",
        "Stages were ready before there were executors to run them",
        waited_s + sum(ramps.values()),
        evidence=[*waits, ramped if sum(ramps.values()) >= 0.1 else ""],
        advice=_have_executors_ready(case, stages),
        stages=stages,
    )


def _ramp_s(case: Case, stage: Stage, settled: float) -> float:
    """How much sooner the stage would have ended if the executors that joined it had been there from its start."""
    start, _ = case.time.span_of(stage)
    used = {task.executor_id for task in stage.tasks}
    last_joined = max(case.app.executors[executor_id].added for executor_id in used)
    if last_joined <= max(start, settled) or stage.key not in case.time.critical or case.lost_executor_during(stage):
        return 0.0
    slots = case.slots.during(stage)
    missing_s = last_joined - start - case.slots.capacity_s(start, last_joined) / slots
    with_all_s = makespan((task.duration_s for task in stage.tasks), slots)
    return max(0.0, min(missing_s, case.time.critical_s(stage) - with_all_s))


def _have_executors_ready(case: Case, stages: list[Stage]) -> Advice:
    setup, workers = case.setup(), case.workers
    if case.app.is_databricks:
        return Advice("Raise the cluster's minimum number of workers, or draw them from a pool of idle instances.")
    if stages[0].profile_id:
        ordinary = [stage for stage in stages if not stage.profile_id]
        rest = _have_executors_ready(case, ordinary) if ordinary else Advice("")
        return Advice(
            f"Stage {stages[0].id} asks for a resource profile of its own, whose executors start only once it needs "
            f"them. Make that the application's default, or use it for longer stretches. {rest.text}",
            rest.settings,
        )
    if not setup.is_dynamic:
        return Advice(
            "The cluster was slow to provide the executors that were asked for. Look for a full queue, nodes that had "
            "to be started, or a large image or archive to fetch; or keep capacity warm."
        )
    each = max((case.slots.of(executor) for executor in workers), default=1)
    needed = math.ceil(max(stage.num_tasks for stage in stages[:4]) / each)
    needed = max(1, min(needed, case.most_executors or needed, setup.count(f"{_DYNAMIC}maxExecutors", needed)))
    removals = [executor.removed for executor in workers if executor.removed is not None]
    was_released = bool(removals) and min(removals) <= (stages[0].submitted or 0.0)
    least = setup.count(f"{_DYNAMIC}minExecutors", 0)
    initial = max(least, setup.count(f"{_DYNAMIC}initialExecutors", 0), setup.count("spark.executor.instances", 0))
    if was_released and needed > least:
        why, settings = "released executors that were needed again", {f"{_DYNAMIC}minExecutors": str(needed)}
    elif not was_released and needed > initial:
        why, settings = "asks for executors only once tasks wait", {f"{_DYNAMIC}initialExecutors": str(needed)}
    else:
        return Advice("Enough executors were asked for, and the cluster was slow to provide them. Check its queue.")
    return Advice(f"Dynamic allocation {why}. Set {spelled(settings)}, at the price of idle cores.", settings)


def driver_time(case: Case) -> Iterator[Finding]:
    app, split = case.app, case.time
    if not app.jobs:
        return
    parts = _driver_parts(case)
    total_s, wall_s = length(split.driver), length([split.whole])
    notable_s = total_s - _ordinary_s(case, parts)
    if notable_s < min(max(5.0, 0.5 * wall_s), max(30.0, 0.25 * wall_s), 600.0):
        return
    pauses_s = length(parts["between jobs"]) + length(parts["after the last job"])
    is_typed = _is_interactive(case)
    ranked = sorted((name for name in parts if length(parts[name]) >= 0.02 * total_s), key=lambda n: -length(parts[n]))
    start, end = max(parts[ranked[0]], key=lambda span: span[1] - span[0])
    jobs = sorted(app.jobs.values(), key=lambda job: job.submitted)
    before = max((job for job in jobs if (job.completed or math.inf) <= end), key=_end, default=None)
    after = next((job for job in jobs if job.submitted >= start), None)
    around = [f"{word} {_job_name(case, job)}" for word, job in (("after", before), ("before", after)) if job]
    finding = case.finding(
        "driver-time",
        f"No task ran for {total_s / wall_s:.0%} of the run",
        max(0.0, notable_s - pauses_s) if is_typed else total_s,
        evidence=[
            f"The driver spent {listed((f'{duration(length(parts[name]))} {name}' for name in ranked), 6)}.",
            f"The longest stretch {ranked[0]} took {duration(end - start)}, {' and '.join(around) or 'inside a job'}.",
            f"Executors sat through {duration(split.idle_core_s(split.driver))} of core time meanwhile.",
            "Its start, and the time in which it may have waited for its user, are not counted as lost." * is_typed,
        ],
        advice=_shorten_driver_time(case, ranked[0]),
        stages=[],
        source=_job_name(case, after or before or jobs[0], numbered=False),
    )
    finding.job_ids = tuple(job.id for job in (before, after) if job)
    yield finding


def _ordinary_s(case: Case, parts: dict[str, list[Span]]) -> float:
    """Every run has to start, and a JVM then has to load its classes before the first job."""
    first_job = min(job.submitted for job in case.app.jobs.values())
    starting_s = length(parts["starting up"])
    warming_s = 0.0 if case.app.is_emberline else min(_WARM_UP_S, first_job - case.time.whole[0] - starting_s)
    return min(_LONG_START_S, starting_s) + max(0.0, warming_s)


def _is_interactive(case: Case) -> bool:
    return case.app.name in _SHELLS or any(_TYPED_SITE.search(job.name) for job in case.app.jobs.values())


def _end(job: Job) -> float:
    return job.completed or job.submitted


def _job_name(case: Case, job: Job, *, numbered: bool = True) -> str:
    query = case.app.query_of(job)
    return query_label(query) if query else f"job {job.id} ({job.name})" if numbered else job.name


def _driver_parts(case: Case) -> dict[str, list[Span]]:
    """The driver's time, by what it seems to have been doing."""
    app, (began, ended) = case.app, case.time.whole
    jobs = [(job.submitted, job.completed or ended) for job in app.jobs.values()]
    planning, finishing = [], []
    for query in app.queries.values():
        last_job = max((_end(app.jobs[i]) for i in query.job_ids if i in app.jobs), default=query.completed)
        if last_job is not None:
            planning.append((query.submitted, last_job))
            finishing.append((last_job, query.completed or last_job))
    first_work = min(start for start, _ in (*jobs, *planning))
    # A run is starting up until its first executors are there, which a fixed set may be only after a job or two.
    starting_until = first_work if case.setup().is_dynamic else max(first_work, began + _LONG_START_S)
    joined = [executor.added for executor in case.workers if executor.added <= starting_until]
    is_up = max(joined, default=began if case.setup().is_dynamic else first_work)
    claims = {
        "preparing stages": jobs,
        "finishing queries, such as by committing files": finishing,
        "planning queries and listing files": planning,
        "starting up": [(began, is_up)],
        "after the last job": [(max(end for _, end in jobs), ended)],
        "between jobs": [(began, ended)],
    }
    left, parts = case.time.driver, {}
    for name, spans in claims.items():
        holes = merged(spans)
        rest = [part for span in left for part in without(span, holes)]
        parts[name], left = [part for span in left for part in without(span, rest)], rest
    return parts


def _shorten_driver_time(case: Case, largest: str) -> Advice:
    app = case.app
    is_typed = _is_interactive(case)
    is_streaming = any("batch = " in (job.description or "") for job in app.jobs.values())
    if largest not in ("between jobs", "after the last job") or not (is_typed or is_streaming):
        return Advice(_DRIVER_FIXES[largest])
    if is_streaming:
        return Advice("This is a streaming query, which waits for its next trigger. If that is meant, use fewer cores.")
    release = case.release_idle_executors()
    text = "This is an interactive session, so most of that is probably waiting for its user."
    return Advice(f"{text} {release.text or 'Stop it when you are done.'}", release.settings)
