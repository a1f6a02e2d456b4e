"""Folds Spark SQL's lines, and the accumulators that tasks report, into the store's records."""

from __future__ import annotations

import sys
from typing import Any

import msgspec

from emberline.events import schema, sql_schema
from emberline.events.redaction import redact_settings
from emberline.insight.queries import MetricValues, Query
from emberline.insight.records import Accumulator, Application, Job, Stage, Task
from emberline.insight.status.tasks import message

_ACCUMULABLES = msgspec.json.Decoder(list[schema.Accumulable], strict=False)
_QUERY_ID = "spark.sql.execution.id"
_TUNING = ("spark.sql.", "spark.rapids.", "spark.databricks.adaptive.", "spark.default.parallelism")


class QueryTracker:
    def __init__(self, app: Application, redaction_regex: str) -> None:
        self._app = app
        self._redaction_regex = redaction_regex
        self._last_settings: dict[str, str] = {}

    def start(self, line: sql_schema.SQLExecutionStart, time: float) -> None:
        query = self._query(line.execution_id, time)
        query.description, query.submitted = message(line.description), time
        query.details = sys.intern(message(line.details))
        query.root_id, query.uuid = line.root_execution_id, line.query_id
        query.settings = self._shared(line.modified_configs or {})
        query.set_plan(line.physical_plan_description or "", bytes(line.spark_plan_info))

    def replan(self, line: sql_schema.SQLAdaptiveExecutionUpdate) -> None:
        query = self._query(line.execution_id, self._app.last_time)
        query.replans += 1
        query.set_plan(line.physical_plan_description or "", bytes(line.spark_plan_info))

    def end(self, line: sql_schema.SQLExecutionEnd, time: float) -> None:
        if query := self._app.queries.get(line.execution_id):
            query.completed = time
            query.error = line.error_message and message(line.error_message)
            for values in query.values.values():
                values.settle()

    def driver_metrics(self, line: sql_schema.DriverAccumUpdates) -> None:
        if query := self._app.queries.get(line.execution_id):
            for accumulator_id, value in line.accum_updates:
                _record(query, accumulator_id, value, None)

    def job_started(self, job: Job, properties: schema.Strings) -> None:
        """A job carries its session's settings, which may have changed since the application began."""
        general = self._app.properties
        tuning = {key: value for key, value in properties.items() if key.startswith(_TUNING)}
        job.settings = self._shared(
            {key: value for key, value in tuning.items() if general.get(key) != value and not _is_query_id(key)}
        )
        text = str(properties.get(_QUERY_ID))
        if text.isdecimal() and len(text) < 19:
            job.query_id = int(text)
            self._query(job.query_id, job.submitted).job_ids.append(job.id)

    def task_ended(self, task: Task, stage: Stage, accumulables: msgspec.Raw) -> None:
        query = None if stage.query_id is None else self._app.queries.get(stage.query_id)
        at = stage.id, stage.attempt, task.id
        for each in _decode(accumulables):
            if each.metadata == "sql":
                if query and task.succeeded and (value := _whole(each.update)) is not None:
                    _record(query, each.id, value, at)
                    stage.sql_metric_ids.add(each.id)
            elif _is_users(each):
                task.accumulators += (_accumulator(each),)

    def stage_completed(self, stage: Stage, accumulables: msgspec.Raw) -> None:
        stage.accumulators = tuple(_accumulator(each) for each in _decode(accumulables) if _is_users(each))

    def _query(self, query_id: int, time: float) -> Query:
        if query_id not in self._app.queries:
            self._app.queries[query_id] = Query(query_id, "", time)
        return self._app.queries[query_id]

    def _shared(self, found: schema.Strings) -> dict[str, str]:
        """Settings seldom change from one job to the next, so equal ones are held once."""
        if not found:
            return {}
        settings = redact_settings({key: str(value) for key, value in found.items()}, self._redaction_regex)
        if settings != self._last_settings:
            self._last_settings = settings
        return self._last_settings


def _is_query_id(key: str) -> bool:
    return key.endswith((".id", ".execution.parent"))


def _decode(accumulables: msgspec.Raw) -> list[schema.Accumulable]:
    """A task is worth counting even if its accumulators are not as Spark writes them."""
    try:
        return _ACCUMULABLES.decode(accumulables)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return []


def _whole(update: Any) -> int | None:
    try:
        value = int(update)
    except (TypeError, ValueError, OverflowError):
        return None
    return value if value < 2**63 else None


def _record(query: Query, accumulator_id: int, value: int, at: tuple[int, int, int] | None) -> None:
    if value >= 0:  # a metric that was never set is -1
        values = query.values.get(accumulator_id)
        if values is None:
            values = query.values[accumulator_id] = MetricValues()
        values.add(value, at)


def _is_users(each: schema.Accumulable) -> bool:
    return not each.internal and each.metadata != "sql" and not (each.name or "").startswith("internal.")


def _accumulator(each: schema.Accumulable) -> Accumulator:
    update = None if each.update is None else message(str(each.update))
    return Accumulator(each.id, sys.intern(each.name or ""), update, message(str(each.value)))
