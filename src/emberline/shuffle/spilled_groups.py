"""Groups that are too large for memory, and how they pass through the cache without entering it whole."""

from __future__ import annotations

import io
import pickle
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from emberline.records import codec
from emberline.records.batch import Batch, Objects
from emberline.records.pickling import Pickler
from emberline.records.result_iterable import ResultIterable
from emberline.shuffle.spill import Extent, SpillSpace


class SpilledGroup:
    """The values of a key that are too many for memory. Each iteration reads them from disk."""

    def __init__(self, spills: SpillSpace) -> None:
        spills.has_groups = True
        self._spills = spills
        self._extents: list[Extent] = []
        self._length = 0

    def take(self, values: list[Any], batch_length: int) -> None:
        """Moves `values` to the end of the group."""
        for start in range(0, len(values), batch_length):
            self._extents += self._spills.write(Objects(values[start : start + batch_length]))
        self._length += len(values)
        values.clear()

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        for extent in self._extents:
            yield from self._spills.read(extent)

    def __reduce__(self) -> tuple[Any, ...]:
        return ResultIterable, (), None, iter(self)

    @property
    def data(self) -> list[Any]:
        return list(self)


class _Values(NamedTuple):
    """Some encoded values of a group that the next `_Records` refers to."""

    group: int
    data: bytes


class _Records(NamedTuple):
    """A pickled batch, with a number and a length in place of each spilled group."""

    data: bytes


def detach_groups(batches: Iterable[Batch], spills: SpillSpace) -> Iterator[Batch]:
    """Batches that outlive the task's spill file. A spilled group, however deep in a record, goes ahead in parts."""
    for batch in batches:
        groups: dict[int, SpilledGroup] = {}
        data = _pickled_without(groups, batch) if spills.has_groups else b""
        for number, group in groups.items():
            yield from (Objects([_Values(number, spills.read_encoded(extent))]) for extent in group._extents)
        yield Objects([_Records(data)]) if groups else batch


def attach_groups(batches: Iterable[Batch], spills: SpillSpace) -> Iterator[Batch]:
    """Undoes `detach_groups`, into the reader's own spill file."""
    extents: dict[int, list[Extent]] = {}
    for batch in batches:
        only = batch[0] if type(batch) is Objects and len(batch) == 1 else None
        if type(only) is _Values:
            extents.setdefault(only.group, []).append(spills.write_encoded(only.data))
        elif type(only) is _Records:
            yield _unpickled(only.data, extents, spills)
            extents.clear()
        else:
            yield batch


def _pickled_without(groups: dict[int, SpilledGroup], batch: Batch) -> bytes:
    class Detacher(Pickler):
        def persistent_id(self, value: Any) -> tuple[int, int] | None:
            if type(value) is not SpilledGroup:
                return None
            groups[id(value)] = value
            return id(value), len(value)

    file = io.BytesIO()
    with codec.explaining_failure():
        Detacher(file).dump(batch)
    return file.getvalue()


def _unpickled(data: bytes, extents: dict[int, list[Extent]], spills: SpillSpace) -> Batch:
    class Attacher(pickle.Unpickler):
        def persistent_load(self, reference: tuple[int, int]) -> SpilledGroup:
            group = SpilledGroup(spills)
            group._extents, group._length = extents[reference[0]], reference[1]
            return group

    batch: Batch = Attacher(io.BytesIO(data)).load()
    return batch
