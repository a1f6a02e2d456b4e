"""The doctor's report as one page that needs no script, font or network."""

from __future__ import annotations

from importlib import resources
from typing import NamedTuple

import jinja2

from emberline.insight import wording
from emberline.insight.doctor.report import Report
from emberline.insight.records import Application, Stage

_MAX_STAGES = 40


class _Bar(NamedTuple):
    stage: Stage
    left_percent: float
    width_percent: float
    seconds: float
    ranks: list[int]  # of the findings that name the stage


def to_html(report: Report, app: Application) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"duration": wording.duration, "one_line": wording.one_line}
    template = environment.from_string(resources.files(__package__).joinpath("report.html").read_text("utf-8"))
    ran = [stage for stage in app.stages.values() if stage.submitted is not None]
    return template.render(report=report, bars=_timeline(report, ran, app.last_time), stage_count=len(ran))


def _timeline(report: Report, ran: list[Stage], now: float) -> list[_Bar]:
    """Stages in time order. Where there are too many, those with findings are kept, then the longest."""
    spans = [(stage, stage.submitted or now, stage.completed or now) for stage in ran]
    origin = min((start for _, start, _ in spans), default=now)
    percent_per_s = 100 / max(1e-6, max((end for _, _, end in spans), default=now) - origin)
    named = [set(finding.stage_ids) for finding in report.findings]
    bars = [
        _Bar(
            stage,
            (start - origin) * percent_per_s,
            (end - start) * percent_per_s,
            end - start,
            [rank for rank, stage_ids in enumerate(named, 1) if stage.id in stage_ids],
        )
        for stage, start, end in spans
    ]
    kept = sorted(bars, key=lambda bar: (not bar.ranks, -bar.seconds))[:_MAX_STAGES]
    return sorted(kept, key=lambda bar: bar.left_percent)
