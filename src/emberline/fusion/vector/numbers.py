"""Python's arithmetic on NumPy's vectors. Each operation gives exactly what Python would, or raises `Refused`.

Integers carry bounds, which prove that no result leaves 64 bits. Floats are the same doubles in both, so it is enough
that they stay finite, and that an integer which meets one is small enough to become a float unrounded.
"""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from emberline.fusion.vector.screening import Refused

_LARGEST = 2**63 - 1
_EXACT_AS_FLOAT = 2**53
_Operation = Callable[[Any, Any], Any]
_ARITHMETIC: dict[type, _Operation] = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
_DIVISIONS: dict[type, _Operation] = {ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod}
_BITWISE: dict[type, _Operation] = {ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor}
_SHIFTS: dict[type, _Operation] = {ast.LShift: operator.lshift, ast.RShift: operator.rshift}
_COMPARISONS: dict[type, _Operation] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.GtE: operator.ge,
    ast.Gt: operator.gt,
}
_ROUNDINGS: dict[Any, np.ufunc] = {int: np.trunc, round: np.rint, math.floor: np.floor, math.ceil: np.ceil}


class Numbers(NamedTuple):
    """A number for each record: a vector of 64-bit items or of bools, or one scalar if all records have the same."""

    values: Any
    kind: type
    low: int = 0
    high: int = 1
    """Unless the kind is `float`, no value is outside these two."""


def constant(value: Any) -> Numbers:
    kind = type(value)
    if kind is int and abs(value) <= _LARGEST:
        return Numbers(np.int64(value), int, value, value)
    if kind is float:
        return _floats(np.float64(value))
    if kind is bool:
        return Numbers(np.bool_(value), bool)
    raise Refused


def of_vector(vector: Any) -> Numbers:
    if vector.dtype.kind == "f":
        return _floats(vector)
    if vector.dtype.kind == "b":
        return Numbers(vector, bool)
    return _integers(vector.astype(np.int64, copy=False), int(vector.min()), int(vector.max()))


def truth(numbers: Numbers) -> Any:
    return numbers.values if numbers.kind is bool else numbers.values != 0


def merge(condition: Any, yes: Numbers, no: Numbers) -> Numbers:
    if yes.kind is not no.kind:
        raise Refused
    values = np.empty(len(condition), yes.values.dtype)
    values[condition.nonzero()], values[(~condition).nonzero()] = yes.values, no.values  # positions beat masks
    return Numbers(values, yes.kind, min(yes.low, no.low), max(yes.high, no.high))


def compare(operation: type, left: Numbers, right: Numbers) -> Numbers:
    if operation not in _COMPARISONS:
        raise Refused
    promote = _as_floats if float in (left.kind, right.kind) else _as_integers
    return Numbers(_COMPARISONS[operation](promote(left), promote(right)), bool)


def unary(operation: type, operand: Numbers) -> Numbers:
    if operation is ast.Invert and operand.kind is int:
        return binary(ast.Sub, constant(-1), operand)
    if operation in (ast.USub, ast.UAdd):
        return binary(ast.Mult, operand, constant(-1 if operation is ast.USub else 1))
    raise Refused


def binary(operation: type, left: Numbers, right: Numbers) -> Numbers:
    if operation in _DIVISIONS and not ((right.kind is int and right.low > 0) or right.values.all()):
        raise Refused
    if operation is ast.Div or float in (left.kind, right.kind):
        apply = _ARITHMETIC.get(operation) or _DIVISIONS.get(operation)
        if apply is None:
            raise Refused  # of powers, the two libraries may round the last bit differently
        return _floats(apply(_as_floats(left), _as_floats(right)))
    if operation in _BITWISE:
        return _bitwise(operation, left, right)
    a, b = _as_integers(left), _as_integers(right)
    if operation is ast.Mod:
        # NumPy divides by a scalar far faster than it takes a remainder. If the product wraps, so does the difference.
        return _integers(a % b if b.ndim else a - a // b * b, min(0, right.low + 1), max(0, right.high - 1))
    if operation is ast.FloorDiv and right.low <= 0 <= right.high:
        return _integers(a // b, left.low, -left.low, left.high, -left.high)
    if operation is ast.Pow and 0 <= right.low == right.high < 64:
        return _integers(a**b, 0, left.low**right.low, left.high**right.low)
    apply = _ARITHMETIC.get(operation) or _DIVISIONS.get(operation)
    if right.low >= 0 and right.high < 64:
        apply = apply or _SHIFTS.get(operation)
    if apply is None:
        raise Refused
    return _integers(apply(a, b), *[apply(x, y) for x in (left.low, left.high) for y in (right.low, right.high)])


def builtin(function: Any, argument: Numbers) -> Numbers:
    """Applies one of `screening.BUILTINS`."""
    if function is float or function is math.sqrt:
        return _floats(_as_floats(argument) if function is float else np.sqrt(_as_floats(argument)))
    if argument.kind is not float:
        whole = _as_integers(argument)
        if function is abs:
            return _integers(np.abs(whole), 0, abs(argument.low), abs(argument.high))
        return _integers(whole, argument.low, argument.high)
    if function is abs:
        return Numbers(np.abs(argument.values), float)
    rounded = _ROUNDINGS[function](argument.values)
    return _integers(rounded.astype(np.int64), int(rounded.min()), int(rounded.max()))


def _bitwise(operation: type, left: Numbers, right: Numbers) -> Numbers:
    if left.kind is bool and right.kind is bool:
        return Numbers(_BITWISE[operation](left.values, right.values), bool)
    values = _BITWISE[operation](_as_integers(left), _as_integers(right))
    masks = [side.high for side in (left, right) if side.low >= 0]
    if operation is ast.BitAnd and masks:
        return _integers(values, 0, min(masks))
    limit = 1 << max(bound.bit_length() for bound in (left.low, left.high, right.low, right.high))
    return _integers(values, 0 if len(masks) == 2 else -limit, limit - 1)


def _integers(values: Any, *extremes: int) -> Numbers:
    low, high = min(extremes), max(extremes)
    if low < -_LARGEST or high > _LARGEST:
        raise Refused
    return Numbers(values, int, low, high)


def _floats(values: Any) -> Numbers:
    if not np.isfinite(values).all():
        raise Refused
    return Numbers(values, float)


def _as_integers(numbers: Numbers) -> Any:
    return numbers.values.astype(np.int64) if numbers.kind is bool else numbers.values


def _as_floats(numbers: Numbers) -> Any:
    if numbers.kind is not float and max(-numbers.low, numbers.high) > _EXACT_AS_FLOAT:
        raise Refused
    return numbers.values.astype(np.float64, copy=False)
