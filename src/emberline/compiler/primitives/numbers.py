"""Integers, floats and bools, and `math`. An integer has 64 bits, and a result that needs more is handed back."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from typing import Annotated, Any

from emberline.compiler.ir import Kind, Operand
from emberline.compiler.primitives.machine import (
    below,
    bits_of_float,
    call_c,
    checked_mul,
    count_ones,
    float_of_bits,
    leading_zeros,
    operation,
    require,
    select,
    truncate,
)
from emberline.compiler.table import machine, macro, primitive, routine
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import Data, Value, scalar

Int = Annotated[Data, int]
Real = Annotated[Data, int | float]

LOWEST = -(1 << 63)
_EXACT_IN_FLOAT = 1 << 53
_BEYOND_WORDS = 2.0**63
_SPLITTER = 2.0**27 + 1
_DEGREE = math.pi / 180
_RADIAN = 180 / math.pi


def _word(tx: Translator, value: Data) -> Operand:
    return tx.emit("flag_to_word", value.operand) if value.type is bool else value.operand


def _float(tx: Translator, value: Data) -> Operand:
    return value.operand if value.type is float else tx.emit("word_to_float", _word(tx, value))


def _arithmetic(name: str) -> None:
    @macro(getattr(operator, name))
    def expand(tx: Translator, a: Real, b: Real, /) -> Value:
        if float in (a.type, b.type):
            return scalar(tx.emit(f"f{name}", _float(tx, a), _float(tx, b)))
        if tx.frame.home.is_machine_code:
            return scalar(tx.emit(name, _word(tx, a), _word(tx, b)))
        result, overflowed = tx.append(f"checked_{name}", (_word(tx, a), _word(tx, b)), (Kind.WORD, Kind.FLAG))
        tx.guard(tx.negate(overflowed))
        return scalar(result)


def _comparison(name: str) -> None:
    @macro(getattr(operator, name))
    def expand(tx: Translator, a: Real, b: Real, /) -> Value:
        if float not in (a.type, b.type):
            return scalar(tx.emit(name, _word(tx, a), _word(tx, b)))
        for side in (a, b):
            if side.type is int:
                tx.apply(_require_exact, side)
        return scalar(tx.emit(f"f{name}", _float(tx, a), _float(tx, b)))


def _bitwise(name: str) -> None:
    @macro(getattr(operator, f"__{name}__"))
    def expand(tx: Translator, a: Int, b: Int, /) -> Value:
        flags = a.type is b.type is bool
        return scalar(tx.emit(name, a.operand, b.operand) if flags else tx.emit(name, _word(tx, a), _word(tx, b)))


def _unchecked(target: Callable[..., Any], name: str) -> None:
    @macro(target)
    def _expand(tx: Translator, a: Int, b: Int, /) -> Any:
        return scalar(tx.emit(name, _word(tx, a), _word(tx, b))) if tx.frame.home.is_machine_code else NotImplemented


for _name in ("add", "sub", "mul"):
    _arithmetic(_name)
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    _comparison(_name)
for _name in ("and", "or", "xor"):
    _bitwise(_name)
for _target, _name in {"floordiv": "sdiv", "mod": "srem", "lshift": "shl", "rshift": "ashr"}.items():
    _unchecked(getattr(operator, _target), _name)


@macro(int, operator.index, math.floor, math.ceil, math.trunc, round, operator.pos)
def int_of_int(tx: Translator, value: Int, /) -> Value:
    return value if value.type is int else scalar(_word(tx, value))


@macro(float)
def float_of_number(tx: Translator, value: Real, /) -> Value:
    return value if value.type is float else scalar(_float(tx, value))


@primitive(int)
def _zero() -> int:
    return 0


@primitive(float)
def _zero_float() -> float:
    return 0.0


@operation("fneg")
def _negated(value: float) -> float: ...
@operation("fdiv")
def _divided(value: float, divisor: float) -> float: ...
@operation("fabs")
def _magnitude(value: float) -> float: ...
@operation("sqrt")
def _root(value: float) -> float: ...
@operation("floor")
def _floor(value: float) -> float: ...
@operation("ceil")
def _ceiling(value: float) -> float: ...
@operation("rint")
def _nearest_even(value: float) -> float: ...


@machine
def _require_exact(value: int) -> None:
    """Python compares and divides integers exactly, and a float can stand in for only so many."""
    require(below(value + _EXACT_IN_FLOAT, 2 * _EXACT_IN_FLOAT))


@primitive(bool)
def bool_of_number(value: int | float, /) -> bool:
    return value != 0


@primitive(operator.neg)
def negate_int(value: int, /) -> int:
    return 0 - value


@primitive(operator.neg)
def negate_float(value: float, /) -> float:
    return _negated(value)


@primitive(operator.pos)
def plus_float(value: float, /) -> float:
    return value


@primitive(operator.invert)
def invert(value: int, /) -> int:
    return value ^ -1


@primitive(abs)
def abs_int(value: int, /) -> int:
    return select(value < 0, 0 - value, int(value))


@primitive(abs)
def abs_float(value: float, /) -> float:
    return _magnitude(value)


@primitive(operator.truediv)
@machine
def divide(a: int | float, b: int | float, /) -> float:
    if b == 0:
        raise ZeroDivisionError
    if isinstance(a, int) and isinstance(b, int):
        _require_exact(int(a))
        _require_exact(int(b))
    return _divided(float(a), float(b))


@primitive(divmod)
@machine
def divmod_ints(a: int, b: int, /) -> tuple[int, int]:
    if b == 0:
        raise ZeroDivisionError
    require((a != LOWEST) | (b != -1))
    quotient, remainder = a // b, a % b
    adjust = (remainder != 0) & (remainder ^ b < 0)
    return quotient - adjust, remainder + select(adjust, int(b), 0)


@primitive(divmod)
@machine
def divmod_floats(a: int | float, b: int | float, /) -> tuple[float, float]:
    a, b = float(a), float(b)
    if b == 0.0:
        raise ZeroDivisionError
    remainder = call_c("fmod", a, b)
    require(math.isfinite(remainder) & math.isfinite(b))
    exact = _divided(a - remainder, b)
    if remainder == 0.0:
        remainder = math.copysign(0.0, b)
    elif (b < 0.0) != (remainder < 0.0):
        remainder += b
        exact -= 1.0
    if exact == 0.0:
        return math.copysign(0.0, _divided(a, b)), remainder
    whole = _floor(exact)
    return select(exact - whole > 0.5, whole + 1.0, whole), remainder


@primitive(operator.floordiv)
def floor_divide(a: int | float, b: int | float, /) -> int | float:
    return divmod(a, b)[0]


@primitive(operator.mod)
def remainder_of(a: int | float, b: int | float, /) -> int | float:
    return divmod(a, b)[1]


@primitive(operator.lshift)
@machine
def shift_left(value: int, bits: int, /) -> int:
    require(below(int(bits), 64))
    require(value << bits >> bits == value)
    return value << bits


@primitive(operator.rshift)
@machine
def shift_down(value: int, bits: int, /) -> int:
    require(bits >= 0)
    return value >> select(bits < 63, int(bits), 63)


@macro(operator.pow, pow)
def _negative_power(tx: Translator, base: Int, exponent: Int, /) -> Any:
    """Its result is a float."""
    return tx.apply(power_of_floats, base, exponent) if exponent.is_literal and exponent.known < 0 else NotImplemented


@macro(operator.pow, pow, math.pow)
def _second_power(tx: Translator, base: Annotated[Data, float], exponent: Real, /) -> Any:
    is_square = exponent.is_literal and exponent.known == 2 and sys.platform == "linux"
    return tx.apply(_square, base) if is_square else NotImplemented


def _square(value: float) -> float:
    """On Linux, `pow` is within 0.54 of a last place. So it gives the rounded product, unless that is nearly a tie.

    The product's error is found exactly, by Dekker's method.
    """
    product, scaled = value * value, value * _SPLITTER
    high = scaled - (scaled - value)
    low = value - high
    error = high * high - product + 2.0 * high * low + low * low
    if (product + error * 1.125 == product) & (product > 1e-200) & (product < 1e200):
        return product
    return power_of_floats(value, 2.0)


@primitive(operator.pow, pow)
@routine
def power_of_ints(base: int, exponent: int, /) -> int:
    require(exponent >= 0)
    result = 1
    while exponent:
        if exponent & 1:
            result, overflowed = checked_mul(result, base)
            require(not overflowed)
        exponent >>= 1
        if exponent:
            base, overflowed = checked_mul(base, base)
            require(not overflowed)
    return result


@primitive(operator.pow, pow, math.pow)
def power_of_floats(base: int | float, exponent: int | float, /) -> float:
    return _finite(call_c("pow", float(base), float(exponent)))


def _finite(result: float) -> float:
    """Python raises an error for most of the other results."""
    require(math.isfinite(result))
    return result


@primitive(int, math.trunc)
def int_of_float(value: float, /) -> int:
    require(_magnitude(value) < _BEYOND_WORDS)
    return truncate(value)


@primitive(math.floor)
def floor(value: float, /) -> int:
    return int(_floor(value))


@primitive(math.ceil)
def ceiling(value: float, /) -> int:
    return int(_ceiling(value))


@primitive(round)
def round_to_int(number: float) -> int:
    return int(_nearest_even(number))


@primitive(float.is_integer)
def is_integer(value: float, /) -> bool:
    return math.isfinite(value) & (_floor(value) == value)


@primitive(int.bit_length)
def bit_length(value: int, /) -> int:
    return 64 - leading_zeros(abs(value))


@primitive(int.bit_count)
def bit_count(value: int, /) -> int:
    return count_ones(abs(value))


@primitive(math.isnan)
def is_nan(value: int | float, /) -> bool:
    return value != value


@primitive(math.isinf)
def is_infinite(value: int | float, /) -> bool:
    return math.fabs(value) == math.inf


@primitive(math.isfinite)
def is_finite(value: int | float, /) -> bool:
    return math.fabs(value) < math.inf


@primitive(math.fabs)
def fabs(value: int | float, /) -> float:
    return _magnitude(float(value))


@primitive(math.copysign)
def copy_sign(value: int | float, sign: int | float, /) -> float:
    return float_of_bits(bits_of_float(math.fabs(value)) | bits_of_float(float(sign)) & LOWEST)


@primitive(math.sqrt)
def square_root(value: int | float, /) -> float:
    if value < 0:
        raise ValueError
    return _root(float(value))


@primitive(math.radians)
def radians(value: int | float, /) -> float:
    return value * _DEGREE


@primitive(math.degrees)
def degrees(value: int | float, /) -> float:
    return value * _RADIAN


@primitive(math.log)
def logarithm_to_base(value: int | float, base: int | float, /) -> float:
    return math.log(value) / math.log(base)


@primitive(math.atan2)
def angle(y: int | float, x: int | float, /) -> float:
    return call_c("atan2", _finite(float(y)), _finite(float(x)))


@primitive(math.gcd)
@routine
def greatest_common_divisor(a: int, b: int, /) -> int:
    a, b = abs(a), abs(b)
    while b:
        a, b = b, a % b
    return a


def _from_c_library(name: str) -> None:
    """`math` calls the same function of the same library."""

    @macro(getattr(math, name))
    def expand(tx: Translator, value: Real, /) -> Value:
        return tx.apply(_finite, tx.apply(call_c, tx.lift(name), tx.apply(float, value)))


for _name in "exp expm1 log log1p log2 log10 erf erfc sin cos tan asin acos atan sinh cosh tanh".split():  # noqa: SIM905
    _from_c_library(_name)
