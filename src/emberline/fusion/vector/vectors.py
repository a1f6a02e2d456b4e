"""NumPy's view of columns of numbers. A batch never holds NumPy's own arrays, so any process can read any batch."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from emberline.records.batch import Batch, Numbers, Objects, Structs
from emberline.records.convert import Misfit, typed
from emberline.records.shapes import in_columns
from emberline.records.tuples import columns_of

Vector = np.ndarray[Any, Any]


def view(column: Batch) -> Vector | None:
    """The integers or floats of a typed column. They may be shared with the cache: never change them."""
    if not isinstance(column, Numbers) or column.type is bool:
        return None
    values = column.values
    if isinstance(values, range):
        return np.arange(len(values), dtype=np.int64) * values.step + values.start
    return np.frombuffer(values, values.typecode)


def convert(column: Batch) -> Vector | None:
    """Like `view`, and also for objects that are all floats, all bools or all integers of up to 64 bits."""
    kind = type(column[0])
    with suppress(Misfit):
        if kind in (int, float, bool) and isinstance(numbers := typed(column, kind), Numbers):
            return np.array(numbers.values, np.bool_) if kind is bool else view(numbers)
    return None


def as_array(vector: Vector) -> array[Any]:
    code = {"b": "B", "f": "d"}.get(vector.dtype.kind, "q")
    values = array(code)
    values.frombytes(np.ascontiguousarray(vector, code).data.cast("B"))
    return values


def as_vector(numbers: Sequence[int]) -> Vector:
    return np.asarray(memoryview(numbers) if isinstance(numbers, bytes) else numbers)


def as_keys(batch: Batch) -> Batch | None:
    """The same records, if they are numbers or tuples of them, with every field typed."""
    batch = in_columns(batch)
    if columns := columns_of(batch):
        parts = [part for part in map(as_keys, columns) if part is not None]
        return Structs(parts) if len(parts) == len(columns) else None
    vector = convert(batch)
    # As keys, NaNs are told apart by identity.
    if vector is None or vector.dtype.kind == "b" or (vector.dtype.kind == "f" and np.isnan(vector).any()):
        return None
    return Numbers(as_array(vector)) if isinstance(batch, Objects) else batch


def take(batch: Batch, positions: Vector) -> Batch:
    if isinstance(batch, Structs):
        return Structs([take(column, positions) for column in batch.columns], batch.kind, batch.names)
    vector = view(batch)
    return batch.take(positions.tolist()) if vector is None else Numbers(as_array(vector[positions]))


def summable(column: Batch) -> Vector | None:
    """The column, if it is typed integers of which any sum fits 64 bits."""
    vector = view(column)
    if vector is None or vector.dtype.kind == "f" or max(-int(vector.min()), int(vector.max())) * len(vector) >> 63:
        return None
    return vector
