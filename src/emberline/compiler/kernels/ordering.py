"""Sorts keys, and finds their places among bounds.

The sort is a stable radix sort, from the top bits down, of entries that have a position and one word of its key. For
bytes, that *digest* is the next seven and a count. Only entries whose digests tie go back to their keys for more.
"""

from __future__ import annotations

from array import array

from emberline.compiler.kernels.comparable import SIGN, Comparable, first_bytes
from emberline.compiler.library import Library, at, blank, put, upwards, zeros
from emberline.compiler.primitives.machine import (
    fill,
    leading_zeros,
    load_word,
    move,
    select,
    shift_right,
    store_word,
    swap_bytes,
)
from emberline.compiler.table import machine

_ENTRY = 16
_DIGEST_BYTES = 7
_MOST_BITS = 11
_SHORT = 24 * _ENTRY
library = Library()


def order(keys: Comparable, ascending: bool) -> array[int]:
    """The positions in order of their keys, and in their own order where those are equal."""
    count = len(keys.keys)
    entries, spare, stack = blank(_ENTRY * count), blank(_ENTRY * count), blank(12 * count + 24)
    positions, cursors = zeros(count), blank(8 << _MOST_BITS)
    _sort(keys.words, keys.origin, count, 0 if ascending else -1, entries, spare, stack, cursors, positions)
    return positions


def ranks(keys: Comparable, bounds: Comparable, *, right: bool = False, reverse: bool = False) -> array[int]:
    """`bisect_left(bounds, key)` for each key, or `bisect_right`; with `reverse`, counted from the other end.

    Both must be of one type.
    """
    found, count = zeros(len(keys.keys)), len(bounds.keys)
    digests = blank(8 * count)
    _search(keys.words, keys.origin, len(found), bounds.words, bounds.origin, count, digests, right, reverse, found)
    return found


@machine
def _digest(words: int, origin: int, row: int, depth: int) -> int:
    if origin == 0:
        return at(words, row)
    start = at(words, row) + depth
    left = at(words, row + 1) - start
    left = select(left < 8, left, 8)
    return (swap_bytes(first_bytes(origin + start, left)) & -256 | left) ^ SIGN


@machine
def _goes_on(origin: int, digest: int) -> bool:
    return (origin != 0) & (digest & 255 > _DIGEST_BYTES)


@machine
def _push(top: int, start: int, end: int, depth: int) -> int:
    """A stretch of entries that is still to be sorted. None overlap, and each has two or more."""
    put(top, 0, start)
    put(top, 1, end)
    put(top, 2, depth)
    return top + select(end - start > _ENTRY, 24, 0)


@library
def _sort(
    words: int, origin: int, count: int, flip: int, entries: int, spare: int, stack: int, cursors: int, positions: int
) -> int:
    for row in upwards(0, count):
        put(entries, 2 * row, _digest(words, origin, row, 0) ^ flip)
        put(entries, 2 * row + 1, row)
    top = _push(stack, entries, entries + _ENTRY * count, 0)
    while top > stack:
        top -= 24
        start, end, depth = at(top, 0), at(top, 1), at(top, 2)
        low = high = load_word(start)
        for entry in upwards(start, end, _ENTRY):
            digest = load_word(entry)
            low, high = select(digest < low, digest, low), select(digest > high, digest, high)
        if low == high:
            if _goes_on(origin, low ^ flip):
                for entry in upwards(start, end, _ENTRY):
                    store_word(entry, _digest(words, origin, at(entry, 1), depth + _DIGEST_BYTES) ^ flip)
                top = _push(top, start, end, depth + _DIGEST_BYTES)
        elif end - start <= _SHORT:
            _insertion_sort(start, end)
            for entry in upwards(start + _ENTRY, select(origin == 0, start, end), _ENTRY):
                if load_word(entry) != load_word(start):
                    top, start = _push(top, start, entry, depth), entry
            top = _push(top, start, select(origin == 0, start, end), depth)
        else:
            for bucket in upwards(0, _distribute(start, end, low, high, spare, cursors)):
                size = at(cursors, bucket) - spare
                top = _push(top, start + select(bucket == 0, 0, at(cursors, bucket - 1) - spare), start + size, depth)
    for row in upwards(0, count):
        put(positions, row, at(entries, 2 * row + 1))
    return 0


@machine
def _insertion_sort(start: int, end: int) -> None:
    for entry in upwards(start + _ENTRY, end, _ENTRY):
        digest, position, hole = at(entry, 0), at(entry, 1), entry
        while hole > start and digest < load_word(hole - _ENTRY):
            move(hole, hole - _ENTRY, _ENTRY)
            hole -= _ENTRY
        put(hole, 0, digest)
        put(hole, 1, position)


@machine
def _distribute(start: int, end: int, low: int, high: int, spare: int, cursors: int) -> int:
    """Orders the entries by the top bits of their range. Gives how many buckets, with a cursor at each end."""
    bits = 59 - leading_zeros(end - start)
    shift = 64 - leading_zeros(high - low) - select(bits < _MOST_BITS, bits, _MOST_BITS)
    shift = select(shift < 0, 0, shift)
    buckets = shift_right(high - low, shift) + 1
    fill(cursors, 0, 8 * buckets)
    for entry in upwards(start, end, _ENTRY):
        cursor = cursors + 8 * shift_right(load_word(entry) - low, shift)
        store_word(cursor, load_word(cursor) + _ENTRY)
    place = spare
    for bucket in upwards(0, buckets):
        size = at(cursors, bucket)
        put(cursors, bucket, place)
        place += size
    for entry in upwards(start, end, _ENTRY):
        cursor = cursors + 8 * shift_right(load_word(entry) - low, shift)
        place = load_word(cursor)
        store_word(cursor, place + _ENTRY)
        move(place, entry, _ENTRY)
    move(start, spare, end - start)
    return buckets


@library
def _search(
    words: int,
    origin: int,
    count: int,
    bounds: int,
    bounds_origin: int,
    bound_count: int,
    digests: int,
    right: int,
    reverse: int,
    found: int,
) -> int:
    for bound in upwards(0, bound_count):
        put(digests, bound, _digest(bounds, bounds_origin, bound, 0))
    for row in upwards(0, count):
        first, low, span = _digest(words, origin, row, 0), 0, bound_count + 1
        while span > 1:  # as many turns for every key, so that no branch is mispredicted
            half = span >> 1
            mine, theirs, depth = first, at(digests, low + half - 1), 0
            while (mine == theirs) & _goes_on(origin, mine):
                depth += _DIGEST_BYTES
                mine, theirs = _digest(words, origin, row, depth), _digest(bounds, bounds_origin, low + half - 1, depth)
            low += half & -((theirs < mine) | (theirs == mine) & (right != 0))
            span -= half
        put(found, row, select(reverse == 0, low, bound_count - low))
    return 0
