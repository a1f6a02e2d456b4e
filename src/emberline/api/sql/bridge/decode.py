"""Arrow's arrays as the records that `df.rdd` gives. They are typed columns wherever a batch has a layout for them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from emberline.api.sql.bridge.schemas import runs_in_utc, types
from emberline.api.values.row import Row, _create_row
from emberline.errors import UnsupportedError
from emberline.records import arrow
from emberline.records.batch import Batch, Lists, Nulls, Objects, Structs
from emberline.records.convert import Misfit, typed
from emberline.records.types import type_of

_DATETIME = type_of(datetime.min)


def rows(arrays: Sequence[pa.Array], length: int, schema: Any) -> Batch:
    if not schema.fields:
        return Objects([_create_row([], ()) for _ in range(length)])
    columns = [column(array, field.dataType) for array, field in zip(arrays, schema.fields, strict=False)]
    return Structs(columns, Row, tuple(schema.names))


def column(array: pa.Array, spark_type: Any) -> Batch:
    if array.null_count == len(array):
        return Nulls(len(array))
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if isinstance(spark_type, types.UserDefinedType):
        return _each(spark_type.deserialize, column(array, spark_type.sqlType()))
    if isinstance(spark_type, types.DecimalType | types.TimeType):
        return Objects(array.to_pylist())
    return arrow.with_nulls_of(array, _values(array, spark_type))


def _values(array: pa.Array, spark_type: Any) -> Batch:
    """With a filler for each null."""
    if isinstance(spark_type, types.BooleanType):
        return arrow.numbers(arrow.raw_values(array, np.uint8), "B")
    if isinstance(spark_type, types.IntegralType):
        sign = "u" if pa.types.is_unsigned_integer(array.type) else "i"
        return arrow.numbers(arrow.raw_values(array, f"{sign}{array.type.byte_width}"))
    if isinstance(spark_type, types.FloatType | types.DoubleType):
        return arrow.numbers(arrow.raw_values(array, f"f{array.type.byte_width}"), "d")
    if isinstance(spark_type, types.StringType | types.CharType | types.VarcharType | types.BinaryType):
        return arrow.strings(array, bytes if isinstance(spark_type, types.BinaryType) else str)
    if isinstance(spark_type, types.DateType):
        return arrow.dates(arrow.raw_values(array.cast(pa.date32()), np.int32).astype(np.int64))
    if isinstance(spark_type, types.TimestampType | types.TimestampNTZType):
        return _timestamps(_microseconds(array), spark_type)
    if isinstance(spark_type, types.DayTimeIntervalType):
        return arrow.timedeltas(_microseconds(array))
    if isinstance(spark_type, types.StructType):
        return rows(list(map(array.field, range(len(spark_type)))), len(array), spark_type)
    if isinstance(spark_type, types.ArrayType):
        if not (pa.types.is_list(array.type) or pa.types.is_large_list(array.type)):
            array = array.cast(pa.large_list(array.type.value_field))
        edges = arrow.offsets(array)
        return Lists(edges, column(array.values[edges[0] : edges[-1]], spark_type.elementType))
    if isinstance(spark_type, types.MapType):
        edges = arrow.offsets(array)
        entries = array.values[edges[0] : edges[-1]]
        pairs = Structs([column(entries.field(0), spark_type.keyType), column(entries.field(1), spark_type.valueType)])
        return Objects(list(map(dict, Lists(edges, pairs))))
    if isinstance(spark_type, types.VariantType):
        parts = Structs([arrow.strings(array.field(name), bytes) for name in ("value", "metadata")])
        return Objects([types.VariantVal(*each) for each in parts])
    raise UnsupportedError(f"A column of {spark_type.simpleString()} cannot go to an RDD. Cast it to a string first.")


def _microseconds(array: pa.Array) -> Any:
    values, unit = arrow.raw_values(array, np.int64), getattr(array.type, "unit", "us")
    return values // 1000 if unit == "ns" else values * {"s": 1_000_000, "ms": 1000, "us": 1}[unit]


def _timestamps(microseconds: Any, spark_type: Any) -> Batch:
    if isinstance(spark_type, types.TimestampNTZType) or runs_in_utc():
        return arrow.datetimes(microseconds)
    local = list(map(spark_type.fromInternal, microseconds.tolist()))
    with suppress(Misfit):  # a time that the clocks show twice has no layout
        return typed(local, _DATETIME)
    return Objects(local)


def _each(function: Callable[[Any], Any], values: Batch) -> Batch:
    return Objects([None if value is None else function(value) for value in values])
