"""The files that cross: how a task writes its partition to one, and how it reads its share of a query's result.

They are Arrow IPC files, or Parquet for a server that does not know those. Both are made of *chunks*, record batches
or row groups, that can be read one by one.
"""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from fractions import Fraction
from math import ceil, floor
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from emberline.api.sql.bridge import decode
from emberline.api.sql.bridge.encode import Encoder
from emberline.errors import InputError
from emberline.filesystems import filesystem_of, is_local, uri
from emberline.fusion.pacing import MOST_RECORDS
from emberline.fusion.plan import Batches, Source
from emberline.fusion.steps import Map
from emberline.lineage.dataset import Dataset
from emberline.lineage.flow import Flow
from emberline.operators.saving import Save
from emberline.records.batch import Batch

if TYPE_CHECKING:
    from emberline.config.setting import Settings
    from emberline.events.values import CallSite
    from emberline.lineage.task import Task

_LARGEST_BATCH = 4 * MOST_RECORDS


class SaveRows(Save, frozen=True):
    encoder: Encoder
    format: str

    def encoded(self, flow: Flow) -> Iterator[bytes]:
        sink = _Drain()
        if self.format == "arrow":
            writer = pa.ipc.new_file(sink, self.encoder.arrow_schema)
        else:
            from pyarrow.parquet import ParquetWriter

            writer = ParquetWriter(sink, self.encoder.arrow_schema)
        with writer:
            for batch in (flow if flow.is_made else flow.then([Map(_settled)])).batches():
                flow.task.metrics.output_records += len(batch)
                writer.write_batch(self.encoder.encode(batch))
                yield sink.take()
        yield sink.take()


def _settled(record: Any) -> Any:
    """A generator may go on to change a record that it has yielded."""
    return record if isinstance(record, tuple) else copy(record)


class _Drain(io.RawIOBase):
    def __init__(self) -> None:
        self._written: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._written.append(bytes(data))
        return len(self._written[-1])

    def take(self) -> bytes:
        written, self._written = self._written, []
        return b"".join(written)


def empty_file(schema: pa.Schema) -> bytes:
    pa.ipc.new_file(sink := _Drain(), schema).close()
    return sink.take()


class Span(NamedTuple):
    """A file's chunks from `start` up to `stop`. Half a chunk is half of its rows."""

    path: str
    start: Fraction
    stop: Fraction
    size: int


class FrameDataset(Dataset):
    """The rows that a query has written."""

    def __init__(
        self, rdd_id: int, site: CallSite, partitions: Sequence[Sequence[Span]], schema: Any, settings: Settings
    ) -> None:
        super().__init__(rdd_id, "DataFrame", site, len(partitions))
        self._partitions, self._schema, self._settings = partitions, schema, settings
        self.node.source_bytes = self._sizes = [sum(span.size for span in spans) for spans in partitions]

    def source(self, split: int) -> Source:
        return Source("DataFrame", bytes=self._sizes[split], stage_bytes=sum(self._sizes))

    def compute(self, split: int, task: Task) -> Batches:
        return Batches(self._batches(self._partitions[split], task), self.source(split))

    def _batches(self, spans: Iterable[Span], task: Task) -> Iterator[Batch]:
        for span in spans:
            with open_chunks(span.path, self._settings) as (_, read):
                for index in range(floor(span.start), ceil(span.stop)):
                    chunk = read(index)
                    start = max(floor((span.start - index) * len(chunk)), 0)
                    stop = min(floor((span.stop - index) * len(chunk)), len(chunk))
                    for part in chunk.slice(start, stop - start).to_batches(_LARGEST_BATCH):
                        task.metrics.input_records += len(part)
                        yield decode.rows(part.columns, len(part), self._schema)
            task.metrics.input_bytes += span.size


@contextmanager
def open_chunks(path: str, settings: Settings) -> Iterator[tuple[int, Callable[[int], pa.Table]]]:
    """How many a file has, and a function that reads one."""
    try:
        file = pa.OSFile(path) if is_local(path) else filesystem_of(path, settings).open(path)
    except FileNotFoundError:
        raise InputError(
            f"A DataFrame's rows were written to {uri(path)}, and this host cannot see that file. Set "
            "spark.emberline.sql.exchangeDir to a folder or bucket that every host shares."
        ) from None
    with file:
        if path.endswith(".parquet"):
            from pyarrow.parquet import ParquetFile

            parquet = ParquetFile(file, coerce_int96_timestamp_unit="us")
            yield parquet.num_row_groups, lambda index: parquet.read_row_group(index, use_threads=False)
        else:
            reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
            yield reader.num_record_batches, lambda index: pa.Table.from_batches([reader.get_batch(index)])
