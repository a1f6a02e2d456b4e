"""Case, and the classes of characters.

The running Python is asked about each character of one or two bytes, which covers the Latin, Greek, Cyrillic, Hebrew
and Arabic alphabets. Longer ones are handed back, and so are those whose case takes more or depends on context.
"""

from __future__ import annotations

import struct
from functools import cache
from typing import Annotated

from emberline.compiler.primitives.machine import (
    address_of,
    allocate,
    is_narrow,
    load_word,
    release_from,
    require,
    shift_right,
    size_of,
    store_word,
    text_like,
)
from emberline.compiler.primitives.text import character_at, store_character
from emberline.compiler.table import intrinsic, machine, macro, primitive, rare, routine
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import Data, Value

_KNOWN = 0x800
_CASES = ("lower", "upper", "title")
_CLASSES = ("isalpha", "isalnum", "isdigit", "isdecimal", "isnumeric", "isspace", "islower", "isupper", "istitle")
_LOWER, _UPPER, _TITLE, _FLAGS = 0, 16, 32, 48
_IS_LOWER, _IS_UPPER, _IS_TITLE = (1 << _CLASSES.index(name) for name in ("islower", "isupper", "istitle"))
_CASED = _IS_LOWER | _IS_UPPER | _IS_TITLE
_NO_CASE = 0xFFFF
_ONES = 0x0101010101010101


@cache
def _table() -> bytes:
    """A word for each character: its lower, upper and title case, and a bit for each class."""
    letters = list(map(chr, range(_KNOWN)))
    cases = [[_code(letter, getattr(letter, name)()) for letter in letters] for name in _CASES]
    flags = [sum(getattr(letter, name)() << bit for bit, name in enumerate(_CLASSES)) for letter in letters]
    return b"".join(map(struct.Struct("<4H").pack, *cases, flags))


def _code(letter: str, changed: str) -> int:
    return ord(changed) if len(changed) == 1 and ord(changed) < _KNOWN and letter != "Σ" else _NO_CASE


@intrinsic(lambda tx: tx.lift(_table()))
def _characters() -> bytes: ...


@machine
def _look_up(code: int, field: int) -> int:
    require(code < _KNOWN)
    return shift_right(load_word(address_of(_characters()) + 8 * code), field) & 0xFFFF


@rare
def _recased(text: str, first: int, after_cased: int, after_other: int) -> str:
    """Each argument is the case that a character gets in that place."""
    start = end = allocate(2 * size_of(text))
    at, case = 0, first
    while at < size_of(text):
        code, width = character_at(address_of(text) + at)
        changed = _look_up(code, case)
        require(changed != _NO_CASE)
        at, end = at + width, store_character(end, changed)
        case = after_cased if _look_up(code, _FLAGS) & _CASED else after_other
    release_from(end)
    return text_like(text, start, end - start, is_narrow(text))


@routine
def _ascii_recased(text: str, a: int) -> str:
    """Flips the case of the 26 letters from `a`, eight at a time. A byte's top bit shows whether it has passed one."""
    start, at = allocate(size_of(text)), 0
    while at < size_of(text):
        eight = load_word(address_of(text) + at) & 0x7F * _ONES
        chosen = (eight + (0x80 - a) * _ONES) & ~(eight + (0x80 - a - 26) * _ONES)
        store_word(start + at, eight ^ shift_right(chosen, 2) & 0x20 * _ONES)
        at += 8
    return text_like(text, start, size_of(text), True)


@primitive(str.lower)
def lower(text: str, /) -> str:
    return _ascii_recased(text, 65) if is_narrow(text) else _recased(text, _LOWER, _LOWER, _LOWER)


@primitive(str.upper)
def upper(text: str, /) -> str:
    return _ascii_recased(text, 97) if is_narrow(text) else _recased(text, _UPPER, _UPPER, _UPPER)


@primitive(str.casefold)
def fold_case(text: str, /) -> str:
    require(text.isascii())
    return _ascii_recased(text, 65)


@primitive(str.title)
def title(text: str, /) -> str:
    return _recased(text, _TITLE, _LOWER, _TITLE)


@primitive(str.capitalize)
def capitalize(text: str, /) -> str:
    return _recased(text, _TITLE, _LOWER, _LOWER)


@routine
def _classes(text: str) -> tuple[int, int]:
    """The classes that every character is in, and those that some character is in."""
    every, some, at = -1, 0, 0
    while at < size_of(text):
        code, width = character_at(address_of(text) + at)
        flags = _look_up(code, _FLAGS)
        only_title = flags & _CASED == _IS_TITLE
        every, some, at = every & flags, some | flags & ~_IS_TITLE | _IS_TITLE * only_title, at + width
    return every & some, some


def _all_in(text: str, flag: int) -> bool:
    return _classes(text)[0] & flag != 0


def _class_test(name: str) -> None:
    @macro(getattr(str, name))
    def expand(tx: Translator, text: Annotated[Data, str], /) -> Value:
        return tx.apply(_all_in, text, tx.lift(1 << _CLASSES.index(name)))


for _name in _CLASSES[:6]:
    _class_test(_name)


@primitive(str.islower)
def is_lower(text: str, /) -> bool:
    return _classes(text)[1] & _CASED == _IS_LOWER


@primitive(str.isupper)
def is_upper(text: str, /) -> bool:
    return _classes(text)[1] & _CASED == _IS_UPPER
