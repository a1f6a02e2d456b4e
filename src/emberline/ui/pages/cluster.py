"""Executors, scheduling pools and the environment."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

from starlette.requests import Request

from emberline.insight.analysis.outcomes import executor_outcome
from emberline.insight.analysis.summaries import executor_order
from emberline.insight.records import Executor, Stage, TaskCounts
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


class Cluster:
    """Figures over every executor that the run has had. Capacities are today's while it lasts, and its peak after."""

    def __init__(self, run: Run) -> None:
        everyone = run.app.executors.values()
        self._is_live = run.is_live
        self.workers = [one for one in everyone if one.id != "driver" or one.cores or one.tally != TaskCounts()]
        self.outcomes = Counter(map(executor_outcome, self.workers))
        self.hosts = len({one.host for one in self.workers})
        self.tally = TaskCounts(
            **{name: sum(getattr(one.tally, name) for one in everyone) for name in TaskCounts.__struct_fields__}
        )
        self.task_s = sum(one.task_s for one in everyone)
        self.cores = self._capacity(lambda one: one.cores)
        self.max_memory_bytes = self._capacity(lambda one: one.max_memory_bytes)
        self.memory_bytes = sum(one.memory_bytes for one in self.workers) if run.knows_blocks else None

    def _capacity(self, amount: Callable[[Executor], int]) -> int | None:
        if self.workers and not any(map(amount, self.workers)):
            return None
        changes = [(one.added, amount(one)) for one in self.workers]
        changes += [(one.removed, -amount(one)) for one in self.workers if one.removed is not None]
        levels = list(accumulate((change for _, change in sorted(changes)), initial=0))
        return levels[-1] if self._is_live else max(levels)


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
        failed=lambda executor: executor.tally.failed - executor.tally.resubmitted,
        time=lambda executor: executor.task_s,
        read=lambda executor: executor.totals.shuffle_read_bytes,
        write=lambda executor: executor.totals.shuffle_write_bytes,
    )
    if (wanted := run.app.executors.get(request.query_params.get("executor", ""))) is not None:
        table.reveal(wanted)
    return {"table": table, "cluster": Cluster(run)}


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
