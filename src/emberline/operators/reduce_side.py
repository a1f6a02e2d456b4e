"""What is made of a partition once all the records of its keys are in it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, compress, filterfalse, repeat
from typing import Any, Literal

from emberline.events.values import CallSite
from emberline.fusion.plan import Batches, Reduction, Sink, Source
from emberline.fusion.steps import CrossValues, Function
from emberline.lineage.dataset import Dataset
from emberline.lineage.flow import Flow, Operator
from emberline.lineage.task import Task
from emberline.operators.buffer import ByKey
from emberline.operators.gather import gather
from emberline.operators.pairs import cut
from emberline.operators.tables import CombineTable, GroupTable, JoinTable, Table, UniqueTable
from emberline.records.batch import Batch, Structs, items_of
from emberline.records.result_iterable import ResultIterable
from emberline.records.tuples import picker, tuples
from emberline.scheduler.graph import Determinism

JoinKind = Literal["cogroup", "inner", "left", "right", "full"]


class CombineByKey(Operator, frozen=True):
    create: Function | None
    merge: Function
    merge_combiners: Function

    @property
    def reduction(self) -> Reduction:
        return "combine"

    @property
    def functions(self) -> tuple[Function, ...]:
        return (self.merge,) if self.create is None else (self.create, self.merge)

    def apply(self, flow: Flow) -> Batches:
        return flow.output(_contents(flow, CombineTable(self.create, self.merge, self.merge_combiners)))


class Distinct(Operator, frozen=True):
    def apply(self, flow: Flow) -> Batches:
        return flow.output(ByKey(_distinct_in_columns, _distinct, distinct=True).run([flow]))


class GroupByKey(Operator, frozen=True):
    def apply(self, flow: Flow) -> Batches:
        flow = flow.pairs(exact=False)
        return flow.output(ByKey(_group_in_columns, _group).run([flow]))


class Join(Sink, frozen=True):
    """The sink of each side of a `CoGrouped`."""

    kind: JoinKind

    def apply(self, flows: list[Flow]) -> Batches:
        flows = [flow.into(self).pairs(exact=False) for flow in flows]
        source = Source.sum_of("Join", [flow.run.plan.source for flow in flows])
        if self.kind == "cogroup":
            return Batches(ByKey(_cogroup_in_columns, _cogroup).run(flows), source)
        return Batches(
            ByKey(partial(_join_in_columns, self.kind), partial(_join, self.kind, source)).run(flows), source
        )


class CoGrouped(Dataset):
    """A join or cogroup of parents that all have the same partitioner. Keys come in order of first appearance."""

    input_sink: Join

    def __init__(self, rdd_id: int, call_site: CallSite, parents: Sequence[Dataset], kind: JoinKind) -> None:
        name = kind if kind == "cogroup" else f"{kind} join"
        super().__init__(rdd_id, name, call_site, parents[0].num_partitions, parents)
        self.input_sink = Join(kind)
        self.node.determinism = max(self.node.determinism, Determinism.UNORDERED)

    def compute(self, split: int, task: Task) -> Batches:
        return self.input_sink.apply([parent.flow(split, task) for parent in self.parents])


def _distinct_in_columns(sides: Sequence[Structs], length: int) -> Iterator[Batch] | None:
    from emberline.operators.columnar import distinct

    return distinct(sides, length)


def _group_in_columns(sides: Sequence[Structs], length: int) -> Iterator[Batch] | None:
    from emberline.operators.columnar import group

    return group(sides, length)


def _cogroup_in_columns(sides: Sequence[Structs], length: int) -> Iterator[Batch] | None:
    from emberline.operators.columnar import cogroup

    return cogroup(sides, length)


def _join_in_columns(kind: JoinKind, sides: Sequence[Structs], length: int) -> Iterator[Batch] | None:
    from emberline.operators.columnar import join

    return join(kind in ("left", "full"), kind in ("right", "full"), sides, length)


def _distinct(flows: Sequence[Flow]) -> Iterator[Batch]:
    return _contents(flows[0], UniqueTable())


def _group(flows: Sequence[Flow]) -> Iterator[Batch]:
    for (table,), length in gather(flows, [GroupTable()]):
        yield from cut(length, table.entries, _as_groups(table.entries.values()))


def _cogroup(flows: Sequence[Flow]) -> Iterator[Batch]:
    for tables, length in gather(flows, [GroupTable() for _ in flows]):
        keys = dict.fromkeys(chain(*[table.entries for table in tables]))
        for batch in cut(length, keys, *[_as_groups(map(table.entries.get, keys, repeat(()))) for table in tables]):
            yield tuples(batch.columns[0], Structs(batch.columns[1:]))


def _join(kind: JoinKind, source: Source, flows: Sequence[Flow]) -> Iterator[Batch]:
    left = flows[0]
    for (lefts, rights), length in gather(flows, [JoinTable(), JoinTable()]):
        assert isinstance(lefts, JoinTable)
        assert isinstance(rights, JoinTable)
        matches = Batches(_join_tables(lefts, rights, kind, length), source)
        yield from Flow(matches, left.partition, left.task, (CrossValues(),), left.sink).batches()


def _join_tables(left: JoinTable, right: JoinTable, kind: JoinKind, length: int) -> Iterator[Batch]:
    """Tuples of a key, its left values and its right values, where an outer join has one None for a missing side."""
    no_match = None if right.bare else (None,)
    for batch in cut(length, left.entries, left.entries.values()):
        keys, lefts = map(items_of, batch.columns)
        if kind in ("left", "full"):
            rights: Sequence[Any] = list(map(right.entries.get, keys, repeat(no_match)))
        else:
            matched = list(map(right.entries.__contains__, keys))
            if not all(matched):
                keys, lefts = list(compress(keys, matched)), list(compress(lefts, matched))
            rights = picker(keys)(right.entries)
        yield tuples(keys, _as_sequences(lefts, left), _as_sequences(rights, right))
    if kind in ("right", "full"):
        for batch in cut(length, filterfalse(left.entries.__contains__, right.entries)):
            keys = items_of(batch.columns[0])
            yield tuples(keys, tuples([None] * len(keys)), _as_sequences(picker(keys)(right.entries), right))


def _as_sequences(entries: Sequence[Any], table: JoinTable) -> Sequence[Any]:
    """Bare values become a column of 1-tuples, which are never built, and for which `CrossValues` needs no loop."""
    return tuples(entries) if table.bare else entries


def _contents(flow: Flow, table: Table) -> Iterator[Batch]:
    for (full,), length in gather([flow], [table]):
        yield from full.records(length)


def _as_groups(groups: Iterable[Any]) -> Iterator[Any]:
    return (ResultIterable(values) if type(values) in (list, tuple) else values for values in groups)
