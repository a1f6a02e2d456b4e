"""Turns a chunk of records into bytes and back.

The bytes are a pickle, but of a cheaper form than the records themselves. Pickle's cost is mostly its memo, which
takes an entry for every tuple and string; so tuples are split into columns, and a column of strings, or of small
arrays, is joined into one. Unpickling gives the records back, with tuples still as `Rows`.

Checkpoints store these bytes, which name `Rows` and the functions that unpack. So those have to keep their names.
"""

from __future__ import annotations

import pickle
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate, chain, pairwise, repeat, starmap
from typing import Any

from emberline.errors import TaskAbortError
from emberline.records import arrays, pickling
from emberline.records.chunks import Chunk, Grouped, Rows
from emberline.records.shapes import ATOMS, is_library_value, is_named_tuple, only_type, transpose

_WORTH_PACKING = 32
_SEPARATOR = "\0"
_MAX_DEPTH = 8


class UnpicklableRecordError(TaskAbortError, pickle.PicklingError):
    """In a task it fails the job at once; on the driver it is the PicklingError that PySpark raises."""


def dumps(chunk: Chunk) -> bytes:
    if len(chunk) < _WORTH_PACKING and _is_plain(chunk):
        return pickle.dumps(chunk, pickle.HIGHEST_PROTOCOL)
    with explaining_failure():
        return pickling.dumps(_pack(chunk, 0))


@contextmanager
def explaining_failure() -> Iterator[None]:
    try:
        yield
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
    pack = _packer_for(type(column[0]))
    return column if pack is None or only_type(column) is None else pack(column, depth)


def _packer_for(kind: type) -> Callable[[Chunk, int], Any] | None:
    if kind is str:
        return _pack_strings
    if kind is tuple or is_named_tuple(kind):
        return _pack_tuples
    if arrays.is_array(kind) or arrays.is_scalar(kind):
        return _pack_arrays
    return _pack_library_values if is_library_value(kind) else None


def _pack_tuples(column: Chunk, depth: int) -> Any:
    columns, kind = transpose(column), type(column[0])
    if columns is None:
        return column
    rows = _pack(Rows(*columns), depth)
    return rows if kind is tuple else _Call(_name_rows, kind, rows)


def _pack_arrays(column: Chunk, _: int) -> Any:
    stacked = arrays.stack(column)
    return column if stacked is None else _Call(arrays.unstack, stacked)


def _pack_library_values(column: Chunk, depth: int) -> Any:
    """Each pickles as a call of its class, so only the arguments need go."""
    arguments = [value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)[1] for value in column]
    return _Call(_call_each, type(column[0]), _pack(arguments, depth))


def _pack_groups(groups: Chunk, depth: int) -> Any:
    if not (groups and groups[0] and _packer_for(type(groups[0][0]))):
        return groups
    return _Call(_regroup, _pack(list(chain.from_iterable(groups)), depth), list(map(len, groups)))


def _pack_strings(column: Chunk, _: int) -> Any:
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


def _call_each(function: Callable[..., Any], arguments: Chunk) -> list[Any]:
    return list(starmap(function, arguments))


def _name_rows(kind: type[tuple[Any, ...]], rows: Rows) -> list[Any]:
    return list(map(tuple.__new__, repeat(kind), rows))
