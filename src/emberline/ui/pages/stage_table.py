"""The table of stages that several pages show."""

from __future__ import annotations

from collections.abc import Iterable

from starlette.requests import Request

from emberline.insight.analysis.outcomes import Outcomes
from emberline.insight.records import Job, Stage
from emberline.ui.catalog import Run
from emberline.ui.pages.tables import Table


def stage_table(
    request: Request, run: Run, stages: Iterable[Stage], default_sort: str, job: Job | None = None
) -> Table[Stage]:
    now, outcomes = run.now, Outcomes(run.app)
    return Table(
        request,
        "stages",
        stages,
        default_sort,
        id=lambda stage: stage.key,
        name=lambda stage: stage.name,
        status=lambda stage: outcomes.of_stage(stage, job),
        duration=lambda stage: (stage.completed or now) - stage.submitted if stage.submitted else 0,
        tasks=lambda stage: stage.num_tasks,
        input=lambda stage: stage.totals.input_bytes,
        read=lambda stage: stage.totals.shuffle_read_bytes,
        write=lambda stage: stage.totals.shuffle_write_bytes,
        spill=lambda stage: stage.totals.disk_spilled_bytes,
    )
