"""Ties a query's operators to the stages that ran them, and names both in a way that a user will recognise."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal

from emberline.insight.queries import Operator, Plan, Query
from emberline.insight.records import Application, Stage
from emberline.insight.wording import one_line

_ENGINE_SITE = re.compile(
    r" at (?:(?:PythonRDD|SerDeUtil|SparkHadoopWriter|CompletableFuture|FutureTask|ThreadPoolExecutor|Thread"
    r"|\w*Method\w*Accessor\w*)\.(?:scala|java)|<unknown>):-?\d+$"
)
_CALL_SITE = re.compile(r"\S+ at .+:\d+")
_COLUMN_ID = re.compile(r"#\d+L?|, \[(?:plan_)?id=#?\d+\]")
_BY_COST = (
    "Join|Cartesian",
    "Python|Pandas|Arrow",
    "Window",
    "Write|Insert|Append|Overwrite",
    "Aggregate",
    "Generate|Expand",
    "Sort",
    "Scan|Range",
)


def is_engine_site(call_site: str) -> bool:
    """Whether a call site names Spark's own code, which tells a user nothing."""
    return bool(_ENGINE_SITE.search(call_site))


def query_status(app: Application, query: Query) -> Literal["RUNNING", "COMPLETED", "FAILED"]:
    if query.completed is None:
        return "RUNNING"
    if query.error is not None:
        return "FAILED" if query.error else "COMPLETED"
    return "FAILED" if any(app.jobs[i].status == "FAILED" for i in query.job_ids if i in app.jobs) else "COMPLETED"


def query_label(query: Query) -> str:
    """`query 3 (sales by region)`. Of a description that is one of Spark's own call sites, only the method is kept."""
    text = query.description.partition(" at ")[0] if is_engine_site(query.description) else query.description
    limit = 300 if _CALL_SITE.fullmatch(text) else 60  # a path is cut nowhere, and a statement early
    return f"query {query.id} ({one_line(text, limit)})" if text.strip() else f"query {query.id}"


def stage_label(app: Application, stage: Stage, *preferred: str, operator: Operator | None = None) -> str:
    """The user's line behind a stage. Spark sometimes names its own code instead, so other sites are tried too.

    All of a query's stages share one call site, so each is known by its query and an operator.
    """
    if query := app.query_of(stage):
        operator = operator or main_operator(app, stage)
        own_site = next((site for site in (*preferred, stage.name) if site and not is_engine_site(site)), "")
        parts = (
            query_label(query),
            describe(operator, 80) if operator else "",
            own_site * (own_site != query.description),
        )
        return ", ".join(filter(None, parts))
    rdd_sites = [app.rdds[rdd_id].call_site for rdd_id in stage.rdd_ids]
    job_sites = [app.jobs[job_id].name for job_id in stage.job_ids if job_id in app.jobs]
    sites = (*preferred, stage.name, *rdd_sites, *job_sites)
    if site := next((site for site in sites if site and not is_engine_site(site)), None):
        return site
    scans = dict.fromkeys(scope for scope in scopes_of(app, stage) if "Scan" in scope)
    if stage.description or scans:
        return ", ".join(filter(None, (stage.name.partition(" at ")[0], one_line(stage.description or "", 60), *scans)))
    return stage.name


def stages_of_query(app: Application, query: Query) -> list[Stage]:
    keys = {key for job_id in query.job_ids if job_id in app.jobs for key in app.jobs[job_id].ran_stages}
    return [app.stages[key] for key in sorted(keys) if key in app.stages]


def ran_in(operator: Operator, stage: Stage) -> bool:
    """An exchange is in two stages: the one that writes it and the one that reads it."""
    return any(metric.accumulator_id in stage.sql_metric_ids for metric in operator.metrics)


def operators_of(app: Application, stage: Stage) -> list[Operator]:
    """Consumers first. Only an operator with a metric can be placed."""
    query = app.query_of(stage)
    return [each for each in query.plan.operators if not each.is_codegen and ran_in(each, stage)] if query else []


def exchanges_read(app: Application, stage: Stage) -> list[Operator]:
    def is_read(operator: Operator) -> bool:
        return any(m.name.endswith(" read") and m.accumulator_id in stage.sql_metric_ids for m in operator.metrics)

    return [operator for operator in operators_of(app, stage) if "Exchange" in operator.name and is_read(operator)]


def scopes_of(app: Application, stage: Stage) -> list[str]:
    """The operations that made the stage's RDDs. They name operators even where no plan was logged, as for `df.rdd`."""
    return [scope.strip() for rdd_id in stage.rdd_ids if (scope := app.rdds[rdd_id].scope)]


def is_sql(app: Application, stage: Stage) -> bool:
    if stage.query_id is not None:
        return True
    return not app.is_emberline and any(
        scope.startswith(("WholeStageCodegen", "Exchange", "Scan ")) for scope in scopes_of(app, stage)
    )


def main_operator(app: Application, stage: Stage) -> Operator | None:
    """The one most likely to account for the stage's time. Fused operators are not timed apart."""
    query = app.query_of(stage)
    operators = sorted(operators_of(app, stage), key=lambda operator: -((query and query.rows(operator)) or 0))
    kinds = (operator for kind in _BY_COST for operator in operators if re.search(kind, operator.name))
    return next(kinds, operators[0] if operators else None)


def describe(operator: Operator, limit: int = 100) -> str:
    """The operator's own line of the plan, without the numbers that Spark gives to columns."""
    return one_line(_COLUMN_ID.sub("", operator.detail[: 10 * limit]) or operator.name, limit)


def input_rows(query: Query, operator: Operator) -> list[int | None]:
    """For each of an operator's inputs, the rows that the nearest operator with a count put out."""
    plan, counts = query.plan, []
    for child in plan.below(operator):
        while (rows := query.rows(child)) is None and len(child.child_ids) == 1:
            child = plan.below(child)[0]
        counts.append(rows)
    return counts


def outline(plan: Plan) -> Iterator[tuple[int, Operator, bool]]:
    """The plan from its root: each operator with its depth, and whether it was met before, as a reused exchange is.

    Only a branch deepens the outline, so a long chain of operators stays flush.
    """
    ahead = [(0, each) for each in plan.operators if each.parent_id is None and not each.is_codegen]
    seen = set()
    while ahead:
        depth, operator = ahead.pop()
        yield depth, operator, operator.id in seen
        if operator.id not in seen:
            seen.add(operator.id)
            children = plan.below(operator)
            ahead += [(depth + (len(children) > 1), child) for child in reversed(children)]
