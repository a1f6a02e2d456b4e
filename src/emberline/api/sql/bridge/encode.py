"""An RDD's records as Arrow's arrays of a given schema, with Spark's checks and conversions.

Each column is first taken to be plainly of its type, which is checked for the whole column at once. Only if it is not
are the batch's records verified one by one, by the client's own verifier. A value that then still has the wrong
type becomes null, as in Spark.
"""

from __future__ import annotations

import reprlib
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import ROUND_HALF_UP, Context, Decimal, InvalidOperation
from itertools import accumulate, chain, repeat
from operator import is_not, methodcaller
from typing import Any

import numpy as np
import pyarrow as pa

from emberline.api.sql.bridge.schemas import runs_in_utc, types
from emberline.errors import PySparkTypeError, PySparkValueError, UnsupportedError
from emberline.records import arrow
from emberline.records.batch import Batch, Lists, Nullables, Numbers, Strings, Structs, items_of
from emberline.records.convert import Misfit, filler, typed
from emberline.records.shapes import types_of
from emberline.records.types import Type, type_of

_DATE, _DATETIME = type_of(date.min), type_of(datetime.min)
_NONE = type(None)
_TEXT = types.StringType | types.CharType | types.VarcharType

Values = Sequence[Any]
Flags = Any
"""A NumPy array of bools, or None if all are true."""


