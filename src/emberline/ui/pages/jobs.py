"""The list of jobs, one job, and the doctor's findings."""

from __future__ import annotations

from collections import Counter

from starlette.requests import Request

from emberline.insight.doctor import Finding, diagnose
from emberline.insight.records import Application, Job
from emberline.insight.trace import trace_job
from emberline.ui.catalog import Run
from emberline.ui.pages.render import Context
from emberline.ui.pages.stage_graph import StageGraph
from emberline.ui.pages.stage_table import stage_table
from emberline.ui.pages.tables import Table
from emberline.ui.pages.timeline import Timeline, window_of
from emberline.ui.query import found_or_404

_MOST_TASKS_TO_DIAGNOSE_UNASKED = 20_000


def job_list(request: Request, run: Run) -> Context:
    app, now, window = run.app, run.now, window_of(request)
    jobs = list(app.jobs.values())
    table = Table(
        request,
        "jobs",
        jobs,
        "-id",
        id=lambda job: job.id,
        name=lambda job: job.description or job.name,
        status=lambda job: job.status,
        duration=lambda job: (job.completed or now) - job.submitted,
        tasks=lambda job: job.num_tasks,
    )
    return {
        "table": table,
        "progress": {job.id: _progress(app, job) for job in table.rows},
        "statuses": Counter(job.status for job in jobs),
        "findings": quick_findings(run),
        "timeline": run.remembered(("timeline", window), lambda: Timeline(window, run, app.tasks.values(), jobs)),
    }


def job(request: Request, run: Run) -> Context:
    app, job_id, window = run.app, request.path_params["job"], window_of(request)
    job = found_or_404(app.jobs.get(job_id), f"job {job_id}")
    ran = [app.stages[key] for key in job.ran_stages if key in app.stages]
    tasks = (task for stage in ran for task in stage.tasks)
    return {
        "job": job,
        "ran": ran,
        "progress": _progress(app, job),
        "graph": StageGraph(app, job),
        "table": stage_table(request, run, app.stages_of(job), "id"),
        "timeline": run.remembered(("job timeline", job_id, window), lambda: Timeline(window, run, tasks, ran)),
        "trace": run.remembered(("trace", job_id), lambda: trace_job(app, job_id)),
        "findings": [
            finding
            for finding in quick_findings(run)
            if job_id in finding.job_ids or any(stage.id in finding.stage_ids for stage in ran)
        ],
    }


def doctor(request: Request, run: Run) -> Context:
    return {"report": run.remembered("report", lambda: diagnose(run.app))}


def quick_findings(run: Run) -> list[Finding]:
    """The doctor's findings, for pages that mention them in passing and must not wait long for them."""
    if len(run.app.tasks) > _MOST_TASKS_TO_DIAGNOSE_UNASKED:
        return []
    return run.remembered("report", lambda: diagnose(run.app)).findings


def _progress(app: Application, job: Job) -> tuple[int, int]:
    """Tasks done and tasks needed, without those of skipped stages. A stage that ran again counts once."""
    done = needed = 0
    ran = {stage_id for stage_id, _ in job.ran_stages}
    for stage_id in ran if job.status == "SUCCEEDED" else job.stage_ids:
        attempts = app.attempts(stage_id)
        if attempts and (stage_id in ran or attempts[-1].status != "COMPLETE"):
            first, last = attempts[0], attempts[-1]
            needed += first.num_tasks
            done += first.num_tasks - (0 if last.status == "COMPLETE" else last.num_tasks - last.num_done)
    return max(0, done), needed
