"""What is made of a partition once all the records of its keys are in it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, compress, filterfalse, repeat
from typing import Any, Literal

from emberline.events.values import CallSite
from emberline.fusion.steps import CrossValues, Function
from emberline.lineage.dataset import Dataset
from emberline.lineage.flow import Flow
from emberline.lineage.task import Task
from emberline.operators.columns import cut
from emberline.operators.gather import gather
from emberline.operators.holding import Held
from emberline.operators.tables import CombineTable, GroupTable, JoinTable, Table, UniqueTable
from emberline.records.chunks import Chunk, Chunked, Rows, picker
from emberline.records.groups import ResultIterable
from emberline.scheduler.graph import Determinism

JoinKind = Literal["cogroup", "inner", "left", "right", "full"]


def combine(create: Function | None, merge: Function, merge_combiners: Function, flow: Flow) -> Chunked:
    return Chunked(_contents(flow, CombineTable(create, merge, merge_combiners)), flow.small)


def start_from(zero: Callable[[], Any], merge: Function, value: Any) -> Any:
    """The first combiner of a fold."""
    return merge(zero(), value)


def distinct(flow: Flow) -> Chunked:
    return Chunked(_distinct(flow), flow.small)


def group(flow: Flow) -> Chunked:
    return Chunked(_group(flow), flow.small)


class CoGrouped(Dataset):
    """A join or cogroup of parents that all have the same partitioner. Keys come in order of first appearance."""

    def __init__(self, rdd_id: int, call_site: CallSite, parents: Sequence[Dataset], kind: JoinKind) -> None:
        name = kind if kind == "cogroup" else f"{kind} join"
        super().__init__(rdd_id, name, call_site, parents[0].num_partitions, parents)
        self._kind = kind
        self.node.determinism = max(self.node.determinism, Determinism.UNORDERED)

    def compute(self, split: int, task: Task) -> Flow:
        flows = [parent.flow(split, task).pairs(exact=False) for parent in self.parents]
        pieces = Chunked(self._pieces(flows), all(flow.small for flow in flows))
        return Flow(pieces, split, task, () if self._kind == "cogroup" else (CrossValues(),))

    def _pieces(self, flows: list[Flow]) -> Iterator[Chunk]:
        if self._kind == "cogroup":
            for tables, length in gather(flows, [GroupTable() for _ in flows]):
                yield from _cogroup([table.entries for table in tables], length)
        else:
            yield from _join(flows[0], flows[1], self._kind)


def _distinct(flow: Flow) -> Iterator[Chunk]:
    held = Held(flow, keys_only=True)
    if held.pairs and (numbers := held.ordinals()) is not None:
        from emberline.operators import numeric

        yield from numeric.distinct(held.pairs.columns[0], numbers, held.length)
        held.release()
    else:
        yield from _contents(held.flow(), UniqueTable())


def _group(flow: Flow) -> Iterator[Chunk]:
    held = Held(flow.pairs(exact=False))
    if held.pairs and (numbers := held.ordinals()) is not None:
        from emberline.operators import numeric

        yield from numeric.group(held.pairs, numbers, held.length)
        held.release()
    else:
        for (table,), length in gather([held.flow()], [GroupTable()]):
            yield from cut(length, table.entries, _as_groups(table.entries.values()))


def _join(left: Flow, right: Flow, kind: JoinKind) -> Iterator[Chunk]:
    first = Held(left)
    if first.pairs:
        from emberline.operators import numeric

        second = Held(right)
        keeps, length = (kind in ("left", "full"), kind in ("right", "full")), min(first.length, second.length)
        if second.pairs and (matches := numeric.join(first.pairs, second.pairs, *keeps, length)):
            yield from matches
            first.release()
            second.release()
            return
        right = second.flow()
    for (lefts, rights), length in gather([first.flow(), right], [JoinTable(), JoinTable()]):
        assert isinstance(lefts, JoinTable)
        assert isinstance(rights, JoinTable)
        yield from _join_tables(lefts, rights, kind, length)


def _cogroup(sides: list[dict[Any, Any]], length: int) -> Iterator[Rows]:
    keys = dict.fromkeys(chain(*sides))
    for piece in cut(length, keys, *[_as_groups(map(side.get, keys, repeat(()))) for side in sides]):
        yield Rows(piece.columns[0], Rows(*piece.columns[1:]))


def _join_tables(left: JoinTable, right: JoinTable, kind: JoinKind, length: int) -> Iterator[Rows]:
    """Rows of a key, its left values and its right values, where an outer join has one None for a missing side."""
    no_match = None if right.bare else (None,)
    for piece in cut(length, left.entries, left.entries.values()):
        keys, lefts = piece.columns
        if kind in ("left", "full"):
            rights: Chunk = list(map(right.entries.get, keys, repeat(no_match)))
        else:
            matched = list(map(right.entries.__contains__, keys))
            if not all(matched):
                keys, lefts = list(compress(keys, matched)), list(compress(lefts, matched))
            rights = picker(keys)(right.entries)
        yield Rows(keys, _as_sequences(lefts, left), _as_sequences(rights, right))
    if kind in ("right", "full"):
        for piece in cut(length, filterfalse(left.entries.__contains__, right.entries)):
            [keys] = piece.columns
            yield Rows(keys, Rows([None] * len(keys)), _as_sequences(picker(keys)(right.entries), right))


def _as_sequences(entries: Chunk, table: JoinTable) -> Chunk:
    """Bare values become a column of 1-tuples, which are never built, and for which `CrossValues` needs no loop."""
    return Rows(entries) if table.bare else entries


def _contents(flow: Flow, table: Table) -> Iterator[Chunk]:
    for (full,), length in gather([flow], [table]):
        yield from full.records(length)


def _as_groups(groups: Iterable[Any]) -> Iterator[Any]:
    return (ResultIterable(values) if type(values) in (list, tuple) else values for values in groups)
