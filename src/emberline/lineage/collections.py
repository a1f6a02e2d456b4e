"""Datasets made from a collection on the driver. They are sliced exactly as PySpark slices them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from emberline.events.values import CallSite
from emberline.fusion.pacing import MOST_RECORDS
from emberline.fusion.plan import Batches, Source
from emberline.lineage.dataset import Dataset
from emberline.lineage.task import Task
from emberline.records import codec
from emberline.records.batch import Batch, Objects, batch_of
from emberline.records.sizes import MOST_BYTES, cut_by_bytes, weigh

_MOST_BYTES_IN_PLAN = 64 << 10
_RANGE_BATCH = 4 * MOST_RECORDS  # a loop cuts it shorter; work on whole columns has a fixed cost for each


class _Range(Sequence[int]):
    """A range, which PySpark hands to `mapPartitions` as it is. It also answers `next`, as other partitions do."""

    def __init__(self, numbers: range) -> None:
        self._numbers = numbers

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        return self._numbers[index]

    def __iter__(self) -> Iterator[int]:
        return iter(self._numbers)

    def __next__(self) -> int:
        first, self._numbers = next(iter(self._numbers)), self._numbers[1:]
        return first

    def __getattr__(self, name: str) -> Any:
        return getattr(self._numbers, name)

    def __reduce__(self) -> str | tuple[Any, ...]:
        return self._numbers.__reduce__()


class RangeDataset(Dataset):
    def __init__(self, rdd_id: int, call_site: CallSite, numbers: range, num_partitions: int) -> None:
        super().__init__(rdd_id, "range", call_site, num_partitions)
        self._numbers = numbers

    def as_argument(self, split: int, _: object) -> _Range:
        """A partition as `mapPartitions` gets it."""
        return _Range(self._slice(split))

    def _slice(self, split: int) -> range:
        size, count = len(self._numbers), self.num_partitions
        return self._numbers[split * size // count : (split + 1) * size // count]

    def source(self, split: int) -> Source:
        return Source("range", len(self._slice(split)), stage_records=len(self._numbers))

    def specimen(self) -> Batch | None:
        return batch_of(self._numbers[:_RANGE_BATCH])

    def compute(self, split: int, task: Task) -> Batches:
        numbers = self._slice(split)
        batches = (batch_of(numbers[start : start + _RANGE_BATCH]) for start in range(0, len(numbers), _RANGE_BATCH))
        return Batches(batches, self.source(split))


class ListDataset(Dataset):
    """A small collection travels in the plan. Of a large one, each task asks the driver for its own slice."""

    def __init__(self, rdd_id: int, call_site: CallSite, slices: list[list[bytes]], num_records: int) -> None:
        super().__init__(rdd_id, "collection", call_site, len(slices))
        self._num_records = num_records
        self.node.source_bytes = sizes = [sum(map(len, frames)) for frames in slices]
        self.slices = slices if sum(sizes) <= _MOST_BYTES_IN_PLAN else None

    def source(self, split: int) -> Source:
        return Source("collection", -(-self._num_records // self.num_partitions), stage_records=self._num_records)

    def specimen(self) -> Batch | None:
        return next((codec.loads(frames[0]) for frames in self.slices or () if frames), None)

    def compute(self, split: int, task: Task) -> Batches:
        frames = task.source_slice(self.id, split) if self.slices is None else self.slices[split]
        return Batches(map(codec.loads, frames), self.source(split))


def encode_slices(records: Sequence[Any], num_slices: int, batch_limit: int) -> list[list[bytes]]:
    """PySpark hands out whole batches, so the slices are only as even as the batch size allows."""
    batch = max(1, min(len(records) // num_slices, batch_limit))
    batches = -(-len(records) // batch)
    bounds = [min(len(records), index * batches // num_slices * batch) for index in range(num_slices + 1)]
    return [_encode(records, start, end) for start, end in pairwise(bounds)]


def _encode(records: Sequence[Any], start: int, end: int) -> list[bytes]:
    frames: list[bytes] = []
    while start < end:
        stop = min(end, start + max(1, min(MOST_RECORDS, MOST_BYTES // weigh(records[start]))))
        frame = codec.dumps(records[start:stop])
        frames += (
            [frame] if len(frame) <= 2 * MOST_BYTES else map(codec.dumps, cut_by_bytes(Objects(records[start:stop])))
        )
        start = stop
    return frames
