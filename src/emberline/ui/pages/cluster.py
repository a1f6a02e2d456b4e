"""Executors, scheduling pools and the environment."""

from __future__ import annotations

from typing import NamedTuple

from starlette.requests import Request

from emberline.insight.analysis.summaries import executor_order
from emberline.insight.records import Stage
from emberline.ui.catalog import Run
from emberline.ui.pages.render import Context
from emberline.ui.pages.stage_table import stage_table
from emberline.ui.pages.tables import Table


class Pool(NamedTuple):
    name: str
    stages: int
    active_stages: int
    running_tasks: int
    waiting_tasks: int
    finished_tasks: int
    run_s: float


def executors(request: Request, run: Run) -> Context:
    table = Table(
        request,
        "executors",
        run.app.executors.values(),
        "id",
        id=lambda executor: executor_order(executor.id),
        memory=lambda executor: executor.memory_bytes,
        disk=lambda executor: executor.disk_bytes,
        tasks=lambda executor: executor.tally.succeeded,
        failed=lambda executor: executor.tally.failed,
        time=lambda executor: executor.task_s,
        read=lambda executor: executor.totals.shuffle_read_bytes,
        write=lambda executor: executor.totals.shuffle_write_bytes,
    )
    workers = [executor for executor in run.app.executors.values() if executor.cores]
    return {
        "table": table,
        "workers": workers,
        "alive": [executor for executor in workers if executor.removed is None],
        "excluded": {found.executor_id for found in run.app.exclusions if found.stage is None},
    }


def pools(request: Request, run: Run) -> Context:
    active = [stage for stage in run.app.stages.values() if stage.status == "ACTIVE"]
    return {
        "pools": [_pool(name, stages) for name, stages in sorted(run.app.pools().items())],
        "table": stage_table(request, run, active, "id"),
    }


def environment(request: Request, run: Run) -> Context:
    wanted = request.query_params.get("q", "").strip()
    sections = {
        title: sorted(entry for entry in entries.items() if wanted.lower() in " ".join(entry).lower())
        for title, entries in run.app.environment.items()
    }
    return {"sections": {title: entries for title, entries in sections.items() if entries}, "wanted": wanted}


def _pool(name: str, stages: list[Stage]) -> Pool:
    active = [stage for stage in stages if stage.status == "ACTIVE"]
    return Pool(
        name,
        len(stages),
        len(active),
        sum(stage.tally.active for stage in stages),
        sum(max(0, stage.num_tasks - stage.num_done - stage.tally.active) for stage in active),
        sum(stage.tally.succeeded for stage in stages),
        sum(stage.totals.run_s for stage in stages),
    )
