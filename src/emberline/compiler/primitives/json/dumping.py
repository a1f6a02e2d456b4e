"""`json.dumps`."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from types import NoneType
from typing import Any

from emberline.compiler.primitives.machine import (
    address_of,
    allocate,
    bytes_between,
    load_byte,
    low_bits,
    release_from,
    require,
    size_of,
    store_byte,
    text_like,
)
from emberline.compiler.primitives.syntax import StandIn, as_struct, concatenate
from emberline.compiler.primitives.text import character_at, store_character
from emberline.compiler.table import intrinsic, macro, python_class, rare, routine
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import NONE, Bound, Fields, NoPrimitive, Static, Value, number

_QUOTE, _BACKSLASH, _U, _DELETE = b'"\\u\x7f'
_SHORT = bytes(dict(zip(b'"\\\b\f\n\r\t', b'"\\bfnrt', strict=True)).get(byte, 0) for byte in range(128))
_YES, _NO = number(True), number(False)


class _Style:
    def __init__(self, only_ascii: bool, sorts: bool, separators: tuple[str, str] | None) -> None:
        self.only_ascii, self.sorts = only_ascii, sorts
        self.comma, self.colon = separators or (", ", ": ")


@macro(json.dumps)
def dumps(
    tx: Translator, obj: Value, *, ensure_ascii: Value = _YES, sort_keys: Value = _NO, separators: Value = NONE
) -> Any:
    """Keys must be strings, and the options constants."""
    only_ascii, sorts, given = map(tx.constant, (ensure_ascii, sort_keys, separators))
    if not (type(only_ascii) is type(sorts) is bool and (given is None or _is_pair_of_strings(given))):
        return NotImplemented
    return _dumped(tx, Static(_Style(only_ascii, sorts, given)), obj)


def _is_pair_of_strings(value: object) -> bool:
    return type(value) is tuple and list(map(type, value)) == [str, str]


def _dumped(tx: Translator, how: Static, value: Value) -> Value:
    style: _Style = how.value

    def pieces(member: Value) -> Value:
        kind, dump = python_class(member) or object, Bound(Static(_dump), [how])
        if isinstance(member, Fields) and issubclass(member.kind, StandIn):
            member = tx.apply(as_struct, member)
        if isinstance(member, Fields) and (kind is dict or issubclass(kind, tuple)):
            return _dumped_fields(tx, how, member)
        if kind is dict:
            return tx.apply(_table, member, dump, *map(tx.lift, (style.comma, style.colon, style.sorts)))
        if kind in (list, tuple):
            return tx.apply(_array, member, dump, tx.lift(style.comma))
        if kind not in (str, int, float, bool, NoneType):
            raise NoPrimitive(f"json.dumps({tx.describe(member)})")
        return tx.apply(_scalar, member, number(style.only_ascii))

    return tx.split(value, pieces)


@intrinsic(_dumped)
def _dump(how: _Style, value: Any) -> str: ...


def _dumped_fields(tx: Translator, how: Static, record: Fields) -> Value:
    style, is_object = how.value, record.kind is dict
    order = range(len(record.fields))
    text, pieces = "[{"[is_object], list[Value]()
    for index in sorted(order, key=record.names.__getitem__) if is_object and style.sorts else order:
        if is_object:
            text += json.dumps(record.names[index], ensure_ascii=style.only_ascii) + style.colon
        pieces += tx.lift(text), _dumped(tx, how, record.fields[index])
        text = style.comma
    return tx.apply(concatenate, *pieces, tx.lift(("" if pieces else text) + "]}"[is_object]))


def _array(items: Iterable[Any], dump: Any, comma: str) -> Any:
    return concatenate("[", comma.join([dump(item) for item in items]), "]")


def _table(table: dict[Any, Any], dump: Any, comma: str, colon: str, sorts: bool) -> Any:
    entries = []
    for key in sorted(table) if sorts else table:
        require(isinstance(key, str))
        entries.append(concatenate(dump(key), colon, dump(table[key])))
    return concatenate("{", comma.join(entries), "}")


def _scalar(value: Any, only_ascii: bool) -> str:
    if isinstance(value, str):
        return _quoted(value, only_ascii)
    if value is None or isinstance(value, bool):
        return "null" if value is None else "true" if value else "false"
    require(math.isfinite(value))
    return repr(value)


@routine
def _quoted(text: str, only_ascii: bool) -> str:
    at, end = address_of(text), address_of(text) + size_of(text)
    while at < end:
        special = bytes_between(at, _QUOTE, _QUOTE) | bytes_between(at, _BACKSLASH, _BACKSLASH)
        if (special | ~bytes_between(at, 32, _DELETE - 1)) & low_bits(end - at):
            return _escaped(text, only_ascii)
        at += 32
    return concatenate('"', text_like(text, address_of(text), size_of(text), True), '"')  # type: ignore[no-any-return]


@rare
def _escaped(text: str, only_ascii: bool) -> str:
    at, start = address_of(text), allocate(6 * size_of(text) + 2)
    end = store_character(start, _QUOTE)
    while at < address_of(text) + size_of(text):
        code, width = character_at(at)
        if code < 0x80 and (letter := load_byte(address_of(_SHORT) + code)):
            end = store_character(store_character(end, _BACKSLASH), letter)
        elif code >= 32 and not (only_ascii and code >= _DELETE):
            end = store_character(end, code)
        elif code < 0x10000:
            end = _store_escape(end, code)
        else:
            end = _store_escape(_store_escape(end, 0xD7C0 + (code >> 10)), 0xDC00 | code & 0x3FF)
        at += width
    end = store_character(end, _QUOTE)
    release_from(end)
    return text_like(text, start, end - start, only_ascii)


@routine
def _store_escape(at: int, code: int) -> int:
    store_byte(at, _BACKSLASH)
    store_byte(at + 1, _U)
    for place in (0, 1, 2, 3):
        store_byte(at + 2 + place, load_byte(address_of(b"0123456789abcdef") + (code >> 12 - 4 * place & 15)))
    return at + 6
