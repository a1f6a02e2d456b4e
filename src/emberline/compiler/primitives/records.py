"""How a kernel goes through its records: where each starts, and the point at which one counts as done."""

from __future__ import annotations

from typing import Any

from emberline.compiler.context import Context
from emberline.compiler.primitives.columns import Column
from emberline.compiler.primitives.iteration import Range
from emberline.compiler.primitives.machine import (
    bytes_between,
    context,
    load_byte,
    load_word,
    low_bits,
    store_word,
    text_like,
    trailing_zeros,
)
from emberline.compiler.table import intrinsic, machine, primitive
from emberline.compiler.translate.translator import Translator
from emberline.compiler.types import Opaque
from emberline.compiler.values import NONE, Value

_TOP, _START = 8 * Context.ARENA_TOP, 8 * Context.ARENA_START
_POSITION, _ROWS, _DONE = 8 * Context.POSITION, 8 * Context.ROWS, 8 * Context.DONE
_LF, _CR = b"\n\r"


class Lines(Opaque):
    """Text that has not been cut into lines. A position in it is an offset in bytes."""

    size: int
    address: int


@primitive(len)
def _size(lines: Lines, /) -> int:
    return lines.size


@machine
def progress() -> tuple[int, int]:
    """The position to start at, and how many rows the output has."""
    return load_word(context() + _POSITION), load_word(context() + _ROWS)


def _keep_effects(tx: Translator) -> Value:
    for effect in tx.unit.effects.values():
        for slot in range(effect.slot, effect.slot + 2 * effect.pairs, 2):
            tx.emit("store", tx.slot(slot + 1), tx.emit("load_word", tx.slot(slot)))
    return NONE


@intrinsic(_keep_effects)
def _commit_effects() -> None: ...


@machine
def commit(position: int, rows: int) -> None:
    """A record is done, and its memory is free. If a guard fails from here on, Python goes on from this position."""
    _commit_effects()
    store_word(context() + _POSITION, position)
    store_word(context() + _ROWS, rows)
    store_word(context() + _DONE, load_word(context() + _DONE) + 1)
    store_word(context() + _TOP, load_word(context() + _START))


def record_at(records: Any, position: int) -> tuple[Any, int]:
    """The record, and the position of the next."""


@primitive(record_at)
@machine
def _row_at(records: Column, position: int) -> tuple[Any, int]:
    return records[position], position + 1


@primitive(record_at)
@machine
def _number_at(records: Range, position: int) -> tuple[int, int]:
    return records.first + position * records.step, position + 1


@primitive(record_at)
@machine
def _line_at(records: Lines, position: int) -> tuple[str, int]:
    end, wide = position, 0
    while end < records.size:
        here = records.address + end
        endings = bytes_between(here, _LF, _LF) | bytes_between(here, _CR, _CR) | ~low_bits(records.size - end)
        length = trailing_zeros(endings)
        wide |= bytes_between(here, 0x80, 0xFF) & (1 << length) - 1
        end += length
        if length < 32:
            break
    after = end + 1
    if load_byte(records.address + end) == _CR and after < records.size and load_byte(records.address + after) == _LF:
        after += 1
    return text_like("", records.address + position, end - position, wide == 0), after
