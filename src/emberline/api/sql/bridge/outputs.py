"""`df.rdd`: the server writes a query's result to files, which are then cut into partitions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from math import ceil
from typing import TYPE_CHECKING, Any, NamedTuple

from emberline.api.sql import client
from emberline.api.sql.bridge import plans, schemas
from emberline.api.sql.bridge.parts import FrameDataset, Span, open_chunks
from emberline.api.sql.bridge.shared import Shared, address_of
from emberline.filesystems import Entry, filesystem_of

if TYPE_CHECKING:
    from emberline.config.setting import Settings
    from emberline.events.values import CallSite

_LARGEST_PARTITION = 128 << 20
_PARTITION = "emberline_partition"
_SEVERAL_STREAMS = frozenset({"set_op", "union", "repartition", "repartition_by_expression"})


class _File(NamedTuple):
    partition: int
    """The server's."""
    entry: Entry
    chunks: int


def dataset_of(frame: Any, shared: Shared, folder: str, format: str, site: CallSite) -> FrameDataset:
    """Runs the query."""
    connection, schema, settings = frame._session.client, frame.schema, shared.file_settings
    cores = shared.engine.default_parallelism
    relation = frame._plan.plan(connection)
    chosen = plans.partitioning_of(relation)
    # Sail interleaves its partitions in one file. Telling them apart costs time, so it is done only where they show.
    apart = chosen is not None or not _SEVERAL_STREAMS.isdisjoint(connection.views.needs_of(relation).words)
    functions = client.load("sql.functions")
    plain = frame.toDF(*schemas.plain_names(len(schema))) if len(schema) else frame.select(functions.lit(True))
    if apart:
        writer = plain.withColumn(_PARTITION, functions.spark_partition_id()).write.partitionBy(_PARTITION)
    else:
        writer = plain.write
    command = writer.format(format)._write
    command.path = address_of(folder)
    request = command.command(connection)
    if chosen is not None:
        chosen = plans.partitioning_of(request.write_operation.input)
        assert chosen is not None
        chosen.num_partitions = chosen.num_partitions or cores
    try:
        connection.execute_command(request, frame._plan.observations)
        files = sorted(_files(folder, format, settings), key=_place)
        if chosen is None:
            partitions = _cut(files, max(cores, ceil(sum(file.entry.size for file in files) / _LARGEST_PARTITION)))
        else:
            partitions = _as_written(files, chosen.num_partitions)
    except BaseException:
        shared.remove(folder)
        raise
    dataset = FrameDataset(shared.engine.new_dataset_id(), site, partitions, schema, settings)
    shared.remove_with(dataset, folder)
    return dataset


def _place(file: _File) -> tuple[int, int, str]:
    """Spark numbers its files `part-00000-...`, and Sail `..._9` before `..._10`."""
    return file.partition, len(file.entry.name), file.entry.name


def _files(folder: str, format: str, settings: Settings) -> Iterator[_File]:
    fs = filesystem_of(folder, settings)
    for entry in fs.walk(folder) if fs.stat(folder) else ():
        if entry.name.endswith(f".{format}") and not entry.name.startswith("."):
            number = re.search(rf"/{_PARTITION}=(\d+)/", entry.path)
            with open_chunks(entry.path, settings) as (chunks, _):
                yield _File(int(number[1]) if number else 0, entry, chunks)


def _as_written(files: Sequence[_File], count: int) -> list[list[Span]]:
    partitions: list[list[Span]] = [[] for _ in range(max([count, *[file.partition + 1 for file in files]]))]
    for file in files:
        partitions[file.partition].append(Span(file.entry.path, Fraction(0), Fraction(file.chunks), file.entry.size))
    return partitions


def _cut(files: Sequence[_File], count: int) -> list[list[Span]]:
    """Into equal shares of the chunks, in order."""
    partitions: list[list[Span]] = [[] for _ in range(count)]
    share, before = Fraction(sum(file.chunks for file in files), count), 0
    for _, entry, chunks in (file for file in files if file.chunks):
        for index in range(int(before / share), ceil((before + chunks) / share)):
            start, stop = max(index * share - before, Fraction(0)), min((index + 1) * share - before, Fraction(chunks))
            partitions[index].append(Span(entry.path, start, stop, int(entry.size * (stop - start) / chunks)))
        before += chunks
    return partitions
