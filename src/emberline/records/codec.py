"""Turns a chunk of records into bytes and back.

The bytes are a pickle, but of a cheaper form than the records themselves. Pickle's cost is mostly its memo, which
takes an entry for every tuple and string; so tuples are split into columns, and a column of strings, or of small
arrays, is joined into one. Unpickling gives the records back, with tuples still as `Rows`.
"""

from __future__ import annotations

import pickle
from array import array
from itertools import accumulate, chain, pairwise, repeat
from typing import Any

from emberline.errors import TaskAbortError
from emberline.records import arrays, pickling
from emberline.records.chunks import Chunk, Grouped, Rows
from emberline.records.shapes import ATOMS, is_named_tuple, only_type, transpose

_WORTH_PACKING = 32
_SEPARATOR = "\0"
_MAX_DEPTH = 8


class UnpicklableRecordError(TaskAbortError, pickle.PicklingError):
    """In a task it fails the job at once; on the driver it is the PicklingError that PySpark raises."""


def dumps(chunk: Chunk) -> bytes:
    if len(chunk) < _WORTH_PACKING and _is_plain(chunk):
        return pickle.dumps(chunk, pickle.HIGHEST_PROTOCOL)
    try:
        return pickling.dumps(_pack(chunk, 0))
    except (pickle.PicklingError, TypeError) as error:
        raise UnpicklableRecordError(
            f"A record cannot be pickled: {error}. Records travel between processes, so turn generators and views "
            "into lists, and keep files, locks and connections out of them."
        ) from error


def loads(data: bytes) -> Chunk:
    chunk: Chunk = pickle.loads(data)
    return chunk


class _Call:
    """Unpickles as `function(*arguments)`."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self.call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self.call


def _is_plain(chunk: Chunk) -> bool:
    """Whether the standard pickler will do, which is far quicker to set up."""
    return all(map(_is_plain, chunk.columns)) if type(chunk) is Rows else ATOMS.issuperset(map(type, chunk))


def _pack(column: Chunk, depth: int) -> Any:
    if isinstance(column, Grouped):
        return _Call(Grouped, _pack(column.columns[0], depth + 1), _pack_groups(column.columns[1], depth + 1))
    if isinstance(column, Rows):
        return _Call(Rows, *[_pack(part, depth + 1) for part in column.columns])
    if len(column) < _WORTH_PACKING or isinstance(column, range | array) or depth >= _MAX_DEPTH:
        return column
    first = type(column[0])
    if not _gains_by_packing(first) or only_type(column) is not first:
        return column
    if first is str:
        return _pack_strings(column)
    if not issubclass(first, tuple):
        stacked = arrays.stack(column)
        return column if stacked is None else _Call(arrays.unstack, stacked)
    columns = transpose(column)
    if columns is None:
        return column
    rows = _pack(Rows(*columns), depth)
    return rows if first is tuple else _Call(_name_rows, first, rows)


def _gains_by_packing(kind: type) -> bool:
    return kind is str or kind is tuple or is_named_tuple(kind) or arrays.is_array(kind) or arrays.is_scalar(kind)


def _pack_groups(groups: Chunk, depth: int) -> Any:
    if not (groups and groups[0] and _gains_by_packing(type(groups[0][0]))):
        return groups
    return _Call(_regroup, _pack(list(chain.from_iterable(groups)), depth), list(map(len, groups)))


def _pack_strings(column: Chunk) -> Any:
    sample = column[:64]
    if 2 * len(set(map(id, sample))) <= len(sample):
        return column  # few objects, often repeated: here the memo pays, and they stay shared when loaded
    text = _SEPARATOR.join(column)
    return _Call(_split, text) if text.count(_SEPARATOR) == len(column) - 1 else column


def _split(text: str) -> list[str]:
    return text.split(_SEPARATOR)


def _regroup(values: Chunk, lengths: list[int]) -> list[list[Any]]:
    flat = list(values)
    return [flat[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]


def _name_rows(kind: type[tuple[Any, ...]], rows: Rows) -> list[Any]:
    return list(map(tuple.__new__, repeat(kind), rows))
