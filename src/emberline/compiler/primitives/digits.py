"""The digits of numbers, and `round`. All of it is integer arithmetic, so floats are rounded correctly."""

from __future__ import annotations

import math
import struct
from functools import cache

from emberline.compiler.primitives.machine import (
    address_of,
    allocate,
    below,
    bits_of_float,
    leading_zeros,
    load_byte,
    load_word,
    multiply_high,
    require,
    select,
    shift_right,
    store_byte,
    text_like,
    truncate,
)
from emberline.compiler.primitives.syntax import concatenate
from emberline.compiler.table import intrinsic, machine, primitive, routine

MOST_DIGITS = 17
_TENS = struct.pack("19q", *[10**exponent for exponent in range(19)])
_FIVES = struct.pack("28q", *[5**exponent for exponent in range(28)])
_LEAST_POWER, _GREATEST_POWER = -292, 324
_HIDDEN_BIT = 1 << 52
_EXACT_IN_FLOAT = 1 << 53
_ZERO, _MINUS, _POINT = b"0-."
_ALPHABET = b"0123456789abcdef"


@machine
def _ten_to(exponent: int) -> int:
    return load_word(address_of(_TENS) + 8 * exponent)


@routine
def numeral(is_negative: bool, magnitude: int, places: int, least_digits: int) -> str:
    """With a point before the last `places` digits, of which there must be fewer than `least_digits`."""
    room = least_digits + 22
    at = end = allocate(room) + room
    while (magnitude != 0) | (least_digits > 0):
        rest = shift_right(magnitude, 1) // 5
        at -= 1
        store_byte(at, _ZERO + magnitude - 10 * rest)
        magnitude, places, least_digits = rest, places - 1, least_digits - 1
        if places == 0:
            at -= 1
            store_byte(at, _POINT)
    store_byte(at - 1, _MINUS)
    return text_like("", at - is_negative, end - at + is_negative, True)


@machine
def decimal(value: int, width: int = 0) -> str:
    """Zeros make up the width, which counts the sign."""
    least = width - (value < 0)
    return numeral(value < 0, select(value < 0, 0 - value, value), 0, select(least > 1, least, 1))


@routine
def in_bits(value: int, bits: int, prefix: str) -> str:
    """In the base that has so many bits to a digit."""
    at = end = allocate(64) + 64
    rest = select(value < 0, 0 - value, value)
    while rest or at == end:
        at -= 1
        store_byte(at, load_byte(address_of(_ALPHABET) + (rest & (1 << bits) - 1)))
        rest = shift_right(rest, bits)
    return ("-" if value < 0 else "") + prefix + text_like("", at, end - at, True)


@primitive(hex)
def hexadecimal(value: int, /) -> str:
    return in_bits(value, 4, "0x")


@primitive(oct)
def octal(value: int, /) -> str:
    return in_bits(value, 3, "0o")


@primitive(bin)
def binary(value: int, /) -> str:
    return in_bits(value, 1, "0b")


@machine
def _binary_parts(value: float) -> tuple[int, int]:
    """Its magnitude is the first times two to the second."""
    fraction, biased = bits_of_float(value) & _HIDDEN_BIT - 1, bits_of_float(value) >> 52 & 0x7FF
    return select(biased > 0, fraction + _HIDDEN_BIT, fraction), select(biased > 0, biased, 1) - 1075


@machine
def _nearest_multiple(whole: int, has_fraction: bool, unit: int) -> int:
    """How many units there are in a number that is not negative. A tie goes to the even count."""
    count = whole // unit
    return count + (whole % unit + (has_fraction | (count & 1)) > unit >> 1)


@routine
def _scaled(value: float, places: int) -> int:
    """The magnitude times ten to `places`, rounded half to even."""
    require(below(places + 18, 18 + 28))
    if places < 0:
        require(abs(value) < 2.0**63)
        whole = truncate(abs(value))
        return _nearest_multiple(whole, float(whole) != abs(value), _ten_to(0 - places))
    mantissa, exponent = _binary_parts(value)
    five = load_word(address_of(_FIVES) + 8 * places)
    high, low, shift = multiply_high(mantissa, five), mantissa * five, 0 - exponent - places
    if shift <= 0:
        require((high == 0) & (leading_zeros(low) + shift > 0))
        return low << 0 - shift
    if shift >= 120:
        return 0
    if shift >= 60:  # Of the lowest bits, it matters only whether any is set.
        high, low, shift = high >> 58, high << 6 | shift_right(low, 58) | (low << 6 != 0), shift - 58
    require(high >> shift - 1 == 0)
    whole = high << 64 - shift | shift_right(low, shift)
    return whole + ((low & (1 << shift) - 1) + (whole & 1) > 1 << shift - 1)


