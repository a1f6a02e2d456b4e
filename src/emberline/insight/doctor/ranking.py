"""A folder's applications, ranked by the time that they wasted."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct

from emberline.events.redaction import redact_urls
from emberline.insight.doctor.diagnosis import diagnose
from emberline.insight.doctor.report import Report
from emberline.insight.logs.source import LogError, SeveralLogsError, logs_in
from emberline.insight.records import Application
from emberline.insight.wording import one_line

_DEEPEST = 4  # Databricks keeps a cluster's logs three folders down


class Ranked(Report, kw_only=True):
    log: str


class Ranking(Struct):
    applications: list[Ranked]  # the most wasteful first
    skipped: list[str]  # why each other file could not be read


def rank(folder: str, load: Callable[[str], Application]) -> Ranking:
    """One log is held at a time. A file that is no log is noted, and does not stop the rest."""
    ranking, ahead = Ranking([], []), [(path, 1) for path in reversed(logs_in(folder))]
    while ahead:
        path, depth = ahead.pop()
        try:
            report = diagnose(load(path))
        except SeveralLogsError as error:
            if depth < _DEEPEST:
                ahead += [(inner, depth + 1) for inner in reversed(logs_in(path))]
            else:
                ranking.skipped.append(one_line(str(error)))
        except LogError as error:
            ranking.skipped.append(one_line(str(error)))
        else:
            fields = {name: getattr(report, name) for name in report.__struct_fields__}
            ranking.applications.append(Ranked(log=one_line(redact_urls(path), 4096), **fields))
    ranking.applications.sort(key=lambda each: -each.wasted_s)
    return ranking
