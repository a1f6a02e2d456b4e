"""`random`: the Mersenne Twister, going on from the state of Python's own generator."""

from __future__ import annotations

import random
from typing import Annotated, Any

from emberline.compiler.effects import TWISTER_WORDS, Twister
from emberline.compiler.primitives.machine import below, load_word, move, require, store_word
from emberline.compiler.table import intrinsic, machine, primitive, routine
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import Refused, Static, Value, scalar

Generator = Annotated[Static, random.Random]

_POSITION, _TWISTS, _COMMITTED_TWISTS, _STATE = 0, 16, 24, 32
_STATE_BYTES = 8 * TWISTER_WORDS
_FAR_BYTES = 8 * 397
_STEP = 2.0**-53


def _state_of(tx: Translator, generator: Static) -> Value:
    if generator.source is None:
        raise Refused("a generator of random numbers that is not the program's")
    return scalar(tx.slot(tx.unit.effect(Twister, generator.source).slot))


@intrinsic(_state_of)
def _address(generator: Any) -> int: ...


@routine
def _twist(twister: int) -> None:
    state, at = twister + _STATE, 0
    if load_word(twister + _TWISTS) == load_word(twister + _COMMITTED_TWISTS):
        move(state + _STATE_BYTES, state, _STATE_BYTES)
    store_word(twister + _TWISTS, load_word(twister + _TWISTS) + 1)
    while at < _STATE_BYTES:
        following, far = _wrapped(at + 8), _wrapped(at + _FAR_BYTES)
        joined = load_word(state + at) & 0x80000000 | load_word(state + following) & 0x7FFFFFFF
        store_word(state + at, load_word(state + far) ^ joined >> 1 ^ 0 - (joined & 1) & 0x9908B0DF)
        at += 8


@machine
def _wrapped(offset: int) -> int:
    return offset - _STATE_BYTES * (offset >= _STATE_BYTES)


@machine
def _next_word(twister: int) -> int:
    position = load_word(twister + _POSITION)
    if position >= TWISTER_WORDS:
        _twist(twister)
        position = 0
    store_word(twister + _POSITION, position + 1)
    word = load_word(twister + _STATE + 8 * position)
    word ^= word >> 11
    word ^= word << 7 & 0x9D2C5680
    word ^= word << 15 & 0xEFC60000
    return word ^ word >> 18


@primitive(random.Random.random)
@machine
def next_float(generator: Generator, /) -> float:
    high = _next_word(_address(generator)) >> 5
    return (high << 26 | _next_word(_address(generator)) >> 6) * _STEP


@primitive(random.Random.getrandbits)
@machine
def next_bits(generator: Generator, count: int, /) -> int:
    """From 1 to 63 bits."""
    require(below(count - 1, 63))
    low = _next_word(_address(generator))
    return low >> 32 - count if count <= 32 else _next_word(_address(generator)) >> 64 - count << 32 | low


@primitive(random.Random.uniform)
def between(generator: Generator, low: int | float, high: int | float, /) -> float:
    return low + (high - low) * next_float(generator)


def _one_of(generator: Generator, count: int) -> int:
    require(count > 0)
    while (drawn := next_bits(generator, count.bit_length())) >= count:
        pass
    return drawn


@primitive(random.Random.randrange)
def from_range(generator: Generator, start: int, stop: int | None = None, step: int = 1, /) -> int:
    """With a step of 1."""
    require(step == 1)
    return _one_of(generator, start) if stop is None else start + _one_of(generator, stop - start)


@primitive(random.Random.randint)
def from_inclusive_range(generator: Generator, low: int, high: int, /) -> int:
    return low + _one_of(generator, high + 1 - low)


@primitive(random.Random.choice)
def choice(generator: Generator, items: list[Any] | tuple[Any, ...] | str, /) -> Any:
    return items[_one_of(generator, len(items))]