@cache
def _powers_of_ten() -> bytes:
    """The first 128 bits of each, rounded up."""
    entries = []
    for exponent in range(_LEAST_POWER, _GREATEST_POWER + 1):
        top, bottom = 10 ** max(exponent, 0), 10 ** max(-exponent, 0)
        shift = 127 - (exponent * 1741647 >> 19)
        entries.append(-(-(top << max(shift, 0)) // (bottom << max(-shift, 0))))
    return b"".join([entry.to_bytes(16, "little") for entry in entries])


@intrinsic(lambda tx: tx.lift(_powers_of_ten()))
def _powers() -> bytes: ...


@machine
def _times_power(entry: int, factor: int) -> int:
    """The top word of the product, made odd if it is not exact."""
    high, carried = load_word(entry + 8), multiply_high(load_word(entry), factor)
    middle = high * factor + carried
    return multiply_high(high, factor) + below(middle, carried) | below(1, middle)


@machine
def _shortest(value: float) -> tuple[int, int]:
    """The fewest digits that read back as the value, and their power of ten, by Giulietti's Schubfach method.

    The value and the ends of its rounding interval are scaled so that the interval is from 1 to 10 wide, and kept in
    quarters. It then holds one of the two nearest integers, and at most one multiple of ten.
    """
    mantissa, exponent = _binary_parts(value)
    is_lopsided = (mantissa == _HIDDEN_BIT) & (exponent > -1074)
    power = exponent * 1262611 - select(is_lopsided, 524031, 0) >> 22
    entry = address_of(_powers()) + 16 * (0 - power - _LEAST_POWER)
    shift = exponent + ((0 - power) * 1741647 >> 19) + 1
    lowest = _times_power(entry, 4 * mantissa - 2 + is_lopsided << shift) + (mantissa & 1)
    highest = _times_power(entry, 4 * mantissa + 2 << shift) - (mantissa & 1)
    quarters = _times_power(entry, 4 * mantissa << shift)
    whole, tens = quarters >> 2, quarters // 40
    if (whole >= 10) & ((lowest <= 40 * tens) != (40 * tens + 40 <= highest)):
        return tens + (lowest > 40 * tens), power + 1
    if (lowest <= 4 * whole) != (4 * whole + 4 <= highest):
        return whole + (lowest > 4 * whole), power
    return whole + ((quarters & 3) + (whole & 1) > 2), power


@routine
def _significant(value: float, count: int) -> tuple[int, int]:
    """So many digits of a value, and the power of ten of the last."""
    if value == 0.0:
        return 0, 1 - count
    power = ((_binary_parts(value)[1] + 52) * 1262611 >> 22) + 1 - count
    digits = _scaled(value, 0 - power)
    return (digits, power) if digits < _ten_to(count) else (_scaled(value, -1 - power), power + 1)


@machine
def _has_minus(value: float) -> bool:
    return bits_of_float(value) < 0


@routine
def _with_exponent(is_negative: bool, digits: int, places: int, exponent: int) -> str:
    start, power = numeral(is_negative, digits, places, places + 1), numeral(False, abs(exponent), 0, 2)
    return concatenate(start, "e-" if exponent < 0 else "e+", power)  # type: ignore[no-any-return]


@routine
def _without_zeros(is_negative: bool, digits: int, power: int, limit: int, least_places: int) -> str:
    """It has an exponent if that is below -4, or is `limit` or more."""
    for zeros, unit in ((16, 10**16), (8, 10**8), (4, 10**4), (2, 100), (1, 10)):
        digits, power = select(digits % unit == 0, digits // unit, digits), power + zeros * (digits % unit == 0)
    power = select(digits == 0, 0, power)
    places = (64 - leading_zeros(digits)) * 1233 >> 12
    places -= (digits < _ten_to(places)) & (digits != 0)
    if not -4 <= power + places < limit:
        return _with_exponent(is_negative, digits, places, power + places)
    places = select(0 - power > least_places, 0 - power, least_places)
    return numeral(is_negative, digits * _ten_to(power + places), places, places + 1)


def _not_finite(value: float) -> str:
    return "inf" if value > 0.0 else "-inf" if value < 0.0 else "nan"


@routine
def shortest(value: float) -> str:
    if not math.isfinite(value):
        return _not_finite(value)
    digits, power = (0, 0) if value == 0.0 else _shortest(value)
    return _without_zeros(_has_minus(value), digits, power, 16, 1)


@routine
def fixed(value: float, places: int) -> str:
    if not math.isfinite(value):
        return _not_finite(value)
    return numeral(_has_minus(value), _scaled(value, places), places, places + 1)


@routine
def scientific(value: float, places: int) -> str:
    if not math.isfinite(value):
        return _not_finite(value)
    digits, power = _significant(value, places + 1)
    return _with_exponent(_has_minus(value), digits, places, power + places)


@routine
def general(value: float, count: int, least_places: int) -> str:
    if not math.isfinite(value):
        return _not_finite(value)
    digits, power = _significant(value, count)
    return _without_zeros(_has_minus(value), digits, power, count - least_places, least_places)


@primitive(round)
@routine
def round_float(number: float, ndigits: int) -> float:
    """To at most 18 places on either side of the point."""
    require(below(ndigits + 18, 37))
    unit = float(_ten_to(abs(ndigits)))
    if ndigits >= 0 and not abs(number) * unit <= 2.0**53:  # Such decimals lie closer together than floats do.
        return number
    digits = _scaled(number, ndigits)
    require(digits <= _EXACT_IN_FLOAT)
    return math.copysign(digits / unit if ndigits >= 0 else digits * unit, number)


@primitive(round)
def round_int(number: int, ndigits: int) -> int:
    if ndigits >= 0:
        return int(number)
    require(ndigits >= -18)
    unit = _ten_to(-ndigits)
    return _nearest_multiple(abs(number), False, unit) * select(number < 0, -unit, unit)


@primitive(round)
def _round_to_none(number: int | float, ndigits: None) -> int:
    return round(number)
