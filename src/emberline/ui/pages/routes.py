"""Which address shows which page, and the one way that all of them are answered."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from emberline.errors import EmberlineError
from emberline.events.redaction import redact_urls
from emberline.insight.analysis.outcomes import Outcomes, application_outcome
from emberline.insight.trace import to_chrome, trace_job
from emberline.ui.catalog import Catalog, Run, UnknownRunError
from emberline.ui.live_catalog import LIVE_KEY, LiveCatalog
from emberline.ui.pages import cluster, findings, jobs, sql, stages, storage
from emberline.ui.pages.render import Context, render
from emberline.ui.pages.tables import Table
from emberline.ui.pages.totals import Totals
from emberline.ui.pages.tracebacks import threads
from emberline.ui.query import found_or_404

View = Callable[[Request, Run], Context]

_VERSION_HEADER = "Emberline-Version"
_AWAIT_END_HEADER = "Emberline-Await-End"
_PAGES: dict[str, tuple[str, str, View]] = {  # the menu entry, the template and the view
    "/": ("Jobs", "jobs", jobs.job_list),
    "/jobs": ("Jobs", "jobs", jobs.job_list),
    "/jobs/{job:int}": ("Jobs", "job", jobs.job),
    "/stages": ("Stages", "stages", stages.stage_list),
    "/stages/{stage:int}": ("Stages", "stage", stages.stage),
    "/stages/{stage:int}/{attempt:int}": ("Stages", "stage", stages.stage),
    "/stages/{stage:int}/why": ("Stages", "stage_why", stages.why),
    "/tasks/{task:int}": ("Stages", "task", stages.task),
    "/sql": ("SQL", "queries", sql.query_list),
    "/sql/{query:int}": ("SQL", "query", sql.query),
    "/storage": ("Storage", "storage", storage.overview),
    "/storage/rdd/{rdd:int}": ("Storage", "rdd", storage.rdd),
    "/blocks/{block:path}": ("Storage", "block", storage.block),
    "/executors": ("Executors", "executors", cluster.executors),
    "/pools": ("Pools", "pools", cluster.pools),
    "/environment": ("Environment", "environment", cluster.environment),
    "/doctor": ("Doctor", "doctor", findings.doctor),
}


def live_routes(catalog: Catalog) -> list[BaseRoute]:
    return [
        *_page_routes(catalog, ""),
        Route("/executors/{executor}/threads", partial(_thread_dump, catalog)),
        Route("/jobs/{job:int}/cancel", partial(_cancel, catalog), methods=["POST"]),
        Route("/stages/{stage:int}/cancel", partial(_cancel, catalog), methods=["POST"]),
    ]


def history_routes(catalog: Catalog) -> list[BaseRoute]:
    return [Route("/", partial(_applications, catalog)), *_page_routes(catalog, "/history/{key}")]


def refusal(request: Request, error: Exception) -> Response:
    """Answers for an HTTPException, an UnknownRunError or a LogError: in plain text under /api, else as a page."""
    status, message = 404 if isinstance(error, UnknownRunError) else 422, str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    if request.scope["path"].startswith("/api/"):
        return PlainTextResponse(message, status)
    return _problem(request, None, status, message)


def _page_routes(catalog: Catalog, prefix: str) -> list[BaseRoute]:
    return [
        *(
            Route(prefix + path, partial(_now_or_at_end, catalog, partial(_page, catalog, *page)))
            for path, page in _PAGES.items()
        ),
        Route(prefix + "/jobs/{job:int}/trace.json", partial(_chrome_trace, catalog)),
    ]


async def _now_or_at_end(catalog: Catalog, page: Callable[[Request], Response], request: Request) -> Response:
    if _AWAIT_END_HEADER not in request.headers or not isinstance(catalog, LiveCatalog):
        return await run_in_threadpool(page, request)
    # On the loop's own thread, since some versions of Python start no other while they exit.
    return page(request) if await catalog.watchers.until_end(request) else Response(status_code=204)


def _page(catalog: Catalog, menu: str, template: str, view: View, request: Request) -> Response:
    """A page that polls sends the version it has, and gets an empty answer until there is something new."""
    with _reading(catalog, request) as run:
        version = run.stamp
        if request.headers.get(_VERSION_HEADER) == version:
            return Response(status_code=204)
        run.lagging = False
        try:
            context = view(request, run)
        except HTTPException as error:
            return _problem(request, run, error.status_code, error.detail)
        return render(request, template, _frame(run, menu, "behind" if run.lagging else version) | context)


def _reading(catalog: Catalog, request: Request) -> AbstractContextManager[Run]:
    return catalog.reading(request.path_params.get("key", LIVE_KEY))


def _frame(run: Run | None, menu: str, version: str | None = None) -> Context:
    """What the layout around every page needs. A page with no version does not refresh itself."""
    if run is None:
        return {"run": None, "menu": menu, "version": None}
    return {
        "run": run,
        "app": run.app,
        "base": run.base,
        "now": run.now,
        "menu": menu,
        "version": version if run.app.ended is None else None,
        "outcomes": Outcomes(run.app),
        "totals_of": partial(Totals, run.app),
    }


def _problem(request: Request, run: Run | None, status: int, message: str) -> Response:
    return render(request, "problem", _frame(run, "") | {"status": status, "message": message}, status)


def _applications(catalog: Catalog, request: Request) -> Response:
    listings = catalog.listings()
    wanted = request.query_params.get("q", "").strip().lower()
    table = Table(
        request,
        "apps",
        [one for one in listings if wanted in one.words.lower()],
        "-started",
        name=lambda one: one.outline.name,
        status=lambda one: application_outcome(one.outline),
        started=lambda one: one.outline.started,
        duration=lambda one: (one.outline.ended or one.outline.started) - one.outline.started,
    )
    context = {"table": table, "problems": catalog.problems(), "wanted": wanted}
    return render(request, "applications", _frame(None, "") | context)


def _chrome_trace(catalog: Catalog, request: Request) -> Response:
    job_id = request.path_params["job"]
    with _reading(catalog, request) as run:
        found_or_404(run.app.jobs.get(job_id), f"job {job_id}")
        return JSONResponse(to_chrome(trace_job(run.app, job_id)))


def _thread_dump(catalog: Catalog, request: Request) -> Response:
    executor_id = request.path_params["executor"]
    with catalog.reading(LIVE_KEY) as run:
        found_or_404(executor_id == "driver" or executor_id in run.app.executors, f"executor {executor_id}")
    if not (run.controls and run.can_dump_threads):
        raise HTTPException(403, "Thread dumps are off: spark.ui.threadDumpsEnabled is false.")
    try:  # outside the lock, since a stopped executor keeps this waiting
        dump = run.controls.thread_dump(executor_id)
    except (OSError, LookupError, EmberlineError) as error:
        dump = f"The executor gave no thread dump: {error}"
    with catalog.reading(LIVE_KEY) as run:
        context = {"executor_id": executor_id, "threads": threads(redact_urls(dump))}
        return render(request, "threads", _frame(run, "Executors") | context)


def _cancel(catalog: Catalog, request: Request) -> Response:
    job_id, stage_id = request.path_params.get("job"), request.path_params.get("stage", -1)
    with catalog.reading(LIVE_KEY) as run:
        if not (run.controls and run.can_cancel):
            raise HTTPException(403, "Cancelling is off: spark.ui.killEnabled is false.")
        if job_id is not None:
            run.controls.cancel_job(found_or_404(run.app.jobs.get(job_id), f"job {job_id}").id)
            return RedirectResponse(f"/jobs/{job_id}", 303)
        run.controls.cancel_stage(found_or_404(run.app.attempts(stage_id), f"stage {stage_id}")[0].id)
        return RedirectResponse(f"/stages/{stage_id}", 303)
