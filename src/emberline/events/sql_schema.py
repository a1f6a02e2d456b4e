"""The lines that Spark SQL adds to an event log. Emberline reads them and writes none."""

from __future__ import annotations

from msgspec import Raw, Struct

from emberline.events.schema import Long, Millis, Strings

_PACKAGE = "org.apache.spark.sql.execution.ui.SparkListener"


class PlanMetric(Struct, frozen=True, gc=False, rename="camel"):
    name: str
    accumulator_id: int
    metric_type: str = "sum"  # or size, timing (ms), nsTiming, average; a data source may add its own


class PlanInfo(Struct, frozen=True, rename="camel"):
    node_name: str
    simple_string: str = ""
    children: tuple[PlanInfo, ...] = ()
    metadata: Strings | None = None
    metrics: tuple[PlanMetric, ...] = ()


class SqlEvent(Struct, frozen=True, rename="camel", tag_field="Event", tag=(_PACKAGE + "{}").format):
    execution_id: int


class SQLAdaptiveExecutionUpdate(SqlEvent, frozen=True):
    physical_plan_description: str | None = None
    spark_plan_info: Raw = Raw(b"null")  # a PlanInfo. Most are replaced before anyone looks, so it is decoded late.


class SQLExecutionStart(SQLAdaptiveExecutionUpdate, frozen=True):
    root_execution_id: int | None = None
    query_id: str | None = None
    description: str | None = None
    details: str | None = None
    time: Millis = 0
    modified_configs: Strings | None = None


class SQLExecutionEnd(SqlEvent, frozen=True):
    time: Millis = 0
    error_message: str | None = None


class DriverAccumUpdates(SqlEvent, frozen=True):
    accum_updates: tuple[tuple[int, Long], ...] = ()
