"""What a stage does, as plain data: a source, narrow ops, and a sink. It prints and compares with no cluster."""

from __future__ import annotations

import os
import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, ClassVar, Literal, cast

from msgspec import Struct, structs

from emberline.fusion.steps import Function, MapPartition, Step
from emberline.records.batch import Batch

Reduction = Literal["count", "sum", "fold", "combine", "extreme", "top", "count by value"]


class Source(Struct, frozen=True):
    """Where records come from, with estimates for one partition and for the whole stage. None is unknown."""

    name: str
    records: int | None = None
    bytes: int | None = None
    stage_records: int | None = None
    stage_bytes: int | None = None
    batched: bool = True
    """Whether it yields batches. If not, reading ahead could run the user's code early."""

    @classmethod
    def sum_of(cls, name: str, sources: Sequence[Source]) -> Source:
        """In records if all are known so. Otherwise in bytes, with a record taken for eight."""
        sizes: list[int | None] = []
        for pairs in ([(s.records, s.bytes) for s in sources], [(s.stage_records, s.stage_bytes) for s in sources]):
            if all(records is not None for records, _ in pairs):
                sizes += sum([records or 0 for records, _ in pairs]), None
            else:
                known = (None, None) not in pairs
                sizes += None, sum([size or 8 * (records or 0) for records, size in pairs]) if known else None
        return cls(name, sizes[0], sizes[1], sizes[2], sizes[3])

    def __str__(self) -> str:
        amounts = {"record": self.stage_records, "byte": self.stage_bytes}
        known = ", ".join(
            f"{amount:,} {unit}{'s' * (amount != 1)}" for unit, amount in amounts.items() if amount is not None
        )
        return f"{self.name} ({known})" if known else self.name


ITERATOR = Source("iterator", batched=False)


class Batches:
    """A partition's records from a batched source, to be read once."""

    __slots__ = ("batches", "count", "source")

    def __init__(self, batches: Iterable[Batch], source: Source, count: Callable[[], int] | None = None) -> None:
        """`count` may be called in place of reading the batches, if it can tell their total length more cheaply."""
        self.batches = batches
        self.source = source
        self.count = count

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.batches)


def source_of(records: Iterable[Any]) -> Source:
    return records.source if isinstance(records, Batches) else ITERATOR


class Sink(Struct, frozen=True):
    """What consumes a run of ops. The subclasses that do work are in `operators`."""

    takes_all: ClassVar[bool] = True
    """Whether it takes every record, so that one made early would have been made anyway."""

    @property
    def reduction(self) -> Reduction | None:
        """What it boils the records down to, if that is all it does with them."""
        return None

    @property
    def functions(self) -> tuple[Function, ...]:
        """The user's functions that it calls between one record and the next."""
        return ()

    @property
    def runs_user_code(self) -> bool:
        return bool(self.functions)

    @property
    def keeps_type(self) -> bool:
        """Whether what it passes on is like what it gets, as far as `explain` needs to know."""
        return False


class Collect(Sink, frozen=True):
    """Sends the records to the driver."""


class Cache(Sink, frozen=True):
    """Stores the records as a block."""

    @property
    def keeps_type(self) -> bool:
        return True


class Iterate(Sink, frozen=True):
    """Code of which nothing is known pulls records one by one, for as long as it likes."""

    takes_all: ClassVar[bool] = False
    function: Function | None = None
    """That of a `MapPartition`."""

    @property
    def runs_user_code(self) -> bool:
        return True


COLLECT, CACHE, ITERATE = Collect(), Cache(), Iterate()

Op = Step | Sink
"""A sink among the ops, such as the grouping after a shuffle, is the source of those that follow it."""


class StagePlan(Struct, frozen=True):
    source: Source
    ops: tuple[Op, ...]
    sink: Sink

    @property
    def steps(self) -> tuple[Step, ...]:
        """The ops of one of its `runs`."""
        return cast("tuple[Step, ...]", self.ops)

    def runs(self) -> Iterator[StagePlan]:
        """The plan cut at each op that takes a whole partition. `choose` is asked about each of these parts."""
        source, start = self.source, 0
        for index, op in enumerate(self.ops):
            if isinstance(op, Sink | MapPartition):
                yield StagePlan(source, self.ops[start:index], op if isinstance(op, Sink) else Iterate(op.function))
                batched = isinstance(op, Sink) and op.takes_all
                source, start = structs.replace(source, name=describe(op), batched=batched), index + 1
        yield StagePlan(source, self.ops[start:], self.sink)

    def __str__(self) -> str:
        return " > ".join([str(self.source), *map(describe, (*self.ops, self.sink))])


def describe(part: Any) -> str:
    """An op, a sink or one of their fields, with the place of each function."""
    if isinstance(part, Struct):
        if "__str__" in vars(type(part)):
            return str(part)
        given = zip(part.__struct_fields__, structs.astuple(part), strict=True)
        fields = [
            describe(value) if name in ("function", "destination") else f"{name}={describe(value)}"
            for name, value in given
            if value is not None and name not in ("indexed", "is_adapter", "can_cut_after")
        ]
        return type(part).__name__ + (f"({', '.join(fields)})" if fields else "")
    if isinstance(part, partial):
        return describe(part.func)
    if (code := getattr(part, "__code__", None)) and not str(part.__module__).startswith("emberline."):
        return f"{part.__name__} at {os.path.basename(code.co_filename)}:{code.co_firstlineno}"
    if cast("Any", type(part)).__repr__ is object.__repr__ or callable(part):
        return str(getattr(part, "__qualname__", type(part).__name__)).rpartition("<locals>.")[2]
    return reprlib.repr(part)
