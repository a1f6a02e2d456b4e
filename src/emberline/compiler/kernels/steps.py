"""The kernel for a run of narrow steps. Each step is a generator of what it makes of one record."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from emberline.compiler.kernel import Kernel
from emberline.compiler.primitives.columns import Column, note_output
from emberline.compiler.primitives.own_dicts import changeable
from emberline.compiler.primitives.records import commit, progress, record_at
from emberline.compiler.primitives.syntax import plain
from emberline.compiler.table import intrinsic
from emberline.compiler.translate.builder import Join
from emberline.compiler.translate.translator import Translator
from emberline.compiler.types import walk
from emberline.compiler.values import NONE, DeadEnd, Fields, Refused, Static, Value
from emberline.records.types import StructType

Function = Callable[[Any], Any]


@Kernel
def transform(steps: tuple[Any, ...], functions: tuple[Any, ...], records: Any, outputs: Column) -> None:
    position, rows = progress()
    while position < len(records):
        record, position = record_at(records, position)
        for output in _through(steps, functions, record):
            note_output(output)
            outputs[rows] = output
            rows += 1
        commit(position, rows)


def _chain(tx: Translator, steps: Fields, functions: Fields, record: Value) -> Value:
    def run(index: int, value: Value, body: Callable[[Value], None]) -> None:
        if index == len(steps.fields):
            return body(tx.apply(plain, value))
        try:
            value = changeable(tx, value) if _is_only_name(tx, record, steps.fields[:index]) else value
            made = tx.call(steps.fields[index], [functions.fields[index], value], {})
            tx.each(made, lambda item: run(index + 1, item, body))
        except Refused as refusal:
            refusal.step = max(refusal.step, index)
            raise

    return tx.lazy(lambda body: run(0, record, body))


def _is_only_name(tx: Translator, record: Value, steps: Sequence[Value]) -> bool:
    """Whether a dict that these steps give must be one that they made, and to which nothing else still refers."""
    given = [tx.type_of(record), *(each.type for each in tx.unit.inputs.values())]
    has_dicts = any(isinstance(part, StructType) and part.kind is dict for type_ in given for part in walk(type_))
    return not has_dicts and all(isinstance(step, Static) and step.value in (mapped, filtered) for step in steps)


@intrinsic(_chain)
def _through(steps: tuple[Any, ...], functions: tuple[Any, ...], record: Any) -> Iterator[Any]: ...


def mapped(function: Function, record: Any) -> Iterator[Any]:
    yield function(record)


def _filtered(tx: Translator, function: Value, record: Value) -> Value:
    def each(body: Callable[[Value], None]) -> None:
        dropped = Join(tx)

        def tested(member: Value) -> Value:
            tx.leave_unless(tx.truth(tx.call(function, [member], {})), dropped)
            return member

        with suppress(DeadEnd):
            body(tx.split(record, tested))
            dropped.arrive(NONE)
        dropped.enter()

    return tx.lazy(each)


@intrinsic(_filtered)
def filtered(function: Function, record: Any) -> Iterator[Any]:
    """Each type that the record may have is tested by itself, so the next step does not see one that never passes."""


def flattened(function: Function, record: Any) -> Iterator[Any]:
    yield from function(record)


def piecewise(function: Function, record: Any) -> Iterator[Any]:
    yield from function(iter((record,)))


def with_mapped_value(function: Function, record: Any) -> Iterator[Any]:
    yield record[0], function(record[1])


def with_each_value(function: Function, record: Any) -> Iterator[Any]:
    for value in function(record[1]):
        yield record[0], value


def keyed(function: Function, record: Any) -> Iterator[Any]:
    yield function(record), record


def first(_: None, record: Any) -> Iterator[Any]:
    yield record[0]


def second(_: None, record: Any) -> Iterator[Any]:
    yield record[1]


def as_pair(_: None, record: Any) -> Iterator[Any]:
    key, value = record
    yield key, value


def first_two(_: None, record: Any) -> Iterator[Any]:
    yield record[0], record[1]


def as_text(_: None, record: Any) -> Iterator[Any]:
    yield record if isinstance(record, (str, bytes)) else str(record)


def crossed(_: None, record: Any) -> Iterator[Any]:
    key, lefts, rights = record
    for left in lefts:
        for right in rights:
            yield key, (left, right)


def counted(_: None, record: Any) -> Iterator[Any]:
    """For a sink that only counts."""
    yield None
