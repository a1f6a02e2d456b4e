"""The doctor's findings: on their own page, and in passing on others."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from starlette.requests import Request

from emberline.insight.doctor import Finding, Report, diagnose
from emberline.insight.records import Stage
from emberline.ui.catalog import Run
from emberline.ui.pages.render import Context

_MOST_TASKS_TO_DIAGNOSE_UNASKED = 20_000


class Cited(NamedTuple):
    finding: Finding
    anchor: str  # on the doctor's page, where several may have one id
    stages: list[Stage]  # the attempts that it is about


def doctor(request: Request, run: Run) -> Context:
    report = _report(run)
    return {"report": report, "findings": _cited(run, report)}


def quick_findings(run: Run) -> list[Cited]:
    """For pages that must not wait long for them."""
    return [] if len(run.app.tasks) > _MOST_TASKS_TO_DIAGNOSE_UNASKED else _cited(run, _report(run))


def _report(run: Run) -> Report:
    return run.remembered("report", lambda: diagnose(run.app))


def _cited(run: Run, report: Report) -> list[Cited]:
    seen: Counter[str] = Counter()
    found = []
    for finding in report.findings:
        seen[finding.id] += 1
        anchor = finding.id if seen[finding.id] == 1 else f"{finding.id}-{seen[finding.id]}"
        stages = [run.app.stages[key] for key in finding.stage_attempts if key in run.app.stages]
        found.append(Cited(finding, anchor, stages))
    return found
