"""The table of stages that several pages show."""

from __future__ import annotations

from collections.abc import Iterable

from starlette.requests import Request

from emberline.insight.records import Stage
from emberline.ui.catalog import Run
from emberline.ui.pages.tables import Table


def stage_table(request: Request, run: Run, stages: Iterable[Stage], default_sort: str) -> Table[Stage]:
    now = run.now
    return Table(
        request,
        "stages",
        stages,
        default_sort,
        id=lambda stage: stage.key,
        name=lambda stage: stage.name,
        status=lambda stage: stage.status,
        duration=lambda stage: (stage.completed or now) - stage.submitted if stage.submitted else 0,
        tasks=lambda stage: stage.num_tasks,
        input=lambda stage: stage.totals.input_bytes,
        read=lambda stage: stage.totals.shuffle_read_bytes,
        write=lambda stage: stage.totals.shuffle_write_bytes,
        spill=lambda stage: stage.totals.disk_spilled_bytes,
    )
