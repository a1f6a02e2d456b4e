"""The sinks that write a partition to a file. Each gives the name of its attempt, for the driver to publish."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from emberline.errors import TaskAbortError
from emberline.formats.commit import Output
from emberline.formats.compression import Codec
from emberline.formats.text import encode_lines
from emberline.fusion import savings
from emberline.fusion.plan import Batches
from emberline.fusion.steps import AsText
from emberline.lineage.flow import Flow, Operator, just
from emberline.records.batch import Batch, Strings


class Save(Operator, frozen=True):
    output: Output
    codec: Codec | None

    def encoded(self, flow: Flow) -> Iterable[bytes]:
        """The file's bytes, before compression. It counts the records in the task's metrics."""
        raise NotImplementedError

    def apply(self, flow: Flow) -> Batches:
        task, blocks = flow.task, self.encoded(flow)
        attempt = str(task.info.id)
        blocks = self.codec.compress(blocks) if self.codec else blocks
        task.metrics.output_bytes += self.output.write_attempt(attempt, blocks, task.request_commit)
        return just(attempt)


class SaveText(Save, frozen=True):
    def encoded(self, flow: Flow) -> Iterable[bytes]:
        def counted(batches: Iterable[Batch]) -> Iterator[Batch]:
            for batch in batches:
                flow.task.metrics.output_records += len(batch)
                yield batch

        def join(strings: Strings) -> bytes | None:
            if not lines.kernels_pay(len(strings), savings.WRITING_LINES):
                return None
            from emberline.compiler.kernels.moving import join_lines

            return join_lines(strings)

        lines = flow.then([AsText()])  # as each record arrives, because a generator may go on to change it
        lines.expect_kernels(savings.WRITING_LINES)
        return encode_lines(counted(lines.batches()), join)


class SaveRecords(Save, frozen=True):
    encode: Callable[[Iterable[Any]], Iterable[bytes]]
    pairs_only: bool = False

    def encoded(self, flow: Flow) -> Iterable[bytes]:
        return self.encode(map(checked_pair, _counted(flow)) if self.pairs_only else _counted(flow))


def checked_pair(record: Any) -> Any:
    if isinstance(record, tuple | list) and len(record) == 2:
        return record
    raise TaskAbortError(
        f"Hadoop's formats hold (key, value) pairs, and this RDD has the record {reprlib.repr(record)}. Make pairs "
        "with map() or keyBy(), or use saveAsTextFile or saveAsPickleFile."
    )


def _counted(flow: Flow) -> Iterator[Any]:
    metrics = flow.task.metrics
    for record in flow:
        metrics.output_records += 1
        yield record
