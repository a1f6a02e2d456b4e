"""Turns a batch into bytes and back.

The bytes are a pickle, in which typed columns are their buffers. Python objects take a cheaper form than they would in
a list. Pickle's cost is mostly its memo, which takes an entry for every tuple and string; so tuples are split into
columns, and a column of strings, or of small arrays, is joined into one.

Checkpoints store these bytes, which name the classes of batches and the functions that decode. Those keep their names.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, chain, pairwise, repeat, starmap
from typing import Any

from emberline.errors import TaskAbortError
from emberline.records import arrays, pickling
from emberline.records.batch import (
    Batch,
    Groups,
    Lists,
    Nullables,
    Nulls,
    Numbers,
    Objects,
    Strings,
    Structs,
    batch_of,
    items_of,
)
from emberline.records.chunks import Rows
from emberline.records.shapes import ATOMS, is_library_value, only_type, transpose
from emberline.records.tuples import columns_of
from emberline.records.types import is_named_tuple

_WORTH_JOINING = 32
_SEPARATOR = "\0"
_MAX_DEPTH = 8


class UnpicklableRecordError(TaskAbortError, pickle.PicklingError):
    """In a task it fails the job at once; on the driver it is the PicklingError that PySpark raises."""


def dumps(records: Sequence[Any]) -> bytes:
    if len(records) < _WORTH_JOINING and (plain := _as_plain(records)) is not None:
        return pickle.dumps(plain, pickle.HIGHEST_PROTOCOL)
    if isinstance(records, Structs):
        records = _sharing(records, [])
    if _is_only_buffers(records):
        return pickle.dumps(records, pickle.HIGHEST_PROTOCOL)
    with explaining_failure():
        return pickling.dumps(_encode(records, 0))


@contextmanager
def explaining_failure() -> Iterator[None]:
    try:
        yield
    except (pickle.PicklingError, TypeError) as error:
        raise UnpicklableRecordError(
            f"A record cannot be pickled: {error}. Records travel between processes, so turn generators and views "
            "into lists, and keep files, locks and connections out of them."
        ) from error


def loads(data: bytes) -> Batch:
    return batch_of(pickle.loads(data))


class _Call:
    """Unpickles as `function(*arguments)`."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self.call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self.call


def _is_only_buffers(column: Sequence[Any]) -> bool:
    """Whether it has no object, and no class of the user's, so that the standard pickler will do."""
    if isinstance(column, Structs):
        return column.kind in (tuple, dict) and all(map(_is_only_buffers, column.columns))
    return (
        _is_only_buffers(column.items)
        if isinstance(column, Lists | Nullables)
        else isinstance(column, Numbers | Strings | Nulls)
    )


def _sharing(column: Batch, earlier: list[Numbers | Strings]) -> Batch:
    """Columns with the same bytes become one object, and so go once. A sort's key is often a field of its record."""
    if isinstance(column, Structs):
        return Structs([_sharing(part, earlier) for part in column.columns], column.kind, column.names)
    if isinstance(column, Strings) or (isinstance(column, Numbers) and column.type is int):
        for other in earlier:
            if column.__reduce__() == other.__reduce__():
                return other
        earlier.append(column)
    return column


def _as_plain(records: Sequence[Any]) -> Any:
    """A form for the standard pickler, which is far quicker to set up, or None if that will not do."""
    if columns := columns_of(records):
        parts = list(map(_as_plain, columns))
        return None if None in parts else _Call(Rows, *parts)
    if isinstance(records, Batch) and type(records) is not Objects and type(records) is not Numbers:
        return None
    return items if ATOMS.issuperset(map(type, items := items_of(records))) else None


def _encode(column: Sequence[Any], depth: int) -> Any:
    """Something that unpickles as a sequence of these records."""
    if isinstance(column, Structs):
        rows = _Call(Rows, *[_encode(part, depth + 1) for part in column.columns])
        return rows if column.kind is tuple else _Call(_as_structs, rows, column.kind, column.names)
    if isinstance(column, Groups):
        return _Call(Groups, _encode_groups(column.items, depth))
    if isinstance(column, Lists):
        return _Call(Lists, column.offsets, _Call(batch_of, _encode(column.items, depth + 1)), column.kind)
    if isinstance(column, Objects):
        column = column.items
    if isinstance(column, Batch) or len(column) < _WORTH_JOINING or depth >= _MAX_DEPTH:
        return column
    encode = _encoder_for(type(column[0]))
    return column if encode is None or only_type(column) is None else encode(column, depth)


def _encoder_for(kind: type) -> Callable[[Sequence[Any], int], Any] | None:
    if kind is str:
        return _encode_strings
    if kind is tuple or is_named_tuple(kind):
        return _encode_tuples
    if arrays.is_array(kind) or arrays.is_scalar(kind):
        return _encode_arrays
    return _encode_library_values if is_library_value(kind) else None


def _encode_tuples(column: Sequence[Any], depth: int) -> Any:
    columns, kind = transpose(column), type(column[0])
    if columns is None:
        return column
    rows = _encode(Rows(*columns), depth)
    return rows if kind is tuple else _Call(_name_rows, kind, rows)


def _encode_arrays(column: Sequence[Any], _: int) -> Any:
    stacked = arrays.stack(column)
    return column if stacked is None else _Call(arrays.unstack, stacked)


def _encode_library_values(column: Sequence[Any], depth: int) -> Any:
    """Each pickles as a call of its class, so only the arguments need go."""
    arguments = [value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)[1] for value in column]
    return _Call(_call_each, type(column[0]), _encode(arguments, depth))


def _encode_groups(groups: Sequence[Any], depth: int) -> Any:
    if not (groups and groups[0] and _encoder_for(type(groups[0][0]))):
        return groups
    return _Call(_regroup, _encode(list(chain.from_iterable(groups)), depth), list(map(len, groups)))


def _encode_strings(column: Sequence[Any], _: int) -> Any:
    sample = column[:64]
    if 2 * len(set(map(id, sample))) <= len(sample):
        return column  # few objects, often repeated: here the memo pays, and they stay shared when loaded
    text = _SEPARATOR.join(column)
    return _Call(_split, text) if text.count(_SEPARATOR) == len(column) - 1 else column


def _split(text: str) -> list[str]:
    return text.split(_SEPARATOR)


def _regroup(values: Sequence[Any], lengths: list[int]) -> list[list[Any]]:
    flat = list(values)
    return [flat[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]


def _call_each(function: Callable[..., Any], arguments: Sequence[Any]) -> list[Any]:
    return list(starmap(function, arguments))


def _as_structs(rows: Structs, kind: type, names: tuple[str, ...]) -> Structs:
    return Structs(rows.columns, kind, names)


def _name_rows(kind: type[tuple[Any, ...]], rows: Batch) -> list[Any]:
    return list(map(tuple.__new__, repeat(kind), rows))
