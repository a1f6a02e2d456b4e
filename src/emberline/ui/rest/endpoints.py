"""The REST routes: finding the run, filtering, sorting and paging."""

from __future__ import annotations

import math
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from emberline.config.parsers import boolean, choice, integer, number
from emberline.events.schema import SPARK_VERSION
from emberline.insight.analysis.summaries import stored_rdds
from emberline.insight.queries import Query
from emberline.insight.records import Application, Stage, Task
from emberline.ui.catalog import Catalog, Listing, Run
from emberline.ui.query import found_or_404, parameter, parameters
from emberline.ui.rest import cluster_shapes, sql_shapes, work_shapes

_QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95]
_JOB_STATUS = choice("RUNNING", "SUCCEEDED", "FAILED", "UNKNOWN")
_STAGE_STATUS = choice("ACTIVE", "COMPLETE", "PENDING", "FAILED", "SKIPPED")
_TASK_STATUS = choice("RUNNING", "SUCCESS", "FAILED", "KILLED", "UNKNOWN")
_TASK_ORDER = choice("id", "runtime", "-runtime", "increasing_runtime", "decreasing_runtime")


def routes(catalog: Catalog) -> list[BaseRoute]:
    def of_run(answer: Callable[[Request, Run], Any]) -> Callable[[Request], Any]:
        def read(request: Request) -> Any:
            with catalog.reading(_attempts(request, catalog, fresh=False)[0].key) as run:
                return answer(request, run)

        return read

    answers: dict[str, Callable[[Request], Any]] = {
        "/version": lambda _: {"spark": SPARK_VERSION},
        "/applications": lambda request: _applications(request, catalog),
        "/applications/{app}": lambda request: cluster_shapes.application(_attempts(request, catalog)),
    }
    for prefix in ("/applications/{app}", "/applications/{app}/{app_attempt}"):
        answers |= {prefix + path: of_run(answer) for path, answer in _OF_A_RUN.items()}
    answers["/applications/{app}/{app_attempt}"] = lambda request: cluster_shapes.attempt(
        _attempts(request, catalog)[0]
    )
    return [Route(path, _as_json(answer)) for path, answer in answers.items()]


def _as_json(answer: Callable[[Request], Any]) -> Callable[[Request], Response]:
    def respond(request: Request) -> Response:
        return Response(msgspec.json.encode(answer(request)), media_type="application/json")

    return respond


def _attempts(request: Request, catalog: Catalog, *, fresh: bool = True) -> list[Listing]:
    app_id, attempt_id = request.path_params["app"], request.path_params.get("app_attempt")
    found = [
        listing
        for listing in catalog.listings(fresh=fresh)
        if listing.outline.id == app_id and attempt_id in (None, listing.outline.attempt_id)
    ]
    if not found and not fresh:
        return _attempts(request, catalog)
    return found_or_404(found, f"application {app_id}" + (f" with an attempt {attempt_id}" if attempt_id else ""))


def _date(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text.removesuffix("GMT"))
    except ValueError:
        raise ValueError("use a date such as 2026-01-31 or 2026-01-31T09:12:37.228GMT") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _applications(request: Request, catalog: Catalog) -> list[Any]:
    wanted = parameters(request, "status", choice("completed", "running"))
    earliest, earliest_end = (parameter(request, name, _date, -math.inf) for name in ("minDate", "minEndDate"))
    latest, latest_end = (parameter(request, name, _date, math.inf) for name in ("maxDate", "maxEndDate"))

    def matches(app: Application) -> bool:
        in_range = earliest <= app.started <= latest and earliest_end <= (app.ended or math.inf) <= latest_end
        return in_range and (not wanted or ("running" if app.ended is None else "completed") in wanted)

    by_id: dict[str, list[Listing]] = {}
    for listing in catalog.listings():
        by_id.setdefault(listing.outline.id, []).append(listing)
    found = [attempts for attempts in by_id.values() if any(matches(listing.outline) for listing in attempts)]
    found.sort(key=lambda attempts: attempts[0].outline.ended or 0, reverse=True)
    limit = parameter(request, "limit", integer(), len(found))
    return [cluster_shapes.application(attempts) for attempts in found[:limit]]


def _jobs(request: Request, run: Run) -> list[Any]:
    wanted = parameters(request, "status", _JOB_STATUS)
    jobs = sorted(run.app.jobs.values(), key=lambda job: -job.id)
    return [work_shapes.job(run.app, job) for job in jobs if not wanted or job.status in wanted]


def _job(request: Request, run: Run) -> Any:
    job_id = request.path_params["job"]
    return work_shapes.job(run.app, found_or_404(run.app.jobs.get(job_id), f"job {job_id}"))


