"""A kernel's iterators push their items, so only one can drive a loop. Any others are read to their ends first."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from emberline.compiler.primitives.syntax import as_sequence
from emberline.compiler.table import intrinsic
from emberline.compiler.translate.translator import Translator
from emberline.compiler.types import Container, walk
from emberline.compiler.values import Data, Fields, Refused, Value

_WOULD_SHOW = "iterators that are read side by side, where one changes something or reads what is changed"


def _reading_ahead(tx: Translator, iterables: Fields, consumer: Value) -> Value:
    def each(body: Callable[[Value], None]) -> None:
        before, reads, changes, effects = set(tx.variables), len(tx.reads), len(tx.changes), _count_effects(tx)
        sequences = [tx.apply(as_sequence, iterable) for iterable in iterables.fields]
        copied = [one for one, sequence in zip(iterables.fields, sequences, strict=True) if one is not sequence]
        read: set[object] = {name for name, _ in tx.reads[reads:] if name in before}
        read.update(*map(_sites, copied), *[_sites(value) for _, value in tx.reads[reads:]])
        if _count_effects(tx) > effects or any(type(each) is int or each in before for each in tx.changes[changes:]):
            raise Refused(_WOULD_SHOW)
        try:
            tx.each(tx.call(consumer, [Fields(sequences)], {}), body)
        finally:
            if not read.isdisjoint(tx.changes[changes:]):
                raise Refused(_WOULD_SHOW)

    return tx.lazy(each)


@intrinsic(_reading_ahead)
def reading_ahead(iterables: tuple[Any, ...], consumer: Callable[[tuple[Any, ...]], Iterator[Any]]) -> Iterator[Any]:
    """What the consumer makes of a sequence for each iterable. It is refused where a program could tell."""


def _count_effects(tx: Translator) -> int:
    return sum(len(effect.sources) for effect in tx.unit.effects.values())


def _sites(value: Value) -> list[int]:
    if isinstance(value, Fields):
        return [site for field in value.fields for site in _sites(field)]
    parts = walk(value.type) if isinstance(value, Data) else ()
    return [site for part in parts if isinstance(part, Container) for site in part.sites]
