"""Columns of numbers as `array`s, and NumPy's view of them. Import this only if `arrays.numpy_pays`.

A chunk never holds NumPy's own arrays, whose items are not Python's numbers. So any process can read any chunk.
"""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from emberline.records.chunks import Chunk, Rows, picker, put_together, take_apart
from emberline.records.shapes import INTEGER_CODES, as_rows, is_packed, only_type, pack

Vector = np.ndarray[Any, Any]

_LIMITS = {code: (int(np.iinfo(code).min), int(np.iinfo(code).max)) for code in INTEGER_CODES}


def view(column: Chunk) -> Vector | None:
    """The numbers of an array or a range, if it is one. They may be shared with the cache: never change them."""
    if is_packed(column):
        return np.frombuffer(column, column.typecode)
    if type(column) is range and max(abs(column.start), abs(column.stop), abs(column.step)) < 1 << 62:
        return np.arange(len(column), dtype=np.int64) * column.step + column.start
    return None


def convert(column: Chunk) -> Vector | None:
    """Like `view`, and it also packs a column that is all floats, all bools or all integers of up to 64 bits."""
    if isinstance(column, range | array):
        return view(column)
    kind = only_type(column)
    return np.frombuffer(bytes(column), np.bool_) if kind is bool else view(pack(column, kind, "q") or ())


def as_column(vector: Vector, bounds: tuple[int, int] | None = None) -> Chunk:
    """With `bounds`, integers get the narrowest type that holds those."""
    if vector.dtype.kind == "b":
        flags: list[bool] = vector.tolist()
        return flags
    code = "q" if vector.dtype.char == "l" else vector.dtype.char
    if bounds and code != "d":
        code = next(code for code, (low, high) in _LIMITS.items() if low <= bounds[0] and bounds[1] <= high)
    column = array(code)
    column.frombytes(np.ascontiguousarray(vector, code).data.cast("B"))
    return column


def pack_fields(chunk: Chunk) -> Chunk | None:
    """The same records, if they are numbers or tuples of them, with every field packed."""
    chunk = as_rows(chunk)
    if type(chunk) is Rows:
        columns = [column for column in map(pack_fields, chunk.columns) if column is not None]
        return Rows(*columns) if len(columns) == len(chunk.columns) else None
    vector = convert(chunk)
    if vector is None or vector.dtype.kind == "b":
        return None
    floats = vector.dtype.kind == "f"
    if floats and np.isnan(vector).any():  # as keys, NaNs are told apart by identity
        return None
    if is_packed(chunk):
        return chunk
    return as_column(vector, None if floats else (int(vector.min()), int(vector.max())))


def take(chunk: Chunk, positions: Vector, *, unpacked: bool = False) -> Chunk:
    fields: list[Chunk] = []
    layout, pick = take_apart(chunk, fields), None
    for index, field in enumerate(fields):
        if (vector := view(field)) is not None:
            fields[index] = vector[positions].tolist() if unpacked else as_column(vector[positions])
        else:
            pick = pick or picker(positions.tolist())
            fields[index] = pick(field)
    return put_together(layout, iter(fields))


def concatenate(chunks: Sequence[Chunk]) -> Chunk:
    """One chunk for several, in columns and packed as far as they all are."""
    if len(chunks) == 1:
        return chunks[0]
    rows = [chunk for chunk in chunks if isinstance(chunk, Rows)]
    if len(rows) == len(chunks) and len({(type(chunk), len(chunk.columns)) for chunk in rows}) == 1:
        return type(rows[0])(*map(concatenate, zip(*[chunk.columns for chunk in rows], strict=True)))
    vectors = [vector for chunk in chunks if (vector := view(chunk)) is not None]
    if len(vectors) == len(chunks) and len({vector.dtype.kind == "f" for vector in vectors}) == 1:
        return as_column(np.concatenate(vectors))
    whole: list[Any] = []
    for chunk in chunks:
        whole += chunk
    return whole


def summable(column: Chunk) -> Vector | None:
    """The column, if it is packed integers of which any sum fits 64 bits."""
    vector = view(column)
    if vector is None or vector.dtype.kind == "f" or max(-int(vector.min()), int(vector.max())) * len(vector) >> 63:
        return None
    return vector.astype(np.int64, copy=False)


def subtotals(column: Chunk) -> Chunk:
    """Records that have the same sum: just one, if they are `summable`."""
    vector = summable(column)
    return column if vector is None else [int(vector.sum())]