class Encoder:
    """`schema` is that of the records, and `arrow_schema` that of the file. `bare` records are the one field."""

    def __init__(self, schema: Any, arrow_schema: pa.Schema, *, verify: bool, inferred: bool, bare: bool) -> None:
        self._schema, self.arrow_schema = schema, arrow_schema
        self._verify, self._inferred, self._bare = verify, inferred, bare
        self._unverified: Values = ()

    def encode(self, records: Batch) -> pa.RecordBatch:
        self._unverified = records if self._verify else ()
        fields = [records] if self._bare else self._fields(self._present(records, False, None)[0], self._schema)
        arrays = self._arrays(fields, self._schema, self.arrow_schema, None)
        return pa.RecordBatch.from_arrays(arrays, schema=self.arrow_schema)

    def _doubt(self) -> None:
        """Raises Spark's error for the first record that has one."""
        records, self._unverified = self._unverified, ()
        if records:
            top = (self._schema[0].dataType, True, "field value") if self._bare else (self._schema,)
            verify = types._make_type_verifier(*top)
            for record in records:
                verify(record)

    def _arrays(self, fields: Sequence[Values], struct: Any, layout: Any, reached: Flags) -> list[pa.Array]:
        parts = zip(fields, struct.fields, layout, strict=True)
        return [self._array(values, field.dataType, slot, reached) for values, field, slot in parts]

    def _array(self, values: Values, spark_type: Any, slot: pa.Field, reached: Flags) -> pa.Array:
        """`reached` is false inside a null struct, where any value will do."""
        if isinstance(spark_type, types.UserDefinedType):
            if any(getattr(kind, "__UDT__", None) != spark_type for kind in types_of(values) - {_NONE}):
                self._doubt()
            return self._array(_each(spark_type.serialize, values), spark_type.sqlType(), slot, reached)
        values, valid = self._present(values, slot.nullable, reached)
        if isinstance(spark_type, types.NullType):
            if valid is None or valid.any():
                self._doubt()
            return pa.nulls(len(values))
        if isinstance(spark_type, types.StructType):
            children = self._arrays(self._fields(values, spark_type), spark_type, slot.type, valid)
            return pa.Array.from_buffers(slot.type, len(values), [arrow.bitmap(valid)], children=children)
        if isinstance(spark_type, types.ArrayType | types.MapType):
            return self._container(values, spark_type, slot, valid)
        with suppress(Misfit):
            return _plain(values, spark_type, slot.type, valid)
        self._doubt()
        converted = _each(_converter(spark_type, slot.type), values)
        return _plain(converted, spark_type, slot.type, self._present(converted, slot.nullable, reached)[1])

    def _present(self, values: Values, nullable: bool, reached: Flags) -> tuple[Values, Flags]:
        """The values, and which are not None. Nulls keep a place: as None, or as a typed column's filler."""
        valid = None
        if isinstance(values, Nullables):
            valid = np.asarray(values.valid).astype(bool)
            values = values.items
        if _NONE in types_of(values):
            values = items_of(values)
            own = np.fromiter(map(is_not, values, repeat(None)), bool, len(values))
            valid = own if valid is None else valid & own
        if valid is not None and not nullable and not (valid if reached is None else valid | ~reached).all():
            self._doubt()
            raise PySparkValueError(
                "A record or field that cannot be null is None, or is not of its type.", errorClass="FIELD_NOT_NULLABLE"
            )
        if reached is not None:
            valid = reached if valid is None else valid & reached
        if valid is not None and not isinstance(values, Numbers | Strings) and not valid.all():
            values = [value if is_valid else None for value, is_valid in zip(values, valid.tolist(), strict=True)]
        return values, valid

    def _fields(self, values: Values, struct: Any) -> Sequence[Values]:
        names, width = struct.names, len(struct)
        if isinstance(values, Structs):
            if issubclass(values.kind, tuple) and len(values.columns) == width:
                return values.columns
            if values.kind is dict and set(names) <= set(values.names):
                return [values.columns[values.names.index(name)] for name in names]
        records = items_of(values)
        kinds = types_of(records)
        if kinds == {dict}:
            return [list(map(methodcaller("get", name), records)) for name in names]
        if not (all(issubclass(kind, tuple | list) for kind in kinds) and set(map(len, records)) == {width}):
            records = [self._as_tuple(record, struct) for record in records]
        return list(zip(*records, strict=True)) or [()] * width

    def _as_tuple(self, record: Any, struct: Any) -> Sequence[Any]:
        if record is None:
            return [None] * len(struct)
        if isinstance(record, tuple | list) and len(record) == len(struct):
            return record
        if isinstance(record, dict) or (hasattr(record, "__dict__") and not isinstance(record, tuple | list)):
            return list(map((record if isinstance(record, dict) else vars(record)).get, struct.names))
        self._doubt()
        # Spark's conversions pair values with fields, and so drop those that are left over.
        converts = struct._needSerializeAnyField or (
            self._inferred and any(types._need_converter(field.dataType) for field in struct)
        )
        if isinstance(record, tuple | list) and len(record) > len(struct) and converts:
            return record[: len(struct)]
        raise PySparkValueError(
            f"The record {reprlib.repr(record)} does not have the {len(struct)} fields of {struct.simpleString()}.",
            errorClass="STRUCT_ARRAY_LENGTH_MISMATCH",
        )

    def _container(self, values: Values, spark_type: Any, slot: pa.Field, valid: Flags) -> pa.Array:
        is_map, items = isinstance(spark_type, types.MapType), values
        accepted = (dict,) if is_map else (list, tuple, array)
        if not types_of(values) <= {*accepted, _NONE}:
            self._doubt()
            items = [value if isinstance(value, accepted) else None for value in values]
            valid = self._present(items, slot.nullable, valid)[1]
        if isinstance(items, Lists) and not is_map:
            edges, flat = items.offsets, items.items
        else:
            parts: list[Any] = [({} if is_map else ()) if each is None else each for each in items]
            edges = array("q", accumulate(map(len, parts), initial=0))
            flat = list(chain.from_iterable(parts))  # type: ignore[assignment]
        if is_map:
            keys = self._array(flat, spark_type.keyType, slot.type.key_field, None)
            flat_values = list(chain.from_iterable(each.values() for each in parts))
            mapped = self._array(flat_values, spark_type.valueType, slot.type.item_field, None)
            child = pa.StructArray.from_arrays([keys, mapped], fields=[slot.type.key_field, slot.type.item_field])
        else:
            child = self._array(flat, spark_type.elementType, slot.type.value_field, None)
        buffers = [arrow.bitmap(valid), arrow.narrow_offsets(edges)]
        return pa.Array.from_buffers(slot.type, len(values), buffers, children=[child])


def _converter(spark_type: Any, layout: pa.DataType) -> Callable[[Any], Any]:
    """What Spark makes of a value of any type: one that is plainly of this type, or None."""
    if isinstance(spark_type, types.IntegralType):
        return lambda value: _wrapped(value, layout.bit_width)
    if isinstance(spark_type, _TEXT):
        return _as_text
    if isinstance(spark_type, types.BinaryType):
        return lambda value: value.encode() if isinstance(value, str) else _if(value, bytes | bytearray, bytes)
    if isinstance(spark_type, types.DecimalType):
        return lambda value: value if isinstance(value, Decimal) and not value.is_nan() else None
    if isinstance(spark_type, types.BooleanType | types.FloatType | types.DoubleType):
        kind = bool if isinstance(spark_type, types.BooleanType) else float
        return lambda value: _if(value, kind, kind)

    def refuse(value: Any) -> Any:
        if isinstance(value, types._acceptable_types[type(spark_type)]):
            return value
        raise PySparkTypeError(
            f"A column of {spark_type.simpleString()} cannot hold {reprlib.repr(value)}.",
            errorClass="FIELD_DATA_TYPE_UNACCEPTABLE",
        )

    return refuse


