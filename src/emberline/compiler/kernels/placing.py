"""The hashes that Python gives typed keys, and so their reducers. Strings go to the interpreter's own hash function."""

from __future__ import annotations

import ctypes
import sys
from array import array

from emberline.compiler.kernels.comparable import INFINITY, SIGN, is_plain_tuple
from emberline.compiler.kernels.moving import origin, values_of
from emberline.compiler.library import Library, address, at, blank, put, upwards, zeros
from emberline.compiler.primitives.machine import (
    call_address,
    leading_zeros,
    load_byte,
    rotate_left,
    select,
    shift_right,
    store_word,
)
from emberline.compiler.table import machine
from emberline.records.batch import Batch, Lists, Nullables, Nulls, Numbers, Strings, Structs
from emberline.shuffle.hashing import TUPLE_FACTOR, TUPLE_SEED

_MODULUS = (1 << 61) - 1
_HASH_OF_INFINITY = sys.hash_info.inf
_IS_AS_WRITTEN = (sys.hash_info.modulus, sys.hash_info.cutoff, sys.byteorder) == (_MODULUS, 0, "little")
# PEP 456: the first field of what this gives is the function that hashes bytes.
_HASH_BYTES = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_int64))(("PyHash_GetFuncDef", ctypes.pythonapi))()[0]
# CPython hashes a tuple with a round of xxHash for each item.
_PRIME_1, _PRIME_2, _PRIME_5 = 11400714785074694791 - (1 << 64), 14029467366897019727 - (1 << 64), 2870177450012600261
_LENGTH_MASK = _PRIME_5 ^ 3527539
_TUPLE_FOR_MINUS_ONE = 1546275796
library = Library()


def hashes(keys: Batch, *, portable: bool) -> array[int] | None:
    """`portable_hash` of each key, or else `hash`. A NaN gets 0. None if any is not a number, string, None or tuple."""
    count = len(keys)
    if not _IS_AS_WRITTEN:
        return None
    if isinstance(keys, Numbers):
        values = values_of(keys)
        _hash_numbers(values, values.itemsize, values.typecode == "d", count, found := zeros(count))
    elif isinstance(keys, Strings):
        wide = 0 if keys.kind is bytes or keys.data.isascii() else blank(4 * len(keys.data) + 8)
        _hash_strings(_HASH_BYTES, keys.offsets, origin(keys), count, wide, found := zeros(count))
    elif isinstance(keys, Nulls):
        found = array("q", [0 if portable else hash(None)]) * count
    elif isinstance(keys, Nullables) and (items := hashes(keys.items, portable=portable)) is not None:
        _hash_nones(keys.valid, count, 0 if portable else hash(None), found := items)
    elif isinstance(keys, Structs) and is_plain_tuple(keys.kind):
        columns = [own for column in keys.columns if (own := hashes(column, portable=portable)) is not None]
        if len(columns) < len(keys.columns):
            return None
        _hash_tuples(array("q", map(address, columns)), len(columns), 0, count, portable, found := zeros(count))
    elif (
        isinstance(keys, Lists) and keys.kind is tuple and (items := hashes(keys.items, portable=portable)) is not None
    ):
        _hash_tuples(address(items) - 8 * keys.offsets[0], 0, keys.offsets, count, portable, found := zeros(count))
    else:
        return None
    return found


def remainders(numbers: array[int], divisor: int, shift: int = 0) -> array[int]:
    """`(number >> shift) % divisor` for each, in place."""
    _divide(numbers, len(numbers), shift, divisor)
    return numbers


@machine
def _signed(magnitude: int, is_negative: bool) -> int:
    """No hash is -1."""
    return select(is_negative, 0 - magnitude - (magnitude == 1), magnitude)


@library
def _hash_numbers(values: int, width: int, is_float: int, count: int, found: int) -> int:
    """A number's hash is its value modulo 2**61 - 1. In that arithmetic, a power of two is a rotation."""
    for row in upwards(0, count):
        word = at(values, row) if width == 8 else load_byte(values + row)
        if is_float:
            exponent, fraction = word >> 52 & 0x7FF, word & (1 << 52) - 1
            mantissa = select(exponent == 0, fraction << 1, fraction | 1 << 52)
            turn = (exponent - 1075 + 18 * 61) % 61
            magnitude = mantissa << turn & _MODULUS | mantissa >> 61 - turn
            if word & ~SIGN >= INFINITY:
                magnitude = select(fraction == 0, _HASH_OF_INFINITY, 0)
        else:
            magnitude = select(word < 0, 0 - word, word)
            magnitude = (magnitude & _MODULUS) + shift_right(magnitude, 61)
            magnitude -= select(magnitude >= _MODULUS, _MODULUS, 0)
        put(found, row, _signed(magnitude, word < 0))
    return 0


@library
def _hash_strings(function: int, offsets: int, data: int, count: int, wide: int, found: int) -> int:
    for row in upwards(0, count):
        start, size = data + at(offsets, row), at(offsets, row + 1) - at(offsets, row)
        if wide:
            start, size = wide, _widen(start, start + size, wide)
        value = call_address(function, start, size) if size else 0
        put(found, row, value - (value == -1))
    return 0


@machine
def _widen(start: int, end: int, target: int) -> int:
    """Writes UTF-8 as a `str` holds it: in 1, 2 or 4 bytes a character, as the largest needs. Gives the size."""
    largest = size = 0
    for source in upwards(start, end):
        largest = select(load_byte(source) > largest, load_byte(source), largest)
    width = select(largest < 0xC4, 1, select(largest < 0xF0, 2, 4))
    while start < end:
        ones = leading_zeros(~load_byte(start) << 56)
        point, start = load_byte(start) & 0x7F >> ones, start + 1
        for _ in upwards(1, ones):
            point, start = point << 6 | load_byte(start) & 0x3F, start + 1
        store_word(target + size, point)
        size += width
    return size


@library
def _hash_nones(valid: int, count: int, hash_of_none: int, found: int) -> int:
    for row in upwards(0, count):
        put(found, row, select(load_byte(valid + row) == 0, hash_of_none, at(found, row)))
    return 0


@library
def _hash_tuples(items: int, width: int, offsets: int, count: int, portable: int, found: int) -> int:
    """`items` has their items' hashes between `offsets`, or else the addresses of `width` columns of them."""
    for row in upwards(0, count):
        length = at(offsets, row + 1) - at(offsets, row) if offsets else width
        state = select(portable == 0, _PRIME_5, TUPLE_SEED)
        for place in upwards(0, length):
            item = at(items, at(offsets, row) + place) if offsets else at(at(items, place), row)
            if portable:
                state = (state ^ item) * TUPLE_FACTOR & ~SIGN
            else:
                state = rotate_left(state + item * _PRIME_2, 31) * _PRIME_1
        state = select(portable == 0, state + (length ^ _LENGTH_MASK), state ^ length)
        put(found, row, select(state == -1, _TUPLE_FOR_MINUS_ONE, state))
    return 0


@library
def _divide(numbers: int, count: int, shift: int, divisor: int) -> int:
    for row in upwards(0, count):
        value = at(numbers, row) >> shift
        remainder = value % divisor if divisor & divisor - 1 else value & divisor - 1
        put(numbers, row, remainder + select(remainder < 0, divisor, 0))
    return 0
