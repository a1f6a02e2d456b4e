"""The sinks of a map stage: each writes a flow as one map output, and gives its status."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import astuple

from emberline.fusion import savings
from emberline.fusion.plan import Batches, Reduction, describe
from emberline.fusion.steps import Function, KeyBy
from emberline.lineage.flow import Flow, Operator, just
from emberline.operators.buckets import Buckets
from emberline.operators.pairs import explain_unhashable, keys_and_values, ungrouped
from emberline.operators.sorting import RangePartition
from emberline.operators.tables import CombineTable, GroupTable, Table, UniqueTable
from emberline.records import codec
from emberline.records.batch import Batch, Objects, Structs, items_of
from emberline.records.conform import typed_if_plain
from emberline.records.shapes import in_columns
from emberline.records.sizes import cut_by_bytes
from emberline.records.tuples import fields_of, is_grouped, is_typed
from emberline.shuffle.hashing import portable_hash
from emberline.shuffle.placement import reducer_of, reducers_of
from emberline.shuffle.spill import SizeTracker

_BUFFER_BYTES = 16 << 20
_BUFFER_RECORDS = 1 << 15  # about what stays in the processor's cache
_LEAST_RECORDS_PER_FRAME = 512
_LEAST_TYPED_PER_FRAME = 1024
_GROUPING_BYTES = 64 << 20
_LONG_GROUP = 512
_FIRST_TRIAL = 1 << 14
_TRIAL_GROWTH = 8
_MOST_DISTINCT_SHARE = 0.8
_SIGN_OF_MANY_KEYS = 32


class Destination(Struct, frozen=True):
    shuffle_id: int
    num_reducers: int
    partition_function: Callable[[Any], int]

    def __str__(self) -> str:
        function = "" if self.partition_function is portable_hash else f" by {describe(self.partition_function)}"
        return f"shuffle {self.shuffle_id}, cut in {self.num_reducers}{function}"


class ShuffleWrite(Operator, frozen=True):
    destination: Destination


class WritePairs(ShuffleWrite, frozen=True):
    def apply(self, flow: Flow) -> Batches:
        flow, (_, count, function) = flow.pairs(exact=True), astuple(self.destination)
        in_step = function is not portable_hash and not flow.is_made
        if in_step:  # the function may read state that the steps change, so it is one more step
            flow = flow.then([KeyBy(lambda pair: reducer_of(function, count, pair[0]))])
        with _Output(self.destination, flow) as output:
            for batch in flow.batches():
                if in_step:
                    reducers, pairs = keys_and_values(batch, exact=True)
                    output.add(items_of(reducers), pairs, native=False)
                else:
                    output.add_pairs(batch, exact=True)
            return output.commit()


class WriteRanges(ShuffleWrite, frozen=True):
    """For a sort. Where it can, this orders each batch and cuts it at the bounds, which leaves the reducers runs."""

    def apply(self, flow: Flow) -> Batches:
        ranges = self.destination.partition_function
        assert isinstance(ranges, RangePartition)
        with _Output(self.destination, flow) as output:
            for batch in flow.batches():
                output.add_ranges(ranges, *keys_and_values(batch, exact=True))
            return output.commit()


class WriteEvenly(ShuffleWrite, frozen=True):
    """Round robin. Map tasks start at evenly spaced reducers, so that their remainders do not pile up."""

    num_maps: int

    def apply(self, flow: Flow) -> Batches:
        count = self.destination.num_reducers
        turn = flow.partition * count // self.num_maps
        with _Output(self.destination, flow) as output:
            for batch in flow.batches():
                output.add_in_turn(turn % count, batch)
                turn += len(batch)
            return output.commit()


class WriteCombined(ShuffleWrite, frozen=True):
    create: Function | None
    merge: Function

    @property
    def reduction(self) -> Reduction:
        return "combine"

    @property
    def functions(self) -> tuple[Function, ...]:
        return (self.merge,) if self.create is None else (self.create, self.merge)

    def apply(self, flow: Flow) -> Batches:
        table, tracker = CombineTable(self.create, self.merge, self.merge), flow.task.spills.tracker()
        with _Output(self.destination, flow) as output:

            def pause() -> None:
                if len(table) > _SIGN_OF_MANY_KEYS:
                    flow.expect_kernels(savings.PLACING)
                if tracker.is_full(len(table)):
                    output.add_table(table, tracker, spilled=True)

            table.fill(flow, pause)
            output.add_table(table, tracker)
            return output.commit()


class WriteGroups(ShuffleWrite, frozen=True):
    exact: bool
    """If not, a record may be longer than a pair."""

    def apply(self, flow: Flow) -> Batches:
        flow = flow.pairs(exact=self.exact)
        flow.expect_kernels(savings.PLACING_TO_GATHER)
        with _Output(self.destination, flow) as output:
            pass_on = partial(output.add_pairs, exact=self.exact)
            _gather_where_it_pays(flow, output, GroupTable(self.exact), 0.25, pass_on, pass_on)
            return output.commit()


class WriteDistinct(ShuffleWrite, frozen=True):
    def apply(self, flow: Flow) -> Batches:
        flow.expect_kernels(savings.PLACING_TO_GATHER)
        with _Output(self.destination, flow) as output:
            _gather_where_it_pays(flow, output, UniqueTable(), _MOST_DISTINCT_SHARE, output.add_keys, output.add_unique)
            return output.commit()


def _gather_where_it_pays(
    flow: Flow,
    output: _Output,
    table: Table,
    most_keys_per_record: float,
    pass_on: Callable[[Batch], None],
    pass_on_typed: Callable[[Batch], None],
) -> None:
    """Grouping before a shuffle changes no result, and only pays if keys repeat.

    So it is tried, and dropped for a while if they do not. Each trial is longer, to catch keys that repeat slowly.
    Typed records cost less to send as they are than to turn into objects for a table.
    """
    tracker = flow.task.spills.tracker(_GROUPING_BYTES)
    trial, seen, bypass = _FIRST_TRIAL, 0, 0
    for batch in flow.batches():
        work = savings.PLACING_TO_GATHER if is_typed(batch) else savings.PLACING_OBJECTS_TO_GATHER
        if output.is_native(batch, work) and is_typed(columns := _typed(batch)):
            if table:
                output.add_table(table, tracker, ungroup=seen < _FIRST_TRIAL)
            pass_on_typed(columns)
            seen = 0
            continue
        if bypass > 0:
            pass_on(batch)
            bypass -= len(batch)
            continue
        table.add(batch)
        seen += len(batch)
        full = tracker.is_full(len(table))
        if (full or seen >= trial) and len(table) > most_keys_per_record * seen:
            bypass = 4 * _TRIAL_GROWTH * trial
            trial *= _TRIAL_GROWTH
        # Once groups are long, holding more of them saves nothing, and fresh memory is slow to touch.
        if full or bypass > 0 or seen >= max(_BUFFER_RECORDS, _LONG_GROUP * len(table)):
            output.add_table(table, tracker, ungroup=bypass > 0)
            seen = 0
    output.add_table(table, tracker, ungroup=len(table) > most_keys_per_record * seen)


class _Output:
    """A map output being written. Every reducer gets its records in the order in which they were added."""

    def __init__(self, destination: Destination, flow: Flow) -> None:
        self._destination = destination
        self._writer = writer = flow.task.shuffles.writer(destination.shuffle_id, destination.num_reducers)
        self._flow, self._native, self._unique_rest = flow, False, 0
        self._buckets = Buckets(
            destination.num_reducers,
            lambda reducer, batch: writer.write(reducer, codec.dumps(batch), len(batch)),
        )
        self._tracker = flow.task.spills.tracker(_BUFFER_BYTES)
        self._most_records = max(_BUFFER_RECORDS, _LEAST_RECORDS_PER_FRAME * destination.num_reducers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            self._writer.abort()

    def is_native(self, batch: Batch, work: savings.Work | None = None) -> bool:
        """Whether kernels are to place and move it. Once they have done so for one batch, they do for all."""
        if not self._native:
            columns = sum([not isinstance(field, Objects) for field in fields_of(batch)])
            work = work or (savings.PLACING if columns else savings.PLACING_OBJECTS)
            # Python would make an object of each typed field. The savings are those for a pair.
            self._native = self._flow.kernels_pay(len(batch) * max(columns, 2) // 2, work)
        return self._native

    def add(self, reducers: Sequence[int], batch: Batch, *, native: bool) -> None:
        self._buckets.add(reducers, batch, native=native)
        self._flush_if_full()

    def add_in_turn(self, first: int, batch: Batch) -> None:
        count = self._destination.num_reducers
        turns = array("q", [(first + step) % count for step in range(min(count, len(batch)))])
        self.add((turns * -(-len(batch) // count))[: len(batch)], batch, native=self.is_native(batch))

    def add_keys(self, batch: Batch) -> None:
        native = self.is_native(batch)
        keys, reducers = self._placed(batch, batch, native)
        self.add(reducers, keys, native=native)

    def add_unique(self, batch: Batch) -> None:
        """Drops the batch's own repeats, and rests from that for a while if there are few."""
        from emberline.operators.columnar import without_repeats

        self._unique_rest -= 1
        if self._unique_rest < 0 and (unique := without_repeats(batch)):
            self._unique_rest = 4 * _TRIAL_GROWTH * (len(unique) > _MOST_DISTINCT_SHARE * len(batch))
            batch = unique
        self.add_keys(batch)

    def add_pairs(self, batch: Batch, *, exact: bool) -> None:
        keys, values = keys_and_values(batch, exact=exact)
        native = not is_grouped(batch) and self.is_native(batch)
        keys, reducers = self._placed(keys, batch, native)
        self.add(reducers, Structs([keys, typed_if_plain(values) if native else values]), native=native)

    def add_ranges(self, ranges: RangePartition, keys: Batch, values: Batch) -> None:
        if native := self.is_native(keys, savings.SORTING):
            keys = typed_if_plain(keys)
        sort_keys = ranges.sort_keys(keys)
        if native and (reducers := ranges.place(sort_keys)):
            self.add(reducers, Structs([keys, typed_if_plain(values)]), native=True)
        else:
            self._buckets.add_runs(*ranges.cut(sort_keys), Structs([keys, values]))
            self._flush_if_full()

    def add_table(self, table: Table, tracker: SizeTracker, *, spilled: bool = False, ungroup: bool = False) -> None:
        """Writes the table's contents, and empties it. Reducers take in pairs faster than very short groups."""
        batches = table.batches(tracker.batch_share(), self._most_records)
        for batch in chain.from_iterable(map(cut_by_bytes, batches)) if spilled else batches:
            if isinstance(table, UniqueTable):
                self.add_keys(batch)
            else:
                self.add_pairs(ungrouped(batch) if ungroup and is_grouped(batch) else batch, exact=True)
            self._buckets.flush()
        table.clear()
        tracker.emptied(spilled=spilled)

    def commit(self) -> Batches:
        self._buckets.flush()
        if self._native:
            self._flow.report_kernels()
        return just(self._writer.commit())

    def _placed(self, keys: Batch, records: Batch, native: bool) -> tuple[Batch, Sequence[int]]:
        """The keys in columns, which serves both the hash and the encoding; and their reducers."""
        _, count, function = astuple(self._destination)
        keys = typed_if_plain(keys) if native else in_columns(keys)
        if function is not portable_hash:
            return keys, [reducer_of(function, count, key) for key in keys]
        if native:
            from emberline.compiler.kernels.placing import hashes, remainders

            if (found := hashes(keys, portable=True)) is not None:
                return keys, remainders(found, count)
        try:
            return keys, reducers_of(keys, count)
        except TypeError:
            explain_unhashable(keys, records)
            raise

    def _flush_if_full(self) -> None:
        most = max(self._most_records, self._native * _LEAST_TYPED_PER_FRAME * self._destination.num_reducers)
        if self._buckets.held >= most or self._tracker.is_full(self._buckets.entries):
            self._buckets.flush()
            self._tracker.emptied(spilled=False)


def _typed(batch: Batch) -> Batch:
    from emberline.compiler.kernels.moving import split_lines

    return typed_if_plain(split_lines(batch))