def _plain(values: Values, spark_type: Any, layout: pa.DataType, valid: Flags) -> pa.Array:
    """Raises Misfit unless the values need no conversion."""
    if isinstance(spark_type, _TEXT | types.BinaryType):
        kind = bytes if isinstance(spark_type, types.BinaryType) else str
        return arrow.string_array(layout, _typed(values, kind, valid), valid)
    if isinstance(spark_type, types.BooleanType):
        return arrow.fixed_array(layout, arrow.to_numpy(_typed(values, bool, valid)), valid)
    if isinstance(spark_type, types.IntegralType):
        wide = arrow.to_numpy(_typed(values, int, valid))
        narrow = wide.astype(f"i{layout.byte_width}", copy=False)
        if narrow is not wide and ((narrow != wide) & (True if valid is None else valid)).any():
            raise Misfit
        return arrow.fixed_array(layout, narrow, valid)
    if isinstance(spark_type, types.FloatType | types.DoubleType):
        with np.errstate(over="ignore"):
            floats = arrow.to_numpy(_typed(values, float, valid)).astype(f"f{layout.byte_width}", copy=False)
        return arrow.fixed_array(layout, floats, valid)
    if isinstance(spark_type, types.DecimalType):
        return _decimals(values, spark_type, layout, valid)
    if isinstance(spark_type, types.DatetimeType | types.DayTimeIntervalType):
        return arrow.fixed_array(layout, _times(values, spark_type).astype(f"i{layout.byte_width}"), valid)
    raise UnsupportedError(f"An RDD cannot fill a column of {spark_type.simpleString()}. Pass it as a string.")


def _typed(values: Values, type_: Type, valid: Flags) -> Any:
    if valid is not None and not isinstance(values, Numbers | Strings):
        stand_in = filler(type_)
        values = [stand_in if value is None else value for value in values]
    return typed(values, type_)


def _times(values: Values, spark_type: Any) -> Any:
    if isinstance(values, Structs) and all(isinstance(column, Numbers) for column in values.columns):
        if values.type == _DATE and isinstance(spark_type, types.DateType):
            return arrow.epoch_days(values)
        as_utc = (types.TimestampNTZType, types.TimestampType) if runs_in_utc() else types.TimestampNTZType
        if values.type == _DATETIME and isinstance(spark_type, as_utc):
            return arrow.epoch_microseconds(values)
    if not all(issubclass(kind, (*types._acceptable_types[type(spark_type)], _NONE)) for kind in types_of(values)):
        raise Misfit
    convert = _instant if isinstance(spark_type, types.TimestampType) else spark_type.toInternal
    return np.array([0 if value is None else convert(value) for value in values], np.int64)


def _instant(moment: datetime) -> int:
    """Unlike Spark's conversion, this heeds `fold`, so that a time that the clocks show twice comes back the same."""
    return int(moment.replace(microsecond=0).timestamp()) * 1_000_000 + moment.microsecond


def _decimals(values: Values, spark_type: Any, layout: pa.DataType, valid: Flags) -> pa.Array:
    context, unit = Context(spark_type.precision, ROUND_HALF_UP), Decimal(1).scaleb(-spark_type.scale)
    data = bytearray()
    for value in values:
        if value is not None and (not isinstance(value, Decimal) or value.is_nan()):
            raise Misfit
        try:
            units = int(context.scaleb(context.quantize(value, unit), spark_type.scale)) if value else 0
        except InvalidOperation:
            raise PySparkValueError(
                f"{value} does not fit {spark_type.simpleString()}. Give the column a larger precision.",
                errorClass="NUMERIC_VALUE_OUT_OF_RANGE",
            ) from None
        data += units.to_bytes(16, "little", signed=True)
    return pa.Array.from_buffers(layout, len(values), [arrow.bitmap(valid), pa.py_buffer(data)])


def _each(function: Callable[[Any], Any], values: Values) -> list[Any]:
    return [None if value is None else function(value) for value in values]


def _if(value: Any, accepted: Any, kind: type) -> Any:
    return kind(value) if isinstance(value, accepted) else None


def _wrapped(value: Any, bits: int) -> int | None:
    if not isinstance(value, int) or isinstance(value, bool) or not -(1 << 63) <= value < 1 << 63:
        return None
    return (int(value) + (half := 1 << bits - 1)) % (1 << bits) - half


def _as_text(value: Any) -> str:
    """Half a surrogate pair becomes `?`, as in Java."""
    return str(value).lower() if isinstance(value, bool) else str(value).encode(errors="replace").decode()
