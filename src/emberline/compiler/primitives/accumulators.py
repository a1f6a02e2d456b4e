"""Adding to an accumulator of integers or floats."""

from __future__ import annotations

import operator
from typing import Annotated, Any

from emberline.compiler.effects import Total
from emberline.compiler.table import macro, python_class
from emberline.compiler.translate import outer
from emberline.compiler.translate.translator import Translator, accumulate
from emberline.compiler.values import NONE, Data, Static, Value
from emberline.records.types import type_of


@macro(accumulate)
def _add(tx: Translator, total: Static, term: Annotated[Data, int | float], /) -> Any:
    if total.source is None or not _is_ours(type(total.value), "Accumulator", "_TaskAccumulator"):
        return NotImplemented
    found = tx.unit.outer
    how, value = (found.objects[found.follow(total.source, outer.field, name)] for name in ("accum_param", "_value"))
    if not _is_ours(type(how), "AddingAccumulatorParam") or (kind := type_of(value)) not in (int, float):
        return NotImplemented
    address = tx.slot(tx.unit.effect(Total, total.source).slot)
    added = tx.apply(operator.add, tx.load(kind, address), term)
    tx.guard(tx.truth(tx.lift(python_class(added) is kind)))
    tx.store(kind, address, added)
    return NONE


@macro(operator.iadd)
def _add_in_place(tx: Translator, total: Static, term: Annotated[Data, int | float], /) -> Value:
    return total if _add(tx, total, term) is NONE else NotImplemented


def _is_ours(kind: type, *names: str) -> bool:
    return kind.__name__ in names and kind.__module__.startswith("emberline.")
