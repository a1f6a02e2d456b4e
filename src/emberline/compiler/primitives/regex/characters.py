"""Sets of characters, and the code that finds where a run of them ends. The running Python says what is in a class.

A set is an integer with a bit for each code point up to `BEYOND`, whose bit stands for all the others.
"""

from __future__ import annotations

import re
import sys
from array import array
from functools import cache, cached_property
from typing import Any

from emberline.compiler.ir import FALSE, Operand, word
from emberline.compiler.primitives.machine import (
    address_of,
    load_byte,
    load_word,
    require,
    select,
    size_of,
    trailing_zeros,
)
from emberline.compiler.primitives.text import character_at
from emberline.compiler.table import CompiledIn, intrinsic, machine, rare, routine
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import Data, Static, Value, number, scalar

BEYOND = 0x20000
END = 1 << BEYOND + 1
"""In a set of what may come next, the end of the text."""
ANYTHING = 2 * END - 1
UNBOUNDED = -1

_ASCII, _BYTES = (1 << 0x80) - 1, (1 << 0x100) - 1
_WIDE = END - 1 & ~_ASCII
_LEADING_BYTES = (1 << 0x100) - (1 << 0xC0)
_MOST_COMPARISONS = 6


class Characters:
    def __init__(self, members: int, is_text: bool, is_sure: bool = True) -> None:
        self.members = members
        self.is_text = is_text
        self.is_sure = is_sure
        """If not, a character from `BEYOND` on is handed back."""

    @classmethod
    def matched_by(cls, run: re.Pattern[Any], is_text: bool, is_simple: bool, is_sure: bool) -> Characters:
        """`run` matches a run of them. To a simple class, all characters beyond ASCII are alike."""
        alphabet = _alphabet(0x81 if is_simple else BEYOND + 1) if is_text else bytes(range(256))
        members = sum((1 << found.end()) - (1 << found.start()) for found in run.finditer(alphabet))
        if is_text and is_simple and members > _ASCII:
            members |= _WIDE
        return cls(members if is_sure else members & ~(1 << BEYOND), is_text, is_sure)

    @property
    def possible(self) -> int:
        return self.members | (not self.is_sure) << BEYOND

    def plan(self, counts: bool) -> tuple[ByteSet, bytes]:
        """The bytes that can be skipped unread, and where characters beyond ASCII need a look, the set's edges."""
        wide = self.possible & _WIDE
        if not self.is_text or not wide or (self.members & _WIDE == _WIDE and not counts):
            return ByteSet(self.members & _BYTES), b""
        return ByteSet(self.members & _ASCII), self._edges

    @cached_property
    def _edges(self) -> bytes:
        return array(
            "I", [edge for edge in _edges_of(self.members) if edge <= BEYOND] or [sys.maxunicode + 1]
        ).tobytes()


class ByteSet(CompiledIn):
    def __init__(self, members: int) -> None:
        self.members = members

    @classmethod
    def starting(cls, characters: int, is_text: bool) -> ByteSet:
        """At least the first bytes of these characters."""
        return cls(characters & _ASCII | _LEADING_BYTES * bool(characters & _WIDE) if is_text else characters & _BYTES)

    def __repr__(self) -> str:
        return hex(self.members)

    def ranges(self) -> tuple[list[tuple[int, int]], bool]:
        """Its ranges or, if they are fewer, those of the other bytes; and which it is."""
        inside, outside = _edges_of(self.members), _edges_of(_BYTES & ~self.members)
        edges = min(outside, inside, key=len)
        return [(low, high - 1) for low, high in zip(edges[::2], edges[1::2], strict=True)], edges is inside


@cache
def _alphabet(length: int) -> str:
    return array("I", range(length)).tobytes().decode(f"utf-32-{sys.byteorder[0]}e", "surrogatepass")


def _edges_of(members: int) -> list[int]:
    """Where each range starts, and where it has ended."""
    return [found.start() for found in re.finditer("1", f"{members ^ members << 1:b}"[::-1])]


def _has_byte(tx: Translator, chosen: Static, byte: Data) -> Value:
    ranges, are_inside = chosen.value.ranges()
    if len(ranges) > 2:
        table = tx.lift(bytes([chosen.value.members >> each & 1 for each in range(256)]))
        place = tx.emit("add", tx.operands(table, bytes)[0], byte.operand)
        return scalar(tx.emit("ne", tx.emit("load_byte", place), word(0)))
    found: Operand = FALSE
    for low, high in ranges:
        found = tx.emit("or", found, tx.emit("below", tx.emit("sub", byte.operand, word(low)), word(high + 1 - low)))
    return scalar(found if are_inside else tx.negate(found))


@intrinsic(_has_byte)
def has_byte(chosen: ByteSet, byte: int) -> bool: ...


def _other_bytes(tx: Translator, chosen: Static, address: Data) -> Value:
    ranges, are_inside = chosen.value.ranges()
    found: Operand = word(0)
    for low, high in ranges:
        found = tx.emit("or", found, tx.emit("bytes_between", address.operand, word(low), word(high)))
    return scalar(tx.emit("xor", found, word(-1 if are_inside else -1 << 32)))


@intrinsic(_other_bytes)
def other_bytes(chosen: ByteSet, address: int) -> int:
    """A bit for each byte of a vector that is not in the set, and all the bits after those."""


@intrinsic(lambda tx, chosen: number(len(chosen.value.ranges()[0]) <= _MOST_COMPARISONS))
def _suits_vectors(chosen: ByteSet) -> bool: ...


@routine
def _skip_bytes(chosen: ByteSet, at: int, end: int) -> int:
    if not _suits_vectors(chosen):
        while at < end and has_byte(chosen, load_byte(at)):
            at += 1
        return at
    while True:
        step = trailing_zeros(other_bytes(chosen, at))
        at += step
        if at >= end:
            return end
        if step < 32:
            return at


@machine
def run_of(chosen: ByteSet, edges: bytes, is_sure: bool, at: int, end: int, most: int) -> tuple[int, int]:
    """Where a run of at most so many characters ends, and its length. The set comes as its `Characters.plan`."""
    if most == 1:
        after, limit = at + ((at < end) & has_byte(chosen, load_byte(at))), select(at < end, at + 1, end)
    else:
        limit = end if most == UNBOUNDED else select(most < end - at, at + most, end)
        after = _skip_bytes(chosen, at, limit)
    if size_of(edges) != 0 and (after < limit) & (load_byte(after) >= 0x80):
        return _decoded_run(edges, is_sure, after, end, after - at, most)
    return after, after - at


@rare
def _decoded_run(edges: bytes, is_sure: bool, at: int, end: int, count: int, most: int) -> tuple[int, int]:
    """A character is in the set if an odd number of edges are at or below it."""
    while (at < end) & (count != most):
        code, width = character_at(at)
        require(is_sure | (code < BEYOND))
        low, high = 0, size_of(edges) >> 2
        while low < high:
            middle = low + high >> 1
            is_passed = load_word(address_of(edges) + 4 * middle) & 0xFFFFFFFF <= code
            low, high = select(is_passed, middle + 1, low), select(is_passed, high, middle)
        if low & 1 == 0:
            break
        at, count = at + width, count + 1
    return at, count
