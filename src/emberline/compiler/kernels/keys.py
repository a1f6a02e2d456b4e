"""Numbers keys in order of first appearance. Grouping, joining and combining are all written over these numbers."""

from __future__ import annotations

from typing import Any

from emberline.compiler.columns import BatchBuilder
from emberline.compiler.kernel import Kernel, Rows
from emberline.compiler.library import zeros
from emberline.compiler.primitives.columns import Column
from emberline.compiler.primitives.machine import address_of, load_word, prefetch, select, shift_right, store_word
from emberline.compiler.primitives.records import commit, progress
from emberline.compiler.primitives.syntax import require_hashable
from emberline.compiler.primitives.tables import LOW_HALF, key_hash, place_slot
from emberline.compiler.table import machine
from emberline.records.batch import Batch
from emberline.records.types import Type

_AHEAD, _NEAR = 24, 8
_CACHED_KEYS = 1 << 12


class KeyTable:
    """The distinct keys, in columns, and an open-addressed index of them whose words are as in a kernel's dicts."""

    def __init__(self, type_: Type) -> None:
        self.keys = BatchBuilder(type_, 1 << 18)  # its pages cost nothing until they are written
        self._call = _number_keys.call(Rows(type_), Rows(type_), int, int, int, int, int)
        self._index = zeros(1 << 12)

    def __len__(self) -> int:
        return self.keys.rows

    def number(self, keys: Batch, ids: int) -> int:
        """Writes a word for each key at the address `ids`. Gives how many it did before one that Python must do."""
        position, old = 0, zeros(0)
        while True:
            slots = len(self._index)
            arguments = keys, self.keys, self._index, slots - 1, old, len(old), ids
            is_whole = self._call.fill(self.keys, *arguments, position=position)
            position = self._call.position
            if position == len(keys) or not is_whole:
                return position
            old, self._index = self._index, zeros(4 * slots)


@machine
def _fetch_text(key: Any) -> None:
    if isinstance(key, (str, bytes)):
        prefetch(address_of(key))
    elif isinstance(key, tuple) and key:
        _fetch_text(key[0])


@Kernel
def _number_keys(keys: Column, known: Column, index: int, mask: int, old: int, old_slots: int, ids: int) -> None:
    """It stops early when the index is half full. It is then given a larger one, and the old one to fill it from."""
    position, rows = progress()
    while old_slots:
        old_slots -= 1
        if slot := load_word(old + 8 * old_slots):
            place_slot(index, mask, slot)
            store_word(old + 8 * old_slots, 0)
    hashed = position
    while position < len(keys) and 2 * rows < mask:
        while hashed < select(position + _AHEAD < len(keys), position + _AHEAD, len(keys)):
            require_hashable(keys[hashed])
            tag = shift_right(key_hash(keys[hashed]), 32)
            store_word(ids + 8 * hashed, tag)
            prefetch(index + 8 * (tag & mask))
            hashed += 1
        if position + _NEAR < hashed and rows > _CACHED_KEYS:
            likely = load_word(index + 8 * (load_word(ids + 8 * (position + _NEAR)) & mask)) & LOW_HALF
            _fetch_text(known[likely - (likely != 0)])
        key, tag = keys[position], load_word(ids + 8 * position)
        at = tag
        while slot := load_word(index + 8 * (at & mask)):
            if shift_right(slot, 32) == tag and known[(slot & LOW_HALF) - 1] == key:
                break
            at += 1
        if slot == 0:
            known[rows] = key
            rows += 1
            slot = tag << 32 | rows
            store_word(index + 8 * (at & mask), slot)
        store_word(ids + 8 * position, (slot & LOW_HALF) - 1)
        position += 1
        commit(position, rows)
