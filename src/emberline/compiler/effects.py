"""The objects of Python's that a kernel may change: accumulators, and generators of random numbers.

The kernel works on a copy of the object's state, in its context. The words that a record changes come in pairs, as
they are now and as they were at the last commit, so a record that is handed back has changed nothing.
"""

from __future__ import annotations

import struct
from array import array
from typing import Any, ClassVar

from emberline.compiler.values import Refused

TWISTER_WORDS = 624


class Effect:
    pairs: ClassVar[int] = 1
    more_words: ClassVar[int] = 0

    def __init__(self, slot: int) -> None:
        self.slot = slot
        self.sources: list[int] = []
        """The outer lookups that lead to the object."""

    def load(self, target: Any, words: array[int]) -> None:
        raise NotImplementedError

    def save(self, target: Any, words: array[int]) -> None:
        raise NotImplementedError


class Total(Effect):
    """A task's copy of an accumulator of integers or floats."""

    def load(self, target: Any, words: array[int]) -> None:
        words[self.slot] = words[self.slot + 1] = _bits(target._value)

    def save(self, target: Any, words: array[int]) -> None:
        if (bits := words[self.slot + 1]) != _bits(target._value):
            target._replace(struct.unpack("d", struct.pack("q", bits))[0] if type(target._value) is float else bits)


class Twister(Effect):
    """A `random.Random`. The pairs are its position and a count of twists.

    Then comes its state, and the state as it was before this record's first twist.
    """

    pairs = 2
    more_words = 2 * TWISTER_WORDS

    def load(self, target: Any, words: array[int]) -> None:
        *state, position = target.getstate()[1]
        words[self.slot : self.slot + 4 + TWISTER_WORDS] = array("q", [position, position, 0, 0, *state])

    def save(self, target: Any, words: array[int]) -> None:
        _, position, twists, committed_twists = words[self.slot : self.slot + 4]
        start = self.slot + 4 + TWISTER_WORDS * (twists != committed_twists)
        target.setstate((target.VERSION, (*words[start : start + TWISTER_WORDS], position), target.gauss_next))


def targets_of(effects: list[Effect], objects: list[Any]) -> list[Any]:
    """The object of each. The same lookups must lead to one object as when the kernel was translated."""
    targets = [objects[effect.sources[0]] for effect in effects]
    are_shared = all(
        objects[n] is target for effect, target in zip(effects, targets, strict=True) for n in effect.sources
    )
    if not are_shared or len(set(map(id, targets))) < len(targets):
        raise Refused("accumulators or generators that are shared in another way than before")
    return targets


def _bits(value: float) -> int:
    return int(struct.unpack("q", struct.pack("d", value))[0] if type(value) is float else value)
