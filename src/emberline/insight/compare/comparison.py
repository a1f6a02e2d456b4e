"""Two runs side by side."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from emberline.insight.analysis.account import Account, TimeSplit
from emberline.insight.analysis.operators import query_label, stage_label, stages_of_query
from emberline.insight.analysis.slots import Slots
from emberline.insight.compare.matching import QUERY_KEYS, STAGE_KEYS, paired
from emberline.insight.queries import Query
from emberline.insight.records import Application, Stage
from emberline.insight.wording import one_line

# These differ between any two runs.
_INCIDENTAL = re.compile(
    r"spark\.(app\.(id|name|startTime|submitTime|attempt\.id|initial\..*)|driver\.(host|port|appUIAddress)"
    r"|eventLog\.dir|repl\..*|ui\.proxyBase|org\.apache\.hadoop\..*|yarn\.app\..*|sql\.warehouse\.dir"
    r"|kubernetes\.(driver\.pod\.name|executor\.podNamePrefix)|databricks\.(clusterUsageTags\..*|sparkContextId))"
)


class Figures(Struct, frozen=True):
    """Of a stage with all its attempts, a query, or a whole run."""

    seconds: float
    task_s: float
    tasks: int
    failed_tasks: int
    input_bytes: int
    shuffle_read_bytes: int
    shuffle_write_bytes: int
    spilled_bytes: int
    output_bytes: int


class Run(Struct, frozen=True):
    app_id: str
    app_name: str
    engine: str
    most_cores: int
    account: Account
    totals: Figures
    notes: list[str]


class SettingChange(Struct, frozen=True):
    key: str
    before: str | None  # None where it was unset
    after: str | None


class Change(Struct, frozen=True):
    """A query or a stage in both runs. One that only a single run has is None in the other."""

    kind: Literal["query", "stage"]
    name: str
    before_id: int | None
    after_id: int | None
    change_s: float
    before: Figures | None
    after: Figures | None
    operators_added: list[str] = []
    operators_removed: list[str] = []


class Comparison(Struct, frozen=True):
    before: Run
    after: Run
    change_s: float  # in wall time
    settings: list[SettingChange]
    queries: list[Change]  # the largest change in time first
    stages: list[Change]


def compare(before: Application, after: Application) -> Comparison:
    apps = before, after
    queries = paired(apps, (list(before.queries.values()), list(after.queries.values())), QUERY_KEYS)
    # A stage is matched only within its own query's partner.
    groups = [{pair[side].id: n for n, pair in enumerate(queries) if pair[side]} for side in (0, 1)]  # type: ignore[union-attr]
    stages: dict[int | None, tuple[list[Stage], list[Stage]]] = defaultdict(lambda: ([], []))
    for side, app in enumerate(apps):
        for attempts in app.stages_by_id.values():
            if first := next((stage for stage in attempts if stage.tasks), None):
                stages[None if first.query_id is None else groups[side].get(first.query_id)][side].append(first)
    for sides in stages.values():
        for own in sides:
            own.sort(key=lambda stage: stage.id)
    runs = _run(before), _run(after)
    return Comparison(
        *runs,
        round(runs[1].account.wall_s - runs[0].account.wall_s, 3),
        _setting_changes(before, after),
        _largest_first(_query_change(apps, pair) for pair in queries),
        _largest_first(_stage_change(apps, pair) for own in stages.values() for pair in paired(apps, own, STAGE_KEYS)),
    )


def _largest_first(changes: Iterable[Change]) -> list[Change]:
    return sorted(changes, key=lambda change: -abs(change.change_s))


def _run(app: Application) -> Run:
    slots = Slots(app)
    account = TimeSplit(app, slots).account()
    totals = _figures(account.wall_s, list(app.stages.values()))
    return Run(one_line(app.id), one_line(app.name), one_line(app.engine), slots.most(), account, totals, app.notes)


def _settings(app: Application) -> dict[str, str]:
    """What a program sets on its session counts too. If that varied, each value is given."""
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for changed in (*(query.settings for query in app.queries.values()), *(job.settings for job in app.jobs.values())):
        for key, value in changed.items():
            values[key][value] = None
    return app.properties | {key: ", then ".join(each) for key, each in values.items()}


def _setting_changes(before: Application, after: Application) -> list[SettingChange]:
    old, new = _settings(before), _settings(after)

    def shown(value: str | None) -> str | None:
        return value and one_line(value)

    keys = (key for key in sorted(old.keys() | new.keys()) if not _INCIDENTAL.fullmatch(key))
    return [SettingChange(one_line(k), shown(old.get(k)), shown(new.get(k))) for k in keys if old.get(k) != new.get(k)]


def _figures(seconds: float, stages: list[Stage]) -> Figures:
    totals = [stage.totals for stage in stages]
    return Figures(
        round(seconds, 3),
        round(sum((task.duration_s for stage in stages for task in stage.tasks), 0.0), 3),
        sum(len(stage.tasks) for stage in stages),
        sum(stage.tally.failed for stage in stages),
        sum(each.input_bytes for each in totals),
        sum(each.shuffle_read_bytes for each in totals),
        sum(each.shuffle_write_bytes for each in totals),
        sum(each.disk_spilled_bytes for each in totals),
        sum(each.output_bytes for each in totals),
    )


def _change_s(before: Figures | None, after: Figures | None) -> float:
    return round((after.seconds if after else 0.0) - (before.seconds if before else 0.0), 3)


def _query_change(apps: tuple[Application, Application], pair: tuple[Query | None, Query | None]) -> Change:
    before, after = (
        _figures((query.completed or app.last_time) - query.submitted, stages_of_query(app, query)) if query else None
        for app, query in zip(apps, pair, strict=True)
    )
    old_id, new_id = (query.id if query else None for query in pair)
    old, new = ({each.name.strip() for each in q.plan.operators if not each.is_codegen} if q else set() for q in pair)
    added, removed = (sorted(map(one_line, names)) if before and after else [] for names in (new - old, old - new))
    name = query_label(next(filter(None, reversed(pair))))
    return Change("query", name, old_id, new_id, _change_s(before, after), before, after, added, removed)


def _stage_change(apps: tuple[Application, Application], pair: tuple[Stage | None, Stage | None]) -> Change:
    def figures(app: Application, stage: Stage) -> Figures:
        ran = [attempt for attempt in app.attempts(stage.id) if attempt.tasks]
        return _figures(sum((each.completed or app.last_time) - (each.first_launch or 0.0) for each in ran), ran)

    sides = [(app, stage) if stage else None for app, stage in zip(apps, pair, strict=True)]
    before, after = (figures(*side) if side else None for side in sides)
    old_id, new_id = (stage.id if stage else None for stage in pair)
    name = one_line(stage_label(*next(filter(None, reversed(sides)))))
    return Change("stage", name, old_id, new_id, _change_s(before, after), before, after)
