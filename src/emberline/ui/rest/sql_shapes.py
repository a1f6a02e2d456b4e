"""SQL executions as Spark's REST API spells them."""

from __future__ import annotations

from decimal import ROUND_HALF_UP, Decimal

from emberline.events.schema import ms
from emberline.events.sql_schema import PlanMetric
from emberline.insight.analysis.operators import query_status
from emberline.insight.queries import MetricValues, Operator, Query
from emberline.insight.records import Application
from emberline.ui.rest.units import Json, date, known

_SPREAD = "(min, med, max (stageId: taskId))"
_JOB_LISTS = {"runningJobIds": "RUNNING", "successJobIds": "SUCCEEDED", "failedJobIds": "FAILED"}


def execution(app: Application, query: Query, now: float, *, details: bool, plan_description: bool) -> Json:
    jobs = [app.jobs[job_id] for job_id in query.job_ids if job_id in app.jobs]
    operators, edges = (query.plan.operators, query.plan.edges) if details else ([], [])
    return known(
        {
            "id": query.id,
            "status": query_status(app, query),
            "description": query.description,
            "planDescription": query.plan_text if plan_description else "",
            "submissionTime": date(query.submitted),
            "duration": ms(query.completed or now) - ms(query.submitted),
            **{name: [job.id for job in jobs if job.status == status] for name, status in _JOB_LISTS.items()},
            "nodes": [_node(query, operator) for operator in reversed(operators)],
            "edges": [{"fromId": child, "toId": parent} for child, parent in edges],
            "queryId": query.uuid,
            "errorMessage": query.error,
            "rootExecutionId": query.id if query.root_id is None else query.root_id,
            "modifiedConfigs": query.settings,
        }
    )


def _node(query: Query, operator: Operator) -> Json:
    reported = ((metric, query.values.get(metric.accumulator_id)) for metric in operator.metrics)
    return known(
        {
            "nodeId": operator.id,
            "nodeName": operator.name.strip(),
            "wholeStageCodegenId": None if operator.is_codegen else operator.codegen_id,
            "metrics": [
                {"name": metric.name.strip(), "value": _value(metric, found)} for metric, found in reported if found
            ],
            "desc": operator.detail,
        }
    )


def _value(metric: PlanMetric, values: MetricValues) -> str:
    spell = {"size": _bytes, "timing": _millis, "nsTiming": _nanos, "average": _tenths}.get(metric.metric_type)
    if spell is None:
        return f"{values.total:,}"
    if values.count == 1:
        return spell(values.total)
    where = "stage {}.{}: task {}".format(*values.most_at) if values.most_at else "driver"
    spread = f"({spell(values.least)}, {spell(values.median)}, {spell(values.most)} ({where}))"
    return f"{_SPREAD}:\n{spread}" if spell is _tenths else f"total {_SPREAD}\n{spell(values.total)} {spread}"


def _rounded(amount: int, unit: int, places: str = "0.1") -> Decimal:
    """Java rounds a half up, and Python's formats round it to even."""
    return (Decimal(amount) / unit).quantize(Decimal(places), ROUND_HALF_UP)


def _bytes(count: int) -> str:
    for power, unit in ((6, "EiB"), (5, "PiB"), (4, "TiB"), (3, "GiB"), (2, "MiB"), (1, "KiB")):
        if count >= 2 * 1024**power:
            return f"{_rounded(count, 1024**power)} {unit}"
    return f"{count}.0 B"


def _millis(count: int) -> str:
    if count >= 3_600_000:
        return f"{_rounded(count, 3_600_000, '0.01')} h"
    if count >= 60_000:
        return f"{_rounded(count, 60_000)} m"
    return f"{_rounded(count, 1000)} s" if count >= 1000 else f"{count} ms"


def _nanos(count: int) -> str:
    return _millis(count // 10**6)


def _tenths(count: int) -> str:
    return f"{count / 10:,.1f}".removesuffix(".0")
