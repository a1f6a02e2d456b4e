"""Datasets that are read from users' files, and the last step of a job that saves them."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from emberline.errors import TaskAbortError
from emberline.formats.input import Reader, read_splits
from emberline.formats.text import encode_lines
from emberline.fusion.steps import Map
from emberline.lineage.dataset import Dataset
from emberline.lineage.flow import Flow, just
from emberline.records.chunks import SMALL_BYTES, Chunk, Chunked

if TYPE_CHECKING:
    from emberline.config.setting import Settings
    from emberline.events.values import CallSite
    from emberline.formats.commit import Output
    from emberline.formats.compression import Codec
    from emberline.formats.splits import Partitions
    from emberline.lineage.task import Task

Encoder = Callable[[Flow], Iterable[bytes]]
"""Makes the bytes of one output file, and counts its records in the task's metrics."""


class FileDataset(Dataset):
    """No partition prefers a host: a shared file system or an object store is as near to one as to another."""

    def __init__(
        self, rdd_id: int, call_site: CallSite, reader: Reader, partitions: Partitions, settings: Settings
    ) -> None:
        super().__init__(rdd_id, call_site.method, call_site, len(partitions))
        self._reader = reader
        self._partitions = partitions
        self._settings = settings
        self.node.source_bytes = [sum(split.end - split.start for split in splits) for splits in partitions]

    def compute(self, split: int, task: Task) -> Chunked:
        splits = self._partitions[split]
        small = sum([each.end - each.start for each in splits]) <= SMALL_BYTES
        return Chunked(read_splits(self._reader, splits, self._settings, task.metrics), small)


def save_part(output: Output, encode: Encoder, codec: Codec | None, flow: Flow) -> Chunked:
    """Writes this attempt's file. Its one record is the attempt's name, for the driver to publish."""
    task, pieces = flow.task, encode(flow)
    attempt = str(task.info.id)
    size = output.write_attempt(attempt, codec.compress(pieces) if codec else pieces, task.request_commit)
    task.metrics.output_bytes += size
    return just(attempt)


def encode_as_lines(flow: Flow) -> Iterator[bytes]:
    def counted(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            flow.task.metrics.output_records += len(chunk)
            yield chunk

    # Each record is spelled as it arrives, because a generator may go on to change it.
    return encode_lines(counted(flow.then([Map(_as_line)]).chunks()))


def encode_records(encode: Callable[[Iterable[Any]], Iterable[bytes]], flow: Flow) -> Iterable[bytes]:
    return encode(_counted(flow))


def encode_pairs(encode: Callable[[Iterable[Any]], Iterable[bytes]], flow: Flow) -> Iterable[bytes]:
    return encode(map(checked_pair, _counted(flow)))


def checked_pair(record: Any) -> Any:
    if isinstance(record, tuple | list) and len(record) == 2:
        return record
    raise TaskAbortError(
        f"Hadoop's formats hold (key, value) pairs, and this RDD has the record {reprlib.repr(record)}. Make pairs "
        "with map() or keyBy(), or use saveAsTextFile or saveAsPickleFile."
    )


def _as_line(record: Any) -> Any:
    return record if isinstance(record, (str, bytes)) else str(record)


def _counted(flow: Flow) -> Iterator[Any]:
    metrics = flow.task.metrics
    for record in flow:
        metrics.output_records += 1
        yield record
