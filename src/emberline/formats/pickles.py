"""The files of `saveAsPickleFile`, as PySpark writes them.

Each is a SequenceFile with no keys. A value is a Java-serialized `byte[][]` of up to ten pickles, and each pickle is a
list of records. Pickles name Emberline's classes by their PySpark paths, so that either engine can load them.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

import cloudpickle

from emberline.formats.blocks import Cursor, FormatError
from emberline.formats.input import InputFile
from emberline.formats.sequence import Layout, encode_pairs, read_raw_pairs
from emberline.formats.writables import BYTES, NULL
from emberline.records.result_iterable import ResultIterable

T = TypeVar("T")

# Java's stream header and its descriptions of byte[][] and of byte[]. It describes each once, then refers back.
_OUTER_ARRAY = bytes.fromhex("aced0005 7572 0003 5b5b42 4bfd19156767db37 020000 7870")
_FIRST_ARRAY = bytes.fromhex("7572 0002 5b42 acf317f8060854e0 020000 7870")
_LATER_ARRAY = bytes.fromhex("7571 007e0002")
_PICKLES_PER_VALUE = 10
_NOT_PICKLES = "was not written by saveAsPickleFile. Read other SequenceFiles with sequenceFile"

_SPARK_MODULES = {
    "cloudpickle.cloudpickle": "pyspark.cloudpickle.cloudpickle",
    "emberline.records.result_iterable": "pyspark.resultiterable",
    "emberline.api.values.row": "pyspark.sql.types",
    "emberline.api.values.stat_counter": "pyspark.statcounter",
}
_OUR_MODULES = {sparks: ours for ours, sparks in _SPARK_MODULES.items()}
_LoadedGroup = ResultIterable  # stored checkpoints may name it


def read_pickles(file: InputFile) -> Iterator[list[Any]]:
    layout, batches = read_raw_pairs(file)
    if (layout.key, layout.value) != (NULL, BYTES):
        raise FormatError(_NOT_PICKLES)
    for batch in batches:
        yield [record for _, value in batch for data in _java_arrays(value[4:]) for record in _load(data)]


def encode_pickles(records: Iterable[Any], batch_size: int) -> Iterator[bytes]:
    """A whole file. A `batch_size` that is not positive leaves the choice to us."""
    pickles = map(_dump, _batches(records, batch_size if batch_size > 0 else 100))
    values = map(_java_array_of, _batches(pickles, _PICKLES_PER_VALUE))
    return encode_pairs(((None, value) for value in values), Layout(NULL, BYTES))


def _batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def _java_array_of(arrays: list[bytes]) -> bytes:
    return _OUTER_ARRAY + len(arrays).to_bytes(4) + _FIRST_ARRAY + _LATER_ARRAY.join(map(BYTES.write, arrays))


def _java_arrays(data: bytes) -> Iterator[bytes]:
    if not data.startswith(_OUTER_ARRAY):
        raise FormatError(_NOT_PICKLES)
    cursor = Cursor([data[len(_OUTER_ARRAY) :]])
    for index in range(cursor.integer()):
        expected = _LATER_ARRAY if index else _FIRST_ARRAY
        if cursor.take(len(expected)) != expected:
            raise FormatError("is damaged, or " + _NOT_PICKLES)
        yield cursor.take(cursor.integer())


def _dump(batch: list[Any]) -> bytes:
    data: bytes = cloudpickle.dumps(batch, pickle.HIGHEST_PROTOCOL)
    if b"cloudpickle." not in data and b"emberline." not in data:
        return data
    if ResultIterable.__module__.encode() in data:
        batch = pickle.loads(data)  # a group that was spilled to disk comes back as an ordinary one
    # Protocol 3 has no frames and spells out each global in one opcode, so names can be changed in place.
    return with_spark_names(cloudpickle.dumps(batch, 3))


def with_spark_names(data: bytes) -> bytes:
    import pickletools

    parts, copied = [], 0
    for opcode, name, position in pickletools.genops(data):
        if opcode.name == "GLOBAL" and position is not None:
            module = str(name).partition(" ")[0]
            parts += [data[copied : position + 1], _SPARK_MODULES.get(module, module).encode()]
            copied = position + 1 + len(module.encode())
    return b"".join([*parts, data[copied:]])


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(_OUR_MODULES.get(module, module), name)


def _load(data: bytes) -> list[Any]:
    try:
        return list(_Unpickler(io.BytesIO(data)).load())
    except MemoryError:
        raise
    except Exception as error:  # loading runs the classes' own code, which can raise anything
        raise FormatError(f"holds a pickle that cannot be loaded ({type(error).__name__}: {error})") from error
