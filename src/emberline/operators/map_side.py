"""The last step of a map stage: each function here writes a flow as one map output, and gives its status."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, Self

from emberline.fusion.steps import Function, KeyBy
from emberline.lineage.flow import Flow, just
from emberline.operators.buckets import Buckets
from emberline.operators.columns import explain_unhashable, keys_and_values, packed_keys
from emberline.operators.sorting import RangePartition
from emberline.operators.tables import CombineTable, GroupTable, Table, UniqueTable
from emberline.records import codec
from emberline.records.arrays import numpy_pays
from emberline.records.chunks import SMALL_RECORDS, Chunk, Chunked, Grouped, Rows
from emberline.records.shapes import as_rows, packed_fields
from emberline.records.sizes import cut_by_bytes
from emberline.shuffle.hashing import portable_hash
from emberline.shuffle.placing import reducers_of
from emberline.shuffle.spill import Gauge

_BUFFER_BYTES = 16 << 20
_BUFFER_RECORDS = 1 << 15  # about what stays in the processor's cache
_LEAST_RECORDS_PER_FRAME = 512
_GROUPING_BYTES = 64 << 20
_LONG_GROUP = 512
_FIRST_TRIAL = 1 << 14
_TRIAL_GROWTH = 8


class Destination(NamedTuple):
    shuffle_id: int
    num_reducers: int
    partition_function: Callable[[Any], int]


def write_pairs(destination: Destination, flow: Flow) -> Chunked:
    with _Output(destination, flow) as output:
        flow = flow.pairs(exact=True)
        if destination.partition_function is portable_hash or flow.is_made:
            for chunk in flow.chunks():
                output.add_pairs(chunk, exact=True)
        else:  # the function may read state that the steps change, so it is one more step
            for chunk in flow.then([KeyBy(partial(_reducer_of, destination))]).chunks():
                output.add(*keys_and_values(chunk, exact=True))
        return output.commit()


def write_ranges(destination: Destination, flow: Flow) -> Chunked:
    """For a sort. Where it can, this orders each chunk and cuts it at the bounds, which leaves the reducers runs."""
    ranges = destination.partition_function
    assert isinstance(ranges, RangePartition)
    with _Output(destination, flow) as output:
        for chunk in flow.chunks():
            output.add_ranges(ranges, *keys_and_values(chunk, exact=True))
        return output.commit()


def write_evenly(destination: Destination, flow: Flow, *, num_maps: int) -> Chunked:
    """Round robin. Map tasks start at evenly spaced reducers, so that their remainders do not pile up."""
    turn = flow.partition * destination.num_reducers // num_maps
    with _Output(destination, flow) as output:
        for chunk in flow.chunks():
            output.add([number % destination.num_reducers for number in range(turn, turn + len(chunk))], chunk)
            turn += len(chunk)
        return output.commit()


def write_combined(destination: Destination, flow: Flow, *, create: Function | None, merge: Function) -> Chunked:
    table, gauge = CombineTable(create, merge, merge), flow.task.spills.gauge()
    with _Output(destination, flow) as output:

        def pause() -> None:
            if gauge.is_full(len(table.entries)):
                output.add_table(table, gauge, spilled=True)

        table.fill(flow, pause)
        output.add_table(table, gauge)
        return output.commit()


def write_groups(destination: Destination, flow: Flow, *, exact: bool) -> Chunked:
    with _Output(destination, flow) as output:
        flow = flow.pairs(exact=exact)
        _gather_where_it_pays(flow, output, GroupTable(exact), 0.25, lambda chunk: output.add_pairs(chunk, exact=exact))
        return output.commit()


def write_distinct(destination: Destination, flow: Flow) -> Chunked:
    with _Output(destination, flow) as output:
        _gather_where_it_pays(flow, output, UniqueTable(), 0.8, output.add_keys)
        return output.commit()


def _gather_where_it_pays(
    flow: Flow, output: _Output, table: Table, most_keys_per_record: float, pass_on: Callable[[Chunk], None]
) -> None:
    """Grouping before a shuffle changes no result, and only pays if keys repeat.

    So it is tried, and dropped for a while if they do not. Each trial is longer, to catch keys that repeat slowly.
    """
    gauge = flow.task.spills.gauge(_GROUPING_BYTES)
    trial, seen, bypass = _FIRST_TRIAL, 0, 0
    for chunk in flow.chunks():
        if bypass > 0 or (not table.entries and _deals_faster(table, chunk)):
            pass_on(chunk)
            bypass -= len(chunk)
            continue
        table.add(chunk)
        seen += len(chunk)
        full = gauge.is_full(len(table.entries))
        if (full or seen >= trial) and len(table.entries) > most_keys_per_record * seen:
            bypass = 4 * _TRIAL_GROWTH * trial
            trial *= _TRIAL_GROWTH
        # Once groups are long, holding more of them saves nothing, and fresh memory is slow to touch.
        if full or bypass > 0 or seen >= max(_BUFFER_RECORDS, _LONG_GROUP * len(table.entries)):
            output.add_table(table, gauge, ungroup=bypass > 0)
            seen = 0
    large = seen > SMALL_RECORDS or trial > _FIRST_TRIAL
    output.add_table(table, gauge, ungroup=large and len(table.entries) > most_keys_per_record * seen)


def _deals_faster(table: Table, chunk: Chunk) -> bool:
    """Whether these are packed pairs, which cost less to send as they are than to unpack into groups."""
    return isinstance(table, GroupTable) and all(packed_fields(chunk)) and numpy_pays(len(chunk))


class _Output:
    """A map output being written. Every reducer gets its records in the order in which they were added."""

    def __init__(self, destination: Destination, flow: Flow) -> None:
        self._destination = destination
        self._writer = writer = flow.task.shuffles.writer(destination.shuffle_id, destination.num_reducers)
        self._buckets = Buckets(lambda reducer, chunk: writer.write(reducer, codec.dumps(chunk), len(chunk)))
        self._gauge = flow.task.spills.gauge(_BUFFER_BYTES)
        self._most_records = max(_BUFFER_RECORDS, _LEAST_RECORDS_PER_FRAME * destination.num_reducers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            self._writer.abort()

    def add(self, reducers: Sequence[int], chunk: Chunk) -> None:
        self._buckets.add(reducers, chunk)
        self._flush_if_full()

    def add_keys(self, chunk: Chunk) -> None:
        keys = _in_columns(chunk)
        self.add(self._reducers(keys, keys), keys)

    def add_pairs(self, chunk: Chunk, *, exact: bool) -> None:
        keys, values = keys_and_values(chunk, exact=exact)
        keys = _in_columns(keys)
        self.add(self._reducers(keys, chunk), (Grouped if isinstance(chunk, Grouped) else Rows)(keys, values))

    def add_ranges(self, ranges: RangePartition, keys: Chunk, values: Chunk) -> None:
        if (packed := packed_keys(keys)) and (reducers := ranges.place(packed)):
            self.add(reducers, Rows(packed, values))
        else:
            self._buckets.add_runs(*ranges.cut(keys), Rows(keys, values))
            self._flush_if_full()

    def add_table(self, table: Table, gauge: Gauge, *, spilled: bool = False, ungroup: bool = False) -> None:
        """Writes the table's contents, and empties it. Reducers take in pairs faster than very short groups."""
        pieces = table.pieces(gauge.piece_share(), self._most_records)
        for piece in chain.from_iterable(map(cut_by_bytes, pieces)) if spilled else pieces:
            if isinstance(table, UniqueTable):
                self.add_keys(piece)
            else:
                self.add_pairs(piece.pairs() if ungroup and isinstance(piece, Grouped) else piece, exact=True)
            self._buckets.flush()
        table.entries.clear()
        gauge.emptied(spilled=spilled)

    def commit(self) -> Chunked:
        self._buckets.flush()
        return just(self._writer.commit())

    def _reducers(self, keys: Chunk, records: Chunk) -> Sequence[int]:
        _, count, function = self._destination
        if function is not portable_hash:
            return [_as_number(function(key), key) % count for key in keys]
        try:
            return reducers_of(keys, count)
        except TypeError:
            explain_unhashable(keys, records)
            raise

    def _flush_if_full(self) -> None:
        if self._buckets.held >= self._most_records or self._gauge.is_full(self._buckets.held):
            self._buckets.flush()
            self._gauge.emptied(spilled=False)


def _in_columns(keys: Chunk) -> Chunk:
    """Done once, for both the hash and the encoding."""
    keys = as_rows(keys)
    return packed_keys(keys) or keys


def _reducer_of(destination: Destination, pair: tuple[Any, Any]) -> int:
    return _as_number(destination.partition_function(pair[0]), pair[0]) % destination.num_reducers


def _as_number(result: Any, key: Any) -> int:
    try:
        number: int = result.__index__()
    except AttributeError:
        raise TypeError(f"A partition function must return an integer, but gave {result!r} for {key!r}.") from None
    return number
