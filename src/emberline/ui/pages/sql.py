"""The list of SQL queries, and one query with its plan and metrics."""

from __future__ import annotations

from typing import NamedTuple

from starlette.requests import Request

from emberline.events.sql_schema import PlanMetric
from emberline.insight import wording
from emberline.insight.analysis import operators
from emberline.insight.queries import MetricValues, Operator, Query
from emberline.insight.records import Stage
from emberline.ui.catalog import Run
from emberline.ui.pages.findings import quick_findings
from emberline.ui.pages.render import Context
from emberline.ui.pages.stage_table import stage_table
from emberline.ui.pages.tables import Table
from emberline.ui.query import found_or_404

_SECONDS_PER_UNIT = {"timing": 1e-3, "nsTiming": 1e-9}
_DEEPEST_INDENT = 12


class _Metric(NamedTuple):
    name: str
    total: str
    spread: str  # over tasks; empty for a count or a single value
    most_task_id: int | None


class _Row(NamedTuple):
    operator: Operator
    depth: int
    is_reused: bool
    starts_branch: bool
    summary: str
    rows: int | None
    seconds: float  # its longest timing metric, summed over tasks
    stages: list[Stage]
    metrics: list[_Metric]


def query_list(request: Request, run: Run) -> Context:
    app, now = run.app, run.now
    table = Table(
        request,
        "queries",
        app.queries.values(),
        "-id",
        id=lambda query: query.id,
        name=lambda query: query.description,
        status=lambda query: operators.query_status(app, query),
        duration=lambda query: (query.completed or now) - query.submitted,
    )
    return {
        "table": table,
        "statuses": {query.id: operators.query_status(app, query) for query in table.rows},
        "stages": {query.id: operators.stages_of_query(app, query) for query in table.rows},
    }


def query(request: Request, run: Run) -> Context:
    app, query_id = run.app, request.path_params["query"]
    query = found_or_404(app.queries.get(query_id), f"SQL query {query_id}")
    stages, plan = operators.stages_of_query(app, query), query.plan
    branches = {child for operator in plan.operators if len(operator.child_ids) > 1 for child in operator.child_ids}
    rows = [
        _Row(
            operator,
            min(depth, _DEEPEST_INDENT),
            is_reused,
            operator.id in branches,
            operators.describe(operator, 240).removeprefix(operator.name.strip()).strip(),
            query.rows(operator),
            max(_seconds(query, operator), default=0.0),
            [stage for stage in stages if operators.ran_in(operator, stage)],
            [_metric(each, query.values[each.accumulator_id]) for each in _reported(query, operator)],
        )
        for depth, operator, is_reused in operators.outline(plan)
    ]
    return {
        "query": query,
        "status": operators.query_status(app, query),
        "ran": stages,
        "plan": rows,
        "most_rows": max((row.rows or 0 for row in rows), default=0),
        "fused": [(each, max(_seconds(query, each), default=0.0)) for each in plan.operators if each.is_codegen],
        "table": stage_table(request, run, stages, "id"),
        "findings": [cited for cited in quick_findings(run) if query_id in cited.finding.query_ids],
    }


def _reported(query: Query, operator: Operator) -> list[PlanMetric]:
    found = (metric for metric in operator.metrics if metric.accumulator_id in query.values)
    return sorted((metric for metric in found if query.values[metric.accumulator_id].total), key=lambda m: m.name)


def _seconds(query: Query, operator: Operator) -> list[float]:
    timings = (metric for metric in _reported(query, operator) if metric.metric_type in _SECONDS_PER_UNIT)
    return [query.values[metric.accumulator_id].total * _SECONDS_PER_UNIT[metric.metric_type] for metric in timings]


def _metric(metric: PlanMetric, values: MetricValues) -> _Metric:
    def spell(amount: float) -> str:
        if metric.metric_type in _SECONDS_PER_UNIT:
            return wording.duration(amount * _SECONDS_PER_UNIT[metric.metric_type])
        if metric.metric_type == "average":
            return f"{amount / 10:,.1f}"  # Spark logs tenths
        return wording.size(amount) if metric.metric_type == "size" else f"{amount:,}"

    total = spell(values.total / values.count if metric.metric_type == "average" else values.total)
    if values.count == 1:
        return _Metric(metric.name, total, "", None)
    spread = " / ".join(map(spell, (values.least, values.median, values.most)))
    return _Metric(metric.name, total, spread, values.most_at[2] if values.most_at else None)
