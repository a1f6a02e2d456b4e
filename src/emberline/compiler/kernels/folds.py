"""The kernel that folds values into states: one state for a whole partition, or one for each numbered key."""

from __future__ import annotations

from typing import Any

from emberline.compiler.kernel import Kernel
from emberline.compiler.primitives.columns import Column, fitted
from emberline.compiler.primitives.machine import load_word, store_word
from emberline.compiler.primitives.records import commit, progress


@Kernel
def fold(
    functions: tuple[Any, ...], keyed: bool, in_place: bool, values: Column, ids: int, places: int, states: Column
) -> None:
    """`functions` is merge, create or None, and perhaps a zero.

    The first word at `places` counts the states, and each of the others has the row of one. A state with strings
    or lists cannot be replaced `in_place`, so its new version goes in a new row.
    """
    merge, create = functions[:2]
    position, rows = progress()
    while position < len(values):
        number = load_word(ids + 8 * position) if keyed else 0
        is_new = keyed and number == load_word(places)
        if not is_new:
            state = merge(states[number if in_place else load_word(places + 8 + 8 * number)], values[position])
        elif len(functions) == 3:
            state = merge(functions[2], values[position])
        else:
            state = values[position] if create is None else create(values[position])
        if in_place:
            states[number] = fitted(states, state)
            rows += is_new
        else:
            states[rows] = state
            store_word(places + 8 + 8 * number, rows)
            rows += 1
        if is_new:
            store_word(places, number + 1)
        position += 1
        commit(position, rows)


@Kernel
def take(records: Column, positions: int, count: int, taken: Column) -> None:
    position, rows = progress()
    while position < count:
        taken[rows] = records[load_word(positions + 8 * position)]
        position, rows = position + 1, rows + 1
        commit(position, rows)
