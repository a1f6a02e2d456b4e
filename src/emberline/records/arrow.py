"""Between a batch's columns and Arrow's arrays, a buffer at a time. Only code that has pyarrow imports this."""

from __future__ import annotations

from array import array
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from emberline.records.batch import Batch, Nullables, Numbers, Strings, Structs
from emberline.records.types import declared_fields

_MICROSECONDS_A_DAY = 86_400_000_000
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # of Python's calendar, from 1970


def numbers(values: Any, code: str = "q") -> Numbers:
    """A column for a NumPy array."""
    return Numbers(_array(values, code))


def raw_values(source: pa.Array, dtype: Any) -> Any:
    """The fixed-width values of an array as NumPy's, with 0 for a null."""
    if pa.types.is_boolean(source.type):
        values = _bits(source.buffers()[1], source)
    else:
        values = np.frombuffer(source.buffers()[1] or b"", dtype, len(source), source.offset * np.dtype(dtype).itemsize)
    return np.where(validity(source), values, np.zeros(1, values.dtype)) if source.null_count else values


def validity(source: pa.Array) -> Any:
    return _bits(source.buffers()[0], source)


def with_nulls_of(source: pa.Array, items: Batch) -> Batch:
    return Nullables(_array(validity(source), "B"), items) if source.null_count else items


def strings(source: pa.Array, kind: type) -> Strings:
    if source.type not in (pa.string(), pa.binary(), pa.large_string(), pa.large_binary()):
        source = source.cast(pa.large_binary())
    edges = offsets(source)
    data = source.buffers()[2]
    return Strings(edges, data.slice(edges[0], edges[-1] - edges[0]).to_pybytes() if data else b"", kind)


def offsets(source: pa.Array) -> array[int]:
    """Of strings, lists or maps."""
    is_large = source.type in (pa.large_string(), pa.large_binary()) or pa.types.is_large_list(source.type)
    edges = np.frombuffer(source.buffers()[1], np.int64 if is_large else np.int32, source.offset + len(source) + 1)
    return _array(edges[source.offset :], "q")


def dates(days: Any) -> Structs:
    """For days since 1970."""
    return _structs(date, _calendar(days))


def datetimes(microseconds: Any) -> Structs:
    days, rest = np.divmod(microseconds, _MICROSECONDS_A_DAY)
    seconds, fraction = np.divmod(rest, 1_000_000)
    return _structs(datetime, [*_calendar(days), seconds // 3600, seconds // 60 % 60, seconds % 60, fraction])


def timedeltas(microseconds: Any) -> Structs:
    days, rest = np.divmod(microseconds, _MICROSECONDS_A_DAY)
    return _structs(timedelta, [days, *np.divmod(rest, 1_000_000)])


def to_numpy(column: Numbers) -> Any:
    values = column.values
    return np.arange(values.start, values.stop, values.step) if isinstance(values, range) else np.asarray(values)


def epoch_days(column: Structs) -> Any:
    """Of a column of dates or datetimes."""
    year, month, day = map(to_numpy, column.columns[:3])  # type: ignore[arg-type]
    return ((year - 1970) * 12 + month - 1).astype("M8[M]").astype("M8[D]").astype(np.int64) + day - 1


def epoch_microseconds(column: Structs) -> Any:
    """Of a column of datetimes, as if they were in UTC."""
    hour, minute, second, fraction = map(to_numpy, column.columns[3:])  # type: ignore[arg-type]
    return (((epoch_days(column) * 24 + hour) * 60 + minute) * 60 + second) * 1_000_000 + fraction


def fixed_array(type_: pa.DataType, values: Any, valid: Any) -> pa.Array:
    """`values` must have the type's width. `valid` is a NumPy array of flags, or None if all are."""
    data = bitmap(values) if pa.types.is_boolean(type_) else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(type_, len(values), [bitmap(valid), data])


def string_array(type_: pa.DataType, column: Strings, valid: Any) -> pa.Array:
    buffers = [bitmap(valid), narrow_offsets(column.offsets), pa.py_buffer(column.data)]
    narrow = pa.string() if column.kind is str else pa.binary()
    result = pa.Array.from_buffers(narrow, len(column), buffers)
    return result if type_ == narrow else result.cast(type_)


def narrow_offsets(edges: array[int]) -> pa.Buffer:
    if edges[-1] - edges[0] >= 1 << 31:
        raise OverflowError("A few records hold over 2 GiB in one column, which is more than a DataFrame can take.")
    return pa.py_buffer((np.asarray(edges) - edges[0]).astype(np.int32))


def bitmap(flags: Any) -> pa.Buffer | None:
    return None if flags is None else pa.py_buffer(np.packbits(flags, bitorder="little"))


def _bits(buffer: pa.Buffer, source: pa.Array) -> Any:
    end = source.offset + len(source)
    return np.unpackbits(np.frombuffer(buffer or b"", np.uint8), count=end, bitorder="little")[source.offset :]


def _array(values: Any, code: str) -> array[Any]:
    return array(code, values.astype(code, copy=False).tobytes())


def _calendar(days: Any) -> list[Any]:
    if len(days) and not _FIRST_DAY <= days.min() <= days.max() <= _LAST_DAY:
        raise ValueError("A date is outside the years 1 to 9999, so Python cannot hold it. Cast it to a string first.")
    months = days.astype("M8[D]").astype("M8[M]")
    count = months.astype(np.int64)
    return [count // 12 + 1970, count % 12 + 1, days - months.astype("M8[D]").astype(np.int64) + 1]


def _structs(kind: type, fields: list[Any]) -> Structs:
    return Structs(list(map(numbers, fields)), kind, declared_fields(kind) or ())
