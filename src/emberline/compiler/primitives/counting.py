"""`Counter` and `defaultdict`, which are tables that know what a missing key gives."""

from __future__ import annotations

import ast
import operator
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from emberline.compiler import ir
from emberline.compiler.primitives.containers import container_type, load_part, store_part
from emberline.compiler.primitives.syntax import StandIn
from emberline.compiler.primitives.tables import AnyDict, entry_for, missing, new_table, table_of
from emberline.compiler.table import macro, primitive
from emberline.compiler.translate.frames import Closure
from emberline.compiler.translate.translator import Translator
from emberline.compiler.types import OUTER
from emberline.compiler.values import Data, Refused, Static, Value


@primitive(Counter)
def make_counter(items: Any = (), /) -> Any:
    counter = new_table(Counter)
    counter.update(items)
    return counter


@primitive(missing)
def _no_count(counter: Counter[Any], key: Any) -> int:
    return 0


@primitive(Counter.update)
def add_counts(counter: Counter[Any], counts: AnyDict | StandIn, /) -> None:
    is_first = not counter
    for key, count in counts.items():  # type: ignore[union-attr]
        counter[key] = count if is_first else count + counter[key]


@primitive(Counter.update)
def count_items(counter: Counter[Any], items: Iterable[Any], /) -> None:
    for item in items:
        entry = entry_for(counter, item, 0)
        store_part(counter, entry, 1, load_part(counter, entry, 1) + 1)


@primitive(Counter.most_common)
def most_common(counter: Counter[Any], /, n: int | None = None) -> list[Any]:
    ranked = sorted(counter.items(), key=lambda entry: entry[1], reverse=True)
    return ranked if n is None else ranked[: max(n, 0)]


@primitive(Counter.total)
def total_count(counter: Counter[Any], /) -> Any:
    return sum(counter.values())


@primitive(Counter.elements)
def elements(counter: Counter[Any], /) -> Iterator[Any]:
    return (key for key, count in counter.items() for _ in range(count))


@primitive(Counter.copy)
def copy_counter(counter: Counter[Any], /) -> Any:
    return table_of(Counter, counter.items())


def _combined(first: Counter[Any], second: Counter[Any], shared: Any, alone: Any) -> Any:
    entries = [(key, shared(count, second[key])) for key, count in first.items()]
    entries.extend((key, alone(count)) for key, count in second.items() if key not in first)
    return table_of(Counter, (entry for entry in entries if entry[1] > 0))


@primitive(operator.add)
def add_counters(first: Counter[Any], second: Counter[Any], /) -> Any:
    return _combined(first, second, operator.add, lambda count: count)


@primitive(operator.sub)
def subtract_counters(first: Counter[Any], second: Counter[Any], /) -> Any:
    return _combined(first, second, operator.sub, lambda count: 0 - count)


@primitive(operator.and_)
def least_counts(first: Counter[Any], second: Counter[Any], /) -> Any:
    return _combined(first, second, lambda mine, theirs: mine if mine < theirs else theirs, lambda _: 0)


@macro(defaultdict)
def make_defaultdict(tx: Translator, factory: Static | Closure, /) -> Value:
    """Its factory is a class, or a function that reads no local variable."""
    if isinstance(factory, Closure) and _reads_locals(factory):
        raise Refused("a defaultdict whose factory reads local variables")
    if isinstance(factory, Static) and not callable(factory.value):
        raise Refused("a defaultdict whose factory cannot be called")
    table = tx.apply(new_table, Static(defaultdict))
    tx.notes[defaultdict, container_type(tx, table).sites] = factory
    return table


def _reads_locals(function: Closure) -> bool:
    names = [node.id for node in ast.walk(function.node) if isinstance(node, ast.Name)]
    return function.parent is not None and any(map(function.parent.variable, names))


@macro(missing)
def _make_value(tx: Translator, table: Data | Static, key: Value) -> Any:
    type_ = container_type(tx, table)
    if type_.kind is not defaultdict:
        return NotImplemented
    tx.guard(ir.FALSE if type_.sites == {OUTER} else ir.TRUE)  # Python has to add the key to that one.
    if (factory := tx.notes.get((defaultdict, type_.sites))) is None:
        raise Refused("a defaultdict that comes from more than one place")
    tx.apply(operator.setitem, table, key, value := tx.call(factory, (), {}))
    return value
