"""The bytes under `str` and `bytes`: comparing, searching, and finding characters in UTF-8.

UTF-8 sorts as its characters do, and no character's bytes occur inside another's. So only positions and case need care.
"""

from __future__ import annotations

from typing import AnyStr

from emberline.compiler.primitives.machine import (
    address_of,
    below,
    bytes_between,
    count_ones,
    is_narrow,
    load_byte,
    load_word,
    low_bits,
    require,
    select,
    size_of,
    store_byte,
    swap_bytes,
    text_like,
    trailing_zeros,
)
from emberline.compiler.table import machine, rare, routine

_LONGEST_WALK = 1 << 12
"""Python finds a position at once, so a long string beyond ASCII is better left to it."""


@machine
def view(text: AnyStr, start: int, end: int) -> AnyStr:
    """The part between two offsets in bytes. Nothing is copied."""
    return text_like(text, address_of(text) + start, end - start, is_narrow(text))


@machine
def byte_at(text: AnyStr, offset: int) -> int:
    return load_byte(address_of(text) + offset)


@machine
def short_words(address: int, size: int) -> tuple[int, int]:
    """Up to 16 bytes, and zeros after them."""
    mask = (1 << (8 * size & 63)) - 1
    return load_word(address) & select(size < 8, mask, -1), load_word(address + 8) & select(
        size < 16, select(size < 8, 0, mask), -1
    )


@machine
def same_bytes(first: int, second: int, size: int) -> bool:
    if size <= 16:
        mine, theirs = short_words(first, size), short_words(second, size)
        return mine[0] ^ theirs[0] | mine[1] ^ theirs[1] == 0
    return _same_words(first, second, size)


@routine
def _same_words(first: int, second: int, size: int) -> bool:
    at = 0
    while at < size - 8:
        if load_word(first + at) != load_word(second + at):
            return False
        at += 8
    return load_word(first + size - 8) == load_word(second + size - 8)


@routine
def compare_bytes(first: int, first_size: int, second: int, second_size: int) -> int:
    """Negative, zero or positive."""
    shared, at = select(first_size < second_size, first_size, second_size), 0
    while at < shared:
        mine, theirs = load_word(first + at), load_word(second + at)
        if mine != theirs:
            if at + (trailing_zeros(mine ^ theirs) >> 3) >= shared:
                break
            return select(below(swap_bytes(mine), swap_bytes(theirs)), -1, 1)
        at += 8
    return first_size - second_size


@routine
def search(address: int, start: int, end: int, wanted: int, size: int) -> int:
    """The offset of the first place from `start` to `end` that has the wanted bytes, or -1."""
    if size == 0:
        return start if start <= end else -1
    first, last = load_byte(wanted), load_byte(wanted + size - 1)
    while start + size <= end:
        here = address + start
        found = bytes_between(here, first, first) & bytes_between(here + size - 1, last, last)
        found &= low_bits(end - size + 1 - start)
        while found:
            if size <= 2 or same_bytes(here + trailing_zeros(found), wanted, size):
                return start + trailing_zeros(found)
            found &= found - 1
        start += 32
    return -1


@routine
def search_backwards(address: int, start: int, end: int, wanted: int, size: int) -> int:
    at = end - size
    while at >= start and not same_bytes(address + at, wanted, size):
        at -= 1
    return at if at >= start else -1


@machine
def find_in(text: AnyStr, wanted: AnyStr, start: int) -> int:
    return search(address_of(text), start, size_of(text), address_of(wanted), size_of(wanted))


@routine
def count_between(address: int, size: int, low: int, high: int) -> int:
    """How many of the bytes are from `low` to `high`."""
    count, end = 0, address + size
    while address < end:
        count += count_ones(bytes_between(address, low, high) & low_bits(end - address))
        address += 32
    return count


@machine
def is_ascii_at(address: int, size: int) -> bool:
    return count_between(address, size, 0x80, 0xFF) == 0


@machine
def is_ascii(text: str) -> bool:
    return is_narrow(text) or is_ascii_at(address_of(text), size_of(text))


@machine
def position_of(text: AnyStr, offset: int) -> int:
    """How many characters come before an offset."""
    if is_narrow(text):
        return offset
    return offset - count_between(address_of(text), offset, 0x80, 0xBF)


@machine
def offset_of(text: AnyStr, position: int) -> int:
    """Where a character starts. The position is from 0 to the length."""
    return position if is_narrow(text) else _walk(address_of(text), size_of(text), position)


@rare
def _walk(address: int, size: int, position: int) -> int:
    require(size <= _LONGEST_WALK)
    offset = 0
    while position:
        offset, position = offset + width_of(load_byte(address + offset)), position - 1
    return offset


@machine
def width_of(lead: int) -> int:
    """The size of the character that starts with this byte."""
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


@machine
def character_at(address: int) -> tuple[int, int]:
    """Its code point and its size."""
    lead = load_byte(address)
    if lead < 0x80:
        return lead, 1
    return _decode(address), width_of(lead)


@rare
def _decode(address: int) -> int:
    width = width_of(load_byte(address))
    code, at = load_byte(address) & 0x7F >> width, 1
    while at < width:
        code, at = code << 6 | load_byte(address + at) & 0x3F, at + 1
    return code


@routine
def store_character(address: int, code: int) -> int:
    """Gives the address after it."""
    if code < 0x80:
        store_byte(address, code)
        return address + 1
    width = 2 + (code >= 0x800) + (code >= 0x10000)
    at = width - 1
    while at:
        store_byte(address + at, 0x80 | code & 0x3F)
        code, at = code >> 6, at - 1
    store_byte(address, 0xF00 >> width | code)
    return address + width


@machine
def is_ascii_space(byte: int, in_bytes: bool = False) -> bool:
    """For `str`, the four separator controls count too."""
    return below(byte - 9, 5) | (byte == 32 if in_bytes else below(byte - 28, 5))


@rare
def is_space(code: int) -> bool:
    if code < 0x80:
        return is_ascii_space(code)
    return below(code - 0x2000, 11) or code in (0x85, 0xA0, 0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000)


@machine
def is_digit(byte: int) -> bool:
    return below(byte - 48, 10)
