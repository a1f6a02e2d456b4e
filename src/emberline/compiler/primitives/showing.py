"""`str(value)` and `repr(value)`."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, AnyStr

from emberline.compiler.primitives.digits import decimal, shortest
from emberline.compiler.primitives.lists import Tuple
from emberline.compiler.primitives.machine import (
    address_of,
    allocate,
    bytes_between,
    is_narrow,
    load_byte,
    low_bits,
    release_from,
    require,
    select,
    size_of,
    store_byte,
    text_like,
)
from emberline.compiler.primitives.syntax import concatenate
from emberline.compiler.primitives.text import byte_at, character_at, count_between, store_character
from emberline.compiler.table import intrinsic, machine, macro, primitive, routine
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import Fields, Value
from emberline.records.types import is_dataclass, is_named_tuple, is_row

_KNOWN = 0x20000
_SINGLE, _DOUBLE, _BACKSLASH = b"'\"\\"
_HEX = b"0123456789abcdef"
_CONTROL_LETTERS = b"tn  r"  # from the tab on


def joined(tx: Translator, pieces: Sequence[str | Value]) -> Value:
    """One string of them all. Literals that meet are joined now."""
    merged: list[str | Value] = []
    for piece in pieces:
        if isinstance(piece, str) and merged and isinstance(merged[-1], str):
            merged[-1] += piece
        elif piece != "":
            merged.append(piece)
    return tx.apply(concatenate, *[tx.lift(each) if isinstance(each, str) else each for each in merged or [""]])


@primitive(str)
def _empty_text() -> str:
    return ""


@primitive(str)
def _decoded(data: bytes, /, encoding: str, errors: str = "strict") -> str:
    return data.decode(encoding, errors)


@primitive(str, repr)
def show_bool(value: bool, /) -> str:
    return "True" if value else "False"


@primitive(str, repr)
def show_int(value: int, /) -> str:
    return decimal(value)


@primitive(str, repr)
def show_float(value: float, /) -> str:
    return shortest(value)


@primitive(repr)
@routine
def quoted(text: AnyStr, /) -> str:
    at = special = 0
    while at < size_of(text):
        here = address_of(text) + at
        marks = bytes_between(here, _SINGLE, _SINGLE) | bytes_between(here, _BACKSLASH, _BACKSLASH)
        special, at = special | (marks | ~bytes_between(here, 32, 126)) & low_bits(size_of(text) - at), at + 32
    if special:
        return "b" + _escaped(text) if isinstance(text, bytes) else _escaped(text)
    plain = text_like("", address_of(text), size_of(text), True)
    return concatenate("b'" if isinstance(text, bytes) else "'", plain, "'")  # type: ignore[no-any-return]


@cache
def _printable_bits() -> bytes:
    flags = bytes(map(str.isprintable, map(chr, reversed(range(_KNOWN)))))
    return int(flags.translate(bytes.maketrans(b"\0\1", b"01")), 2).to_bytes(_KNOWN // 8, "little")


@intrinsic(lambda tx: tx.lift(_printable_bits()))
def _printable() -> bytes: ...


@machine
def _has(text: AnyStr, byte: int) -> bool:
    return count_between(address_of(text), size_of(text), byte, byte) > 0


@routine
def _escaped(text: AnyStr) -> str:
    quote = select(_has(text, _SINGLE) and not _has(text, _DOUBLE), _DOUBLE, _SINGLE)
    start = allocate(4 * size_of(text) + 2)
    store_byte(start, quote)
    at, end = 0, start + 1
    while at < size_of(text):
        code, width = (byte_at(text, at), 1) if isinstance(text, bytes) else character_at(address_of(text) + at)
        require(code < _KNOWN)
        is_printable = byte_at(_printable(), code >> 3) >> (code & 7) & 1 and (isinstance(text, str) or code < 0x80)
        if is_printable and code != quote and code != _BACKSLASH:
            end = store_character(end, code)
        else:
            end = _store_escape(end, code)
        at += width
    store_byte(end, quote)
    release_from(end + 1)
    return text_like("", start, end + 1 - start, is_narrow(text))


@machine
def _store_escape(at: int, code: int) -> int:
    """Gives the address after it."""
    store_byte(at, _BACKSLASH)
    if (32 <= code < 127) | (code == 9) | (code == 10) | (code == 13):
        store_byte(at + 1, code if code >= 32 else byte_at(_CONTROL_LETTERS, code - 9))
        return at + 2
    store_byte(at + 1, select(code < 0x100, ord("x"), select(code < 0x10000, ord("u"), ord("U"))))
    end = place = at + select(code < 0x100, 4, select(code < 0x10000, 6, 10))
    while place > at + 2:
        store_byte(place - 1, load_byte(address_of(_HEX) + (code & 15)))
        place, code = place - 1, code >> 4
    return end


def _listed(opening: str, items: Iterable[str], closing: str) -> str:
    return concatenate(opening, ", ".join(items), closing)  # type: ignore[no-any-return]


@primitive(str, repr)
def show_list(items: list[Any], /) -> str:
    return _listed("[", map(repr, items), "]")


@primitive(str, repr)
def show_tuple(items: Tuple, /) -> str:
    return _listed("(", map(repr, items), ",)" if len(items) == 1 else ")")


@macro(str, repr)
def show_fields(tx: Translator, record: Fields, /) -> Any:
    kind: Any = record.kind
    labels, values = [f"{name}=" for name in record.names], record.fields
    if kind is tuple:
        opening, labels, closing = "(", [""] * len(values), ",)" if len(values) == 1 else ")"
    elif kind is dict:
        opening, labels, closing = "{", [f"{name!r}: " for name in record.names], "}"
    elif is_named_tuple(kind) or is_row(kind):
        opening, closing = f"{kind.__name__}(", ")"
    elif is_dataclass(kind) and "__repr__" in vars(kind) and _shows_all_fields(kind):
        opening, closing = f"{kind.__qualname__}(", ")"
    else:
        return NotImplemented
    pieces: list[str | Value] = [opening]
    for index, (label, value) in enumerate(zip(labels, values, strict=True)):
        pieces += [", " * bool(index), label, tx.apply(repr, value)]
    return joined(tx, [*pieces, closing])


def _shows_all_fields(kind: Any) -> bool:
    return all(map(operator.attrgetter("repr"), kind.__dataclass_fields__.values()))


@primitive(str, repr)
def show_dict(table: dict[Any, Any], /) -> str:
    return _listed("{", (f"{key!r}: {value!r}" for key, value in table.items()), "}")


@primitive(ascii)
def show_in_ascii(value: Any, /) -> str:
    """Only where `repr` gives ASCII."""
    text = repr(value)
    require(text.isascii())
    return text
