"""The list of jobs, and one job."""

from __future__ import annotations

from collections import Counter

from starlette.requests import Request

from emberline.insight.analysis.outcomes import Outcomes, job_outcome
from emberline.insight.trace import trace_job
from emberline.ui.catalog import Run
from emberline.ui.pages.cluster import Cluster
from emberline.ui.pages.findings import quick_findings
from emberline.ui.pages.render import Context
from emberline.ui.pages.stage_graph import StageGraph
from emberline.ui.pages.stage_table import stage_table
from emberline.ui.pages.tables import Table
from emberline.ui.pages.timeline import Timeline, window_of
from emberline.ui.query import found_or_404


def job_list(request: Request, run: Run) -> Context:
    app, now, window = run.app, run.now, window_of(request)
    jobs, outcomes = list(app.jobs.values()), Outcomes(app)
    failed = (job for job in jobs if job_outcome(job) == "FAILED")
    table = Table(
        request,
        "jobs",
        jobs,
        "-id",
        id=lambda job: job.id,
        name=lambda job: job.description or job.name,
        status=job_outcome,
        duration=lambda job: (job.completed or now) - job.submitted,
        tasks=lambda job: outcomes.progress(job)[1],
    )
    return {
        "table": table,
        "cluster": Cluster(run),
        "last_failed": max(failed, key=lambda job: job.completed or 0, default=None) if app.last_job_failed else None,
        "statuses": Counter(map(job_outcome, jobs)),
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
        "graph": StageGraph(app, job),
        "table": stage_table(request, run, app.stages_of(job), "id", job),
        "timeline": run.remembered(("job timeline", job_id, window), lambda: Timeline(window, run, tasks, ran)),
        "trace": run.remembered(("trace", job_id), lambda: trace_job(app, job_id)),
        "findings": [
            cited
            for cited in quick_findings(run)
            if job_id in cited.finding.job_ids or any(stage.key in job.ran_stages for stage in cited.stages)
        ],
    }
