"""The few things that the runtime needs and Python cannot say: memory, bits, and calls into C.

An address is an `int`. Every buffer has `VECTOR_BYTES` to spare behind it, so that a string can be read, and the
newest allocation written, a vector at a time.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, AnyStr, TypeVar

from emberline.compiler import ir
from emberline.compiler.context import Context
from emberline.compiler.ir import Kind, Operand
from emberline.compiler.operations import OPERATIONS
from emberline.compiler.table import intrinsic, machine, python_class
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import NONE, Data, Fields, Value, scalar

F = TypeVar("F", bound=Callable[..., Any])

_ARENA_TOP = 8 * Context.ARENA_TOP
_ARENA_END = 8 * Context.ARENA_END


def _operands(values: tuple[Data, ...]) -> list[Operand]:
    return [value.operand for value in values]


def operation(name: str) -> Callable[[F], F]:
    """The function stands for this operation of the IR."""

    def expand(tx: Translator, *arguments: Data) -> Value:
        kinds = OPERATIONS[name].results or ()
        if len(kinds) > 1:
            return Fields(list(map(scalar, tx.append(name, _operands(arguments), kinds))))
        result = tx.emit(name, *_operands(arguments))
        return scalar(result) if kinds else NONE

    return intrinsic(expand)


@operation("load_byte")
def load_byte(address: int) -> int: ...
@operation("load_word")
def load_word(address: int) -> int: ...
@operation("load_float")
def load_float(address: int) -> float: ...
@operation("store_byte")
def store_byte(address: int, byte: int) -> None: ...
@operation("store")
def store_word(address: int, value: float) -> None: ...
@operation("move")
def move(target: int, source: int, size: int) -> None: ...
@operation("fill")
def fill(target: int, byte: int, size: int) -> None: ...
@operation("prefetch")
def prefetch(address: int) -> None: ...
@operation("bytes_between")
def bytes_between(address: int, low: int, high: int) -> int:
    """A bit for each of the next `VECTOR_BYTES` bytes, which is set if the byte is from `low` to `high`."""


@operation("call_address")
def call_address(function: int, first: int, second: int) -> int:
    """A function of C's that has no effects."""


@operation("below")
def below(first: int, second: int) -> bool:
    """Unsigned. So `below(index, length)` checks both bounds."""


@operation("lshr")
def shift_right(value: int, bits: int) -> int:
    """Unsigned, by 0 to 63."""


@operation("udiv")
def divide_unsigned(value: int, divisor: int) -> int: ...
@operation("multiply_high")
def multiply_high(first: int, second: int) -> int:
    """The upper word of the unsigned product."""


@operation("rotate_left")
def rotate_left(value: int, bits: int) -> int: ...
@operation("trailing_zeros")
def trailing_zeros(value: int) -> int: ...
@operation("leading_zeros")
def leading_zeros(value: int) -> int: ...
@operation("count_ones")
def count_ones(value: int) -> int: ...
@operation("swap_bytes")
def swap_bytes(value: int) -> int: ...
@operation("checked_add")
def checked_add(first: int, second: int) -> tuple[int, bool]: ...
@operation("checked_mul")
def checked_mul(first: int, second: int) -> tuple[int, bool]: ...
@operation("bits_of_float")
def bits_of_float(value: float) -> int: ...
@operation("float_of_bits")
def float_of_bits(bits: int) -> float: ...
@operation("float_to_word")
def truncate(value: float) -> int:
    """The caller has checked that it fits."""


def _require(tx: Translator, condition: Value, status: Value = scalar(ir.word(ir.HAND_BACK))) -> Value:  # noqa: B008
    tx.guard(tx.truth(condition), tx.operands(status, int)[0])
    return NONE


@intrinsic(_require)
def require(condition: object, status: int = ir.HAND_BACK) -> None:
    """A guard: hands the record back unless the condition holds."""


@intrinsic(lambda tx: tx.poll() or NONE)
def poll() -> None:
    """For each turn of a loop that may be long. It does nothing in `machine` code."""


@intrinsic(lambda tx: scalar(tx.function.context))
def context() -> int: ...


def _call_c(kind: Kind) -> Callable[..., Value]:
    def expand(tx: Translator, name: Value, *arguments: Data) -> Value:
        return scalar(tx.append("call_c", _operands(arguments), [kind], tx.constant(name))[0])

    return expand


@intrinsic(_call_c(Kind.FLOAT))
def call_c(name: str, *arguments: float) -> float:
    """A function of the C library that gives a double. An `int` goes as a word, or as a pointer."""


def _select(tx: Translator, condition: Value, yes: Data, no: Data) -> Value:
    return scalar(tx.emit("select", tx.truth(condition), yes.operand, no.operand))


N = TypeVar("N", int, float, bool)


@intrinsic(_select)
def select(condition: bool, yes: N, no: N) -> N:
    """A choice with no branch."""


def _part(index: int) -> Callable[..., Value]:
    return lambda tx, value: scalar(tx.data(value).operands[index])


@intrinsic(_part(0))
def address_of(value: object) -> int:
    """Of a string's bytes, or of a container's header."""


@intrinsic(_part(1))
def size_of(text: AnyStr) -> int:
    """In bytes."""


@intrinsic(_part(2))
def is_narrow(text: AnyStr) -> bool:
    """Whether each byte is known to be a character. A `str` that is not known to be ASCII may still be."""


def _text_like(tx: Translator, model: Value, address: Data, size: Data, narrow: Value) -> Value:
    return Data(python_class(model), (address.operand, size.operand, tx.truth(narrow)))


@intrinsic(_text_like)
def text_like(model: AnyStr, address: int, size: int, narrow: bool) -> AnyStr:
    """A string of the model's class over these bytes, which nothing may change from now on."""


@machine
def allocate(size: int) -> int:
    """Memory that lasts until the next record. A record that needs more than there is gets handed back."""
    top = load_word(context() + _ARENA_TOP)
    require(below(size, load_word(context() + _ARENA_END) - top))
    store_word(context() + _ARENA_TOP, top + (size + 7 & -8))
    return top


@machine
def release_from(end: int) -> None:
    """Gives back all that was allocated from this address on."""
    store_word(context() + _ARENA_TOP, end + 7 & -8)


@machine
def low_bits(count: int) -> int:
    """A mask for the first `count` bytes of a vector."""
    return (1 << select(count < 32, count, 32)) - 1


@machine
def copy_over(target: int, source: int, size: int) -> None:
    """Quick for short strings, because it may write up to 16 bytes too many."""
    if size <= 16:
        move(target, source, 16)
    elif size <= 32:
        move(target, source, 32)
    else:
        move(target, source, size)
