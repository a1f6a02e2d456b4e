"""Turns a chunk of records into bytes and back.

The bytes are a pickle, but of a cheaper form than the records themselves. Pickle's cost is mostly its memo, which
takes an entry for every tuple and string; so tuples are split into columns, and a column of strings is joined into
one. Unpickling gives the records back, with tuples still as `Rows`.
"""

from __future__ import annotations

import pickle
from array import array
from itertools import repeat
from typing import Any

import cloudpickle

from emberline.errors import TaskAbortError
from emberline.records.chunks import Chunk, Rows
from emberline.records.shapes import is_named_tuple, only_type, transpose

_WORTH_PACKING = 32
_SEPARATOR = "\0"
_MAX_DEPTH = 8


class UnpicklableRecordError(TaskAbortError, pickle.PicklingError):
    """In a task it fails the job at once; on the driver it is the PicklingError that PySpark raises."""


def dumps(chunk: Chunk) -> bytes:
    try:
        data: bytes = cloudpickle.dumps(_pack(chunk, 0), pickle.HIGHEST_PROTOCOL)
    except (pickle.PicklingError, TypeError) as error:
        raise UnpicklableRecordError(
            f"A record cannot be pickled: {error}. Records travel between processes, so turn generators and views "
            "into lists, and keep files, locks and connections out of them."
        ) from error
    return data


def loads(data: bytes) -> Chunk:
    chunk: Chunk = pickle.loads(data)
    return chunk


class _Call:
    """Unpickles as `function(*arguments)`."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self.call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self.call


def _pack(column: Chunk, depth: int) -> Any:
    if isinstance(column, Rows):
        return _Call(type(column), *[_pack(part, depth + 1) for part in column.columns])
    if len(column) < _WORTH_PACKING or isinstance(column, range | array) or depth >= _MAX_DEPTH:
        return column
    first = type(column[0])
    if not (first is str or first is tuple or is_named_tuple(first)) or only_type(column) is not first:
        return column
    if first is str:
        return _pack_strings(column)
    columns = transpose(column)
    if columns is None:
        return column
    rows = _pack(Rows(*columns), depth)
    return rows if first is tuple else _Call(_name_rows, first, rows)


def _pack_strings(column: Chunk) -> Any:
    sample = column[:64]
    if 2 * len(set(map(id, sample))) <= len(sample):
        return column  # few objects, often repeated: here the memo pays, and they stay shared when loaded
    text = _SEPARATOR.join(column)
    return _Call(_split, text) if text.count(_SEPARATOR) == len(column) - 1 else column


def _split(text: str) -> list[str]:
    return text.split(_SEPARATOR)


def _name_rows(kind: type[tuple[Any, ...]], rows: Rows) -> list[Any]:
    return list(map(tuple.__new__, repeat(kind), rows))
