"""What actions ask of each partition. Each gives a few records, for the driver to finish with."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from operator import itemgetter
from typing import Any, ClassVar

from msgspec.structs import replace

from emberline.config.setting import Settings
from emberline.fusion import sinks
from emberline.fusion.plan import Batches, Reduction
from emberline.fusion.steps import Function, KeyBy
from emberline.lineage.flow import Flow, Operator, just
from emberline.operators.shortcuts import add_to_counter, add_up, contenders, count_values
from emberline.records import codec


class Count(Operator, frozen=True):
    @property
    def reduction(self) -> Reduction:
        return "count"

    def apply(self, flow: Flow) -> Batches:
        flow.drain(state := sinks.Count())
        return just(state.total)


class Sum(Operator, frozen=True):
    @property
    def reduction(self) -> Reduction:
        return "sum"

    def apply(self, flow: Flow) -> Batches:
        return just(add_up(flow) if flow.may_use_kernels else sum(flow))


class Stats(Operator, frozen=True):
    """Gives one `StatCounter`, which `new_counter` makes."""

    new_counter: Callable[[], Any]

    def apply(self, flow: Flow) -> Batches:
        return just(add_to_counter(self.new_counter(), flow))


class Reduce(Operator, frozen=True):
    """Gives nothing for an empty partition."""

    function: Function

    @property
    def reduction(self) -> Reduction:
        return "fold"

    @property
    def functions(self) -> tuple[Function, ...]:
        return (self.function,)

    def apply(self, flow: Flow) -> Batches:
        flow.drain(state := sinks.Fold(self.function, empty=True))
        return just() if state.empty else just(state.value)


class Fold(Reduce, frozen=True):
    zero: Any

    def apply(self, flow: Flow) -> Batches:
        flow.drain(state := sinks.Fold(self.function, self.zero))
        return just(state.value)


class Extreme(Operator, frozen=True):
    """The partition's `max` or `min`, if it has records."""

    largest: bool
    key: Function | None

    @property
    def reduction(self) -> Reduction:
        return "extreme"

    @property
    def functions(self) -> tuple[Function, ...]:
        return () if self.key is None else (self.key,)

    @property
    def better(self) -> Callable[..., Any]:
        """Picks one of two. PySpark asks for both keys at each comparison, which a key with state can tell."""
        return partial(max if self.largest else min, key=self.key)

    def apply(self, flow: Flow) -> Batches:
        if self.key is not None:
            return Reduce(self.better).apply(flow.into(Reduce(self.better)))
        records = iter(contenders(flow, 1, self.largest, keyed=False))
        for first in records:
            return just(self.better(chain([first], records)))
        return just()


class Top(Operator, frozen=True):
    """Gives one list, of the `num` largest or smallest records."""

    num: int
    largest: bool
    key: Function | None

    @property
    def reduction(self) -> Reduction:
        return "top"

    @property
    def functions(self) -> tuple[Function, ...]:
        return () if self.key is None else (self.key,)

    def best(self, *parts: Iterable[Any]) -> list[Any]:
        records = parts[0] if len(parts) == 1 else list(chain(*parts))
        return (heapq.nlargest if self.largest else heapq.nsmallest)(self.num, records, key=self.key)

    def apply(self, flow: Flow) -> Batches:
        if self.key is None:
            return just(self.best(contenders(flow, self.num, self.largest, keyed=False)))
        pairs = flow.into(replace(self, key=None)).then([KeyBy(self.key)])
        best = replace(self, key=itemgetter(0)).best(contenders(pairs, self.num, self.largest, keyed=True))
        return just([record for _, record in best])


class CountByValue(Operator, frozen=True):
    @property
    def reduction(self) -> Reduction:
        return "count by value"

    def apply(self, flow: Flow) -> Batches:
        return just(count_values(flow))


class ReduceByKeyLocally(Reduce, frozen=True):
    @property
    def reduction(self) -> Reduction:
        return "combine"

    def apply(self, flow: Flow) -> Batches:
        flow.drain(state := sinks.Combine(None, self.function, {}))
        state.settle()
        return just(state.table)


class Take(Operator, frozen=True):
    takes_all: ClassVar[bool] = False
    num: int

    def apply(self, flow: Flow) -> Iterable[Any]:
        return islice(flow, self.num)


class Glom(Operator, frozen=True):
    def apply(self, flow: Flow) -> Batches:
        flow.drain(state := sinks.Append([]))
        return just(state.records)


class WriteCheckpoint(Operator, frozen=True):
    folder: str
    settings: Settings

    def apply(self, flow: Flow) -> Batches:
        from emberline.formats.checkpoint import write_part

        write_part(self.folder, flow.partition, map(codec.dumps, flow.batches()), flow.task.info.id, self.settings)
        return just()


def visit(function: Function, records: Iterable[Any]) -> Iterable[Any]:
    """`foreachPartition`. A generator function does its work only as it is read."""
    result = function(records)
    return result if isinstance(result, Iterator) else ()
