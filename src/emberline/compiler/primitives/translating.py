"""`str.translate`, with a table that is the same for every record.

The table becomes a word for each ASCII character, and then a code and a word for each other character that it has.
A word holds the bytes of the replacement, and in its top byte their number.
"""

from __future__ import annotations

from typing import Annotated, Any

from emberline.compiler.primitives.machine import (
    address_of,
    allocate,
    is_narrow,
    load_word,
    release_from,
    size_of,
    store_word,
    text_like,
)
from emberline.compiler.primitives.text import character_at
from emberline.compiler.table import macro, routine
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import Data, Fields, Refused, Static, Value

_LONGEST_REPLACEMENT = 7
_MOST_ENTRIES = 512
_ASCII_BYTES = 8 * 128


@macro(str.maketrans)
def make_table(tx: Translator, *arguments: Value) -> Value:
    """Of constants."""
    given: list[Any] = [
        dict(zip(each.names, map(tx.constant, each.fields), strict=True))
        if isinstance(each, Fields) and each.kind is dict
        else tx.constant(each)
        for each in arguments
        if not isinstance(each, Static)
    ]
    try:
        return Static(str.maketrans(*given if len(given) == len(arguments) else ()))
    except (TypeError, ValueError):
        raise Refused("arguments of str.maketrans that are not literal, or not valid") from None


@macro(str.translate)
def translate(tx: Translator, text: Annotated[Data, str], table: Annotated[Static, dict], /) -> Value:
    """With a dict that is the same for every record, and replacements of up to 7 bytes."""
    try:
        replacements = {code: _replacement(new) for code, new in tx.derived(table, _entries)}
        words = [_word(replacements.pop(code, chr(code))) for code in range(128)]
        is_ascii = all(word.isascii() for word in words)
        words += [code.to_bytes(8, "little") + _word(new) for code, new in replacements.items()]
    except (TypeError, ValueError, OverflowError):
        raise Refused("a table for str.translate that is large, or has long or invalid entries") from None
    longest = max(word[-1] for word in words)
    return tx.apply(_translated, text, tx.lift(b"".join(words)), tx.lift(longest), tx.lift(is_ascii))


def _entries(table: dict[Any, Any], _: None) -> tuple[tuple[int, Any], ...] | None:
    is_plain = len(table) <= _MOST_ENTRIES and set(map(type, table)) <= {int}
    return tuple(table.items()) if is_plain else None


def _replacement(new: Any) -> str:
    return "" if new is None else new if type(new) is str else chr(new if type(new) is int else -1)


def _word(text: str) -> bytes:
    content = text.encode()
    return content + bytes(_LONGEST_REPLACEMENT - len(content)) + bytes([len(content)])


@routine
def _translated(text: str, table: bytes, longest: int, keeps_ascii: bool) -> str:
    start = end = allocate(size_of(text) * (longest + 1))
    at = 0
    while at < size_of(text):
        code, width = character_at(address_of(text) + at)
        if code < 0x80:
            word = load_word(address_of(table) + 8 * code)
        else:
            word = load_word(address_of(text) + at) & 0xFFFFFFFF | width << 56
            entry = address_of(table) + _ASCII_BYTES
            while entry < address_of(table) + size_of(table):
                word, entry = load_word(entry + 8) if load_word(entry) == code else word, entry + 16
        store_word(end, word)
        at, end = at + width, end + (word >> 56)
    release_from(end)
    return text_like(text, start, end - start, is_narrow(text) & keeps_ascii)
