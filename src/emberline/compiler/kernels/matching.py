"""Finds the keys that are equal, and lists the rows of a join."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from typing import NamedTuple

from emberline.compiler.kernels.comparable import Comparable, first_bytes
from emberline.compiler.kernels.moving import Partition
from emberline.compiler.library import Library, at, blank, put, upwards, zeros
from emberline.compiler.primitives.machine import load_word, prefetch, select, shift_right
from emberline.compiler.primitives.tables import LOW_HALF, mix
from emberline.compiler.table import machine

_AHEAD, _NEAR = 24, 8
_CACHED_KEYS = 1 << 12
_FIRST_SLOTS = 1 << 14
_MOST_GROWTH = 16
library = Library()


class Numbering(NamedTuple):
    ids: array[int]
    """A number for each key, from 0 in order of first appearance."""
    firsts: array[int]
    """The first position of each number."""


def number(keys: Comparable) -> Numbering:
    count = len(keys.keys)
    ids, known, progress = zeros(count), blank(16 * count), zeros(2)
    _tag(keys.words, keys.origin, count, ids)
    index, old = zeros(min(_FIRST_SLOTS, 4 << count.bit_length())), zeros(0)
    while _number(keys.words, keys.origin, count, ids, known, index, len(index) - 1, old, len(old), progress) < count:
        likely = progress[1] * count // progress[0]  # if new keys go on coming at this rate
        old, index = index, zeros(min(_MOST_GROWTH * len(index), max(2 * len(index), 2 << likely.bit_length())))
    _first_positions(known, progress[1], firsts := zeros(progress[1]))
    return Numbering(ids, firsts)


def match(
    left: Partition, right: Partition, keep_left: bool, keep_right: bool, length: int
) -> Iterator[tuple[array[int], array[int], array[int]]]:
    """A join's rows, up to `length` at a time, as their ids, left positions and right positions.

    Rows go by id, then left, then right. `keep_left` keeps the left records that have no match. Their right position
    is the one after the right side's last.
    """
    progress, sides = zeros(3), (left.positions, left.offsets, right.positions, right.offsets)
    while progress[0] < len(left.offsets) - 1:
        ids, lefts, rights = zeros(length), zeros(length), zeros(length)
        rows = _match(*sides, len(left.offsets) - 1, keep_left, keep_right, progress, length, ids, lefts, rights)
        if rows:
            del ids[rows:], lefts[rows:], rights[rows:]
            yield ids, lefts, rights


@library
def _tag(words: int, origin: int, count: int, tags: int) -> int:
    """Half of a hash that no program sees."""
    for row in upwards(0, count):
        state = at(words, row)
        if origin != 0:
            start, end = origin + state, origin + at(words, row + 1)
            state = end - start
            while end - start > 16:
                state, start = mix(state, load_word(start)), start + 8
            low, high = _last_words(start, end - start)
            state = mix(mix(state, low), high)
        put(tags, row, shift_right(mix(1, state), 32))
    return 0


@library
def _number(
    words: int, origin: int, count: int, ids: int, known: int, index: int, mask: int, old: int, olds: int, progress: int
) -> int:
    """Replaces tags with ids, and stops when the index is half full. It is then given a larger one, and the old one.

    A word of the index has a tag, and an id plus one. For each id, `known` has its first position and that one's word.
    """
    for place in upwards(0, olds):
        if slot := at(old, place):
            probe = shift_right(slot, 32)
            while at(index, probe & mask):
                probe += 1
            put(index, probe & mask, slot)
    row, distinct = at(progress, 0), at(progress, 1)
    while (row < count) & (2 * distinct < mask):
        prefetch(index + 8 * (at(ids, select(row + _AHEAD < count, row + _AHEAD, row)) & mask))
        if (row + _NEAR < count) & (distinct > _CACHED_KEYS):
            likely = at(index, at(ids, row + _NEAR) & mask) & LOW_HALF
            entry = known + 16 * (likely - (likely != 0))
            prefetch(select(origin == 0, entry, origin + at(entry, 1)))
            prefetch(words + 8 * at(entry, 0))
        probe = tag = at(ids, row)
        while slot := at(index, probe & mask):
            if shift_right(slot, 32) == tag and _is_same(words, origin, row, known + 16 * (slot & LOW_HALF) - 16):
                break
            probe += 1
        if slot == 0:
            put(known, 2 * distinct, row)
            put(known, 2 * distinct + 1, at(words, row))
            distinct += 1
            slot = tag << 32 | distinct
            put(index, probe & mask, slot)
        put(ids, row, (slot & LOW_HALF) - 1)
        row += 1
    put(progress, 0, row)
    put(progress, 1, distinct)
    return row


@machine
def _is_same(words: int, origin: int, row: int, entry: int) -> bool:
    mine, theirs = at(words, row), at(entry, 1)
    if origin == 0:
        return mine == theirs
    left = at(words, row + 1) - mine
    difference = left ^ at(words, at(entry, 0) + 1) - theirs
    if difference != 0:
        return False
    while left > 16:
        difference |= load_word(origin + mine) ^ load_word(origin + theirs)
        mine, theirs, left = mine + 8, theirs + 8, left - 8
    first, second = _last_words(origin + mine, left), _last_words(origin + theirs, left)
    return difference | first[0] ^ second[0] | first[1] ^ second[1] == 0


@machine
def _last_words(start: int, size: int) -> tuple[int, int]:
    """Up to 16 bytes, with no branch on how many."""
    low = select(size < 8, size, 8)
    return first_bytes(start, low), first_bytes(start + low, size - low)


@library
def _first_positions(known: int, count: int, firsts: int) -> int:
    for each in upwards(0, count):
        put(firsts, each, at(known, 2 * each))
    return 0


@library
def _match(
    left: int,
    left_offsets: int,
    right: int,
    right_offsets: int,
    count: int,
    keep_left: int,
    keep_right: int,
    progress: int,
    length: int,
    ids: int,
    lefts: int,
    rights: int,
) -> int:
    key, down, across, rows = at(progress, 0), at(progress, 1), at(progress, 2), 0
    while (key < count) & (rows < length):
        left_start, right_start = at(left_offsets, key), at(right_offsets, key)
        height, width = at(left_offsets, key + 1) - left_start, at(right_offsets, key + 1) - right_start
        if (down >= select(height == 0, keep_right, height)) | (width + keep_left == 0):
            key, down = key + 1, 0
            continue
        put(ids, rows, key)
        put(lefts, rows, at(left, left_start + down) if height else at(left_offsets, count))
        put(rights, rows, at(right, right_start + across) if width else at(right_offsets, count))
        rows, across = rows + 1, across + 1
        down, across = down + (across >= width), select(across >= width, 0, across)
    put(progress, 0, key)
    put(progress, 1, down)
    put(progress, 2, across)
    return rows
