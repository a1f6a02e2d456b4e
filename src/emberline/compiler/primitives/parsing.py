"""`int(text)` and `float(text)`. Text that is certainly no number raises; rare spellings are handed back."""

from __future__ import annotations

import struct
from typing import AnyStr

from emberline.compiler.primitives.machine import (
    address_of,
    allocate,
    call_c,
    checked_mul,
    load_byte,
    load_float,
    release_from,
    require,
    select,
    size_of,
    store_byte,
)
from emberline.compiler.primitives.text import byte_at, count_between, is_ascii_space, is_digit, view
from emberline.compiler.table import machine, primitive, rare, routine

_SAFE_DIGITS = 18
_EXACT_POWERS = struct.pack("23d", *[float(10**exponent) for exponent in range(23)])
_PLUS, _MINUS, _POINT = b"+-."


@primitive(int)
@routine
def parse_int(text: AnyStr, /) -> int:
    end, value = _digits(address_of(text), address_of(text) + size_of(text), 0)
    if end == address_of(text) + size_of(text) and 0 < size_of(text) <= _SAFE_DIGITS:
        return value
    return _parse_signed_int(text)


@rare
def _parse_signed_int(text: AnyStr) -> int:
    start, end, is_negative = _unsigned(text)
    after, value = _digits(start, end, 0)
    if start == end or after < end:
        _refuse(text)
    require(end - start <= _SAFE_DIGITS + 1 and value >= 0)  # One more digit can reach the sign, but not beyond.
    return select(is_negative, 0 - value, value)


@primitive(int)
@routine
def parse_int_in_base(text: AnyStr, /, base: int) -> int:
    """In bases from 2 to 36."""
    require(2 <= base <= 36)
    at, end, is_negative = _unsigned(text)
    prefix = select(base == 16, ord("x"), select(base == 8, ord("o"), select(base == 2, ord("b"), 0)))
    if end - at > 2 and load_byte(at) == ord("0") and load_byte(at + 1) | 0x20 == prefix:
        at += 2
    if at == end:
        _refuse(text)
    value = 0
    while at < end:
        byte = load_byte(at)
        digit = byte - 48 if is_digit(byte) else (byte | 0x20) - 87 if byte | 0x20 > 96 else base
        if digit >= base:
            _refuse(text)
        value, overflowed = checked_mul(value, base)
        require(not overflowed and value + digit >= 0)
        at, value = at + 1, value + digit
    return select(is_negative, 0 - value, value)


@primitive(float)
@routine
def parse_float(text: AnyStr, /) -> float:
    # With up to 15 digits, the number and the power of ten are both exact, so their quotient is correctly rounded.
    end = address_of(text) + size_of(text)
    is_negative = size_of(text) > 0 and byte_at(text, 0) == _MINUS
    start = address_of(text) + is_negative
    point, value = _digits(start, end, 0)
    after, places = point, 0
    if point < end and load_byte(point) == _POINT:
        after, value = _digits(point + 1, end, value)
        places = after - point - 1
    if after < end or not 0 < point - start + places <= 15:
        return _parse_any_float(text)
    magnitude = value / load_float(address_of(_EXACT_POWERS) + 8 * places)
    return select(is_negative, -magnitude, magnitude)


@rare
def _parse_any_float(text: AnyStr) -> float:
    start, end, is_negative = _unsigned(text)
    point = after = _digits(start, end, 0)[0]
    if point < end and load_byte(point) == _POINT:
        after = _digits(point + 1, end, 0)[0]
    places = select(after > point, after - point - 1, 0)
    if point == start and places == 0:
        require(start == end or load_byte(start) | 0x20 not in (105, 110) or end - start not in (3, 8))  # inf, nan
        _refuse(text)
    exponent = 0
    if after < end:
        if load_byte(after) | 0x20 != 101 or after + 1 == end or is_ascii_space(load_byte(after + 1)):
            _refuse(text)
        exponent = int(view(text, after + 1 - address_of(text), end - address_of(text)))
        require(abs(exponent) < 100_000)
    magnitude = decimal_to_float(start, after, exponent - places)
    return select(is_negative, -magnitude, magnitude)


@routine
def decimal_to_float(start: int, end: int, exponent: int) -> float:
    """The digits there, less any point, times ten to the exponent. With no point, C's locale has nothing to say."""
    require(abs(exponent) < 1_000_000)
    copy = at = allocate(end - start + 16)
    while start < end:
        store_byte(at, load_byte(start))
        at, start = at + is_digit(load_byte(start)), start + 1
    store_byte(at, 101)
    store_byte(at + 1, select(exponent < 0, _MINUS, _PLUS))
    place, rest = 7, abs(exponent)
    while place > 1:
        store_byte(at + place, 48 + rest % 10)
        place, rest = place - 1, rest // 10
    store_byte(at + 8, 0)
    value = call_c("strtod", copy, 0)
    release_from(copy)
    return value


@machine
def _digits(at: int, end: int, value: int) -> tuple[int, int]:
    """Where the digits end, and `value` with them appended."""
    while at < end and is_digit(load_byte(at)):
        at, value = at + 1, 10 * value + load_byte(at) - 48
    return at, value


@machine
def _unsigned(text: AnyStr) -> tuple[int, int, bool]:
    """The addresses of what lies inside the spaces and after the sign, and whether that is a minus."""
    start, end = address_of(text), address_of(text) + size_of(text)
    while start < end and is_ascii_space(load_byte(start), True):
        start += 1
    while start < end and is_ascii_space(load_byte(end - 1), True):
        end -= 1
    sign = load_byte(start) if start < end else 0
    return start + (sign in (_PLUS, _MINUS)), end, sign == _MINUS


@routine
def _refuse(text: AnyStr) -> None:
    """Python also reads underscores, and the digits and spaces of other scripts."""
    for low, high in ((0x80, 0xFF), (95, 95), (28, 31)):
        require(count_between(address_of(text), size_of(text), low, high) == 0)
    raise ValueError
