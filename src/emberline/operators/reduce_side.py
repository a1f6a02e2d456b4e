"""What is made of a partition once all the records of its keys are in it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, filterfalse, repeat
from typing import Any, Literal

from emberline.events.values import CallSite
from emberline.fusion.steps import CrossValues, Function
from emberline.lineage.dataset import Dataset
from emberline.lineage.flow import Flow
from emberline.lineage.task import Task
from emberline.operators.columns import cut
from emberline.operators.gather import gather
from emberline.operators.tables import CombineTable, GroupTable, Table, UniqueTable
from emberline.records.chunks import Chunk, Chunked, Rows
from emberline.records.groups import ResultIterable
from emberline.scheduler.graph import Determinism

JoinKind = Literal["cogroup", "inner", "left", "right", "full"]


def combine(create: Function | None, merge: Function, merge_combiners: Function, flow: Flow) -> Chunked:
    return Chunked(_contents(flow, CombineTable(create, merge, merge_combiners)), flow.small)


def start_from(zero: Callable[[], Any], merge: Function, value: Any) -> Any:
    """The first combiner of a fold."""
    return merge(zero(), value)


def distinct(flow: Flow) -> Chunked:
    return Chunked(_contents(flow, UniqueTable()), flow.small)


def group(flow: Flow) -> Chunked:
    pieces = (
        piece
        for (table,), length in gather([flow], [GroupTable()])
        for piece in cut(length, table.entries, _as_groups(table.entries.values()))
    )
    return Chunked(pieces, flow.small)


class CoGrouped(Dataset):
    """A join or cogroup of parents that all have the same partitioner. Keys come in order of first appearance."""

    def __init__(self, rdd_id: int, call_site: CallSite, parents: Sequence[Dataset], kind: JoinKind) -> None:
        name = kind if kind == "cogroup" else f"{kind} join"
        super().__init__(rdd_id, name, call_site, parents[0].num_partitions, parents)
        self._kind = kind
        self.node.determinism = max(self.node.determinism, Determinism.UNORDERED)

    def compute(self, split: int, task: Task) -> Flow:
        flows = [parent.flow(split, task) for parent in self.parents]
        pieces = Chunked(self._pieces(flows), all(flow.small for flow in flows))
        return Flow(pieces, split, task, () if self._kind == "cogroup" else (CrossValues(),))

    def _pieces(self, flows: list[Flow]) -> Iterator[Chunk]:
        for tables, length in gather(flows, [GroupTable() for _ in flows]):
            sides = [table.entries for table in tables]
            yield from _cogroup(sides, length) if self._kind == "cogroup" else _join(sides, self._kind, length)


def _cogroup(sides: list[dict[Any, Any]], length: int) -> Iterator[Rows]:
    keys = dict.fromkeys(chain(*sides))
    for piece in cut(length, keys, *[_as_groups(map(side.get, keys, repeat([]))) for side in sides]):
        yield Rows(piece.columns[0], Rows(*piece.columns[1:]))


def _join(sides: list[dict[Any, Any]], kind: JoinKind, length: int) -> Iterator[Rows]:
    """Rows of a key, its left values and its right values, where an outer join has one None for a missing side."""
    left, right = sides
    no_match = (None,) if kind in ("left", "full") else ()
    yield from cut(length, left, left.values(), map(right.get, left, repeat(no_match)))
    if kind in ("right", "full"):
        unmatched = list(filterfalse(left.__contains__, right))
        yield from cut(length, unmatched, repeat((None,), len(unmatched)), map(right.get, unmatched))


def _contents(flow: Flow, table: Table) -> Iterator[Chunk]:
    for (full,), length in gather([flow], [table]):
        yield from full.records(length)


def _as_groups(groups: Iterable[Any]) -> Iterator[Any]:
    return (ResultIterable(values) if type(values) is list else values for values in groups)