def _stage_shape(request: Request, run: Run, stage: Stage, *, details: bool) -> Any:
    shape = work_shapes.stage(run.app, stage)
    if parameter(request, "details", boolean, details):
        tasks = _with_status(stage.tasks, parameters(request, "taskStatus", _TASK_STATUS))
        shape["tasks"] = {str(task.id): work_shapes.task(run.app, task, run.now) for task in tasks}
        shape["executorSummary"] = work_shapes.executor_summary(run.app, stage)
        if speculation := work_shapes.speculation_summary(stage):
            shape["speculationSummary"] = speculation
    if parameter(request, "withSummaries", boolean, False) and any(task.succeeded for task in stage.tasks):
        shape["taskMetricsDistributions"] = work_shapes.task_summary(stage, _quantiles(request))
    return shape


def _stages(request: Request, run: Run) -> list[Any]:
    wanted = parameters(request, "status", _STAGE_STATUS)
    stages = sorted(run.app.stages.values(), key=lambda stage: stage.key, reverse=True)
    return [_stage_shape(request, run, one, details=False) for one in stages if not wanted or one.status in wanted]


def _stage_attempts(request: Request, run: Run) -> list[Any]:
    stage_id = request.path_params["stage"]
    attempts = found_or_404(run.app.attempts(stage_id), f"stage {stage_id}")
    return [_stage_shape(request, run, stage, details=True) for stage in attempts]


def _named_stage(request: Request, run: Run) -> Stage:
    stage_id, attempt = request.path_params["stage"], request.path_params["attempt"]
    return found_or_404(run.app.stages.get((stage_id, attempt)), f"attempt {attempt} of a stage {stage_id}")


def _with_status(tasks: list[Task], wanted: list[str]) -> list[Task]:
    return [task for task in tasks if not wanted or task.status.replace("GET RESULT", "RUNNING") in wanted]


def _task_list(request: Request, run: Run) -> list[Any]:
    tasks = _with_status(_named_stage(request, run).tasks, parameters(request, "status", _TASK_STATUS))
    tasks.sort(key=lambda task: task.id)
    order = parameter(request, "sortBy", _TASK_ORDER, "id")
    if order != "id":
        tasks.sort(key=lambda task: task.metrics.run_s if task.succeeded else -1 - task.metrics.run_s)
        if order in ("-runtime", "decreasing_runtime"):
            tasks.reverse()
    offset, length = parameter(request, "offset", integer(), 0), parameter(request, "length", integer(), 20)
    return [work_shapes.task(run.app, task, run.now) for task in tasks[offset : offset + length]]


def _quantiles(request: Request) -> list[float]:
    return parameter(request, "quantiles", lambda text: [number(0, 1)(part) for part in text.split(",")], _QUANTILES)


def _task_summary(request: Request, run: Run) -> Any:
    stage = _named_stage(request, run)
    found_or_404(any(task.succeeded for task in stage.tasks), f"successful task in stage {stage.id} yet")
    return work_shapes.task_summary(stage, _quantiles(request))


def _stored_rdd(request: Request, run: Run) -> Any:
    rdd_id = request.path_params["rdd"]
    stored = stored_rdds(run.app).get(rdd_id)
    if stored is None or stored.rdd.unpersisted:
        raise HTTPException(404, f"There is no persisted RDD {rdd_id}.")
    return cluster_shapes.stored_rdd(run.app, stored)


def _execution(request: Request, run: Run, query: Query) -> Any:
    details, text = (parameter(request, name, boolean, True) for name in ("details", "planDescription"))
    return sql_shapes.execution(run.app, query, run.now, details=details, plan_description=text)


def _executions(request: Request, run: Run) -> list[Any]:
    offset, length = parameter(request, "offset", integer(), 0), parameter(request, "length", integer(-1), -1)
    queries = sorted(run.app.queries.values(), key=lambda query: query.id)[offset:]
    return [_execution(request, run, query) for query in (queries[:length] if length > 0 else queries)]


def _named_execution(request: Request, run: Run) -> Any:
    query_id = request.path_params["query"]
    return _execution(request, run, found_or_404(run.app.queries.get(query_id), f"SQL execution {query_id}"))


_STAGE = "/stages/{stage:int}/{attempt:int}"
_OF_A_RUN: dict[str, Callable[[Request, Run], Any]] = {
    "/jobs": _jobs,
    "/jobs/{job:int}": _job,
    "/stages": _stages,
    "/stages/{stage:int}": _stage_attempts,
    _STAGE: lambda request, run: _stage_shape(request, run, _named_stage(request, run), details=True),
    _STAGE + "/taskList": _task_list,
    _STAGE + "/taskSummary": _task_summary,
    "/executors": lambda _, run: [one for one in cluster_shapes.executors(run.app, run.now)[::-1] if one["isActive"]],
    "/allexecutors": lambda _, run: cluster_shapes.executors(run.app, run.now),
    "/storage/rdd": lambda _, run: [
        cluster_shapes.stored_rdd(run.app, stored) for stored in stored_rdds(run.app).values() if stored.copies
    ],
    "/storage/rdd/{rdd:int}": _stored_rdd,
    "/sql": _executions,
    "/sql/{query:int}": _named_execution,
    "/environment": lambda _, run: cluster_shapes.environment(run.app),
}
