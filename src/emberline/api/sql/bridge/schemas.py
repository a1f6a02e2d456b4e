"""Spark's types, which are the client's classes, and the type of an RDD's records."""

from __future__ import annotations

import time
from collections.abc import Callable, Sized
from functools import partial
from typing import TYPE_CHECKING, Any

from emberline.api.sql import client
from emberline.errors import PySparkValueError

if TYPE_CHECKING:
    from emberline.api.rdd import RDD

types = client.load("sql.types")

_MOST_ROWS_TRIED = 100


def infer(rdd: RDD[Any], names: list[str] | None, ratio: float | None, setting: Callable[[str], str | None]) -> Any:
    """From a sample or, with no `ratio`, from as few of the first records as leave no field's type unknown."""
    first = rdd.first()
    if isinstance(first, Sized) and not len(first):
        raise PySparkValueError(errorClass="CANNOT_INFER_EMPTY_SCHEMA", messageParameters={})

    def is_on(key: str) -> bool:
        return str(setting(f"spark.sql.pyspark.{key}.enabled")).lower() == "true"

    schema_of = partial(
        types._infer_schema,
        names=names,
        infer_dict_as_struct=is_on("inferNestedDictAsStruct"),
        infer_array_from_first_element=is_on("legacy.inferArrayTypeFromFirstElement"),
        infer_map_from_first_pair=is_on("legacy.inferMapTypeFromFirstPair"),
        prefer_timestamp_ntz=str(setting("spark.sql.timestampType")).upper() == "TIMESTAMP_NTZ",
    )
    if ratio is not None:
        return (rdd.sample(False, float(ratio)) if ratio < 0.99 else rdd).map(schema_of).reduce(types._merge_type)
    schema = schema_of(first)
    for record in rdd.take(_MOST_ROWS_TRIED)[1:] if types._has_nulltype(schema) else ():
        if not types._has_nulltype(schema := types._merge_type(schema, schema_of(record))):
            break
    if types._has_nulltype(schema):
        raise PySparkValueError(
            f"Some types cannot be told from the first {_MOST_ROWS_TRIED} records, which give "
            f"{schema.simpleString()}. Pass a schema, or a samplingRatio.",
            errorClass="CANNOT_DETERMINE_TYPE",
        )
    return schema


def renamed(schema: Any, names: list[str]) -> Any:
    """Fields beyond `names` keep theirs."""
    if len(names) > len(schema):
        raise PySparkValueError(
            f"{len(names)} column names were given, and the records have {len(schema)} fields.",
            errorClass="AXIS_LENGTH_MISMATCH",
        )
    fields = zip([*names, *schema.names[len(names) :]], schema.fields, strict=True)
    return types.StructType([types.StructField(name, it.dataType, it.nullable, it.metadata) for name, it in fields])


def plain_names(count: int) -> list[str]:
    """For the columns of a file. A DataFrame's own names may repeat, or hold what a format does not allow."""
    return [f"c{position}" for position in range(count)]


def runs_in_utc() -> bool:
    """In Spark, a datetime with no zone is in that of the Python process."""
    return time.tzname == ("UTC", "UTC") and not time.timezone
