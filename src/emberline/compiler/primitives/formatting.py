"""f-strings, `format`, `str.format` and `%`. The format is read while translating, and only what it asks is written."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator
from itertools import count
from typing import Annotated, Any, NamedTuple

from emberline.compiler.primitives import digits
from emberline.compiler.primitives.machine import allocate, require, size_of, store_byte, text_like
from emberline.compiler.primitives.padding import CENTRE, LEFT, RIGHT, padded, sign_size
from emberline.compiler.primitives.showing import joined
from emberline.compiler.primitives.strings import append_text
from emberline.compiler.primitives.text import byte_at, is_digit, view
from emberline.compiler.table import macro, python_class, routine
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import Data, Fields, NoPrimitive, Refused, Static, Value, number

Text = Annotated[Data, str]

_SPECIFICATION = r"(?s)(?:(.)?([<>=^]))?([-+ ]?)(#?)(0?)([0-9]{0,6})([,_]?)(?:\.([0-9]{1,6}))?([bdeEfFgGosxX%]?)"
_PERCENT = r"(?s)%(?:\(([^()]*)\))?([-+ #0]*)([0-9]{0,6})(?:\.([0-9]{0,6}))?(.?)"
_FIELD_NAME = r"([^.\[]*)((?:\.[^.\[]+|\[[^\]]+\])*)"
_CONVERSIONS = {"s": str, "r": repr, "a": ascii}
_SIDES = {"<": LEFT, "^": CENTRE, ">": RIGHT, "=": RIGHT}
_BITS = {"b": 1, "o": 3, "x": 4, "X": 4}
_FLOAT_TYPES = frozenset("eEfFgG%")


class Specification(NamedTuple):
    filler: str
    align: str
    sign: str
    has_prefix: bool
    width: int
    separator: str
    precision: int | None
    type: str


@macro(format)
def format_value(tx: Translator, value: Data | Fields | Static, how: Text | None = None, /) -> Any:
    """With a constant format, but not `n`, `c`, `z`, `#` for floats, or separators among zeros that pad."""
    kind, text = python_class(value), "" if how is None else tx.constant(how)
    if not text:
        return tx.apply(str, value)
    if kind not in (str, int, bool, float):
        return NotImplemented
    try:
        found = re.fullmatch(_SPECIFICATION, text)
        format(kind(), text if found else "?")
    except (TypeError, ValueError):
        raise NoPrimitive(f"the format {text!r} for {tx.describe(value)}") from None
    assert found is not None
    filler, align, sign, prefix, zero, width, separator, precision, type_ = found.groups()
    filler, align = filler or zero or " ", align or ("<" if kind is str else "=" if zero else ">")
    places = None if precision is None else int(precision)
    return _shown(
        tx, value, Specification(filler, align, sign, bool(prefix), int(width or 0), separator, places, type_)
    )


def _shown(tx: Translator, value: Value, how: Specification) -> Value:
    kind, pads_with_zeros = python_class(value), (how.filler, how.align) == ("0", "=")
    if how.separator and (pads_with_zeros or how.type in _BITS):
        raise Refused("a format with separators, and with zeros that pad or another base")
    prefix = f"0{how.type.lower()}" if how.has_prefix and how.type in _BITS else ""
    if kind is str:
        text = value if how.precision is None else tx.apply(_first, value, number(how.precision))
    elif kind is float or how.type in _FLOAT_TYPES:
        text = _float_text(tx, tx.apply(float, value), how)
    elif how.type in _BITS:
        text = tx.apply(digits.in_bits, value, number(_BITS[how.type]), tx.lift(prefix))
    elif pads_with_zeros and how.sign in "-":
        return tx.apply(digits.decimal, tx.apply(int, value), number(how.width))
    else:
        text = tx.apply(digits.decimal, tx.apply(int, value))
    if how.type.isupper():
        text = tx.apply(str.upper, text)
    if how.separator:
        text = tx.apply(_grouped, text, number(ord(how.separator)))
    if how.sign not in "-":
        text = tx.apply(_signed, text, tx.lift(how.sign))
    if not how.width:
        return text
    kept = tx.apply(_size_before_digits, text, tx.lift(prefix)) if how.align == "=" else number(0)
    return tx.apply(padded, text, number(how.width), tx.lift(how.filler), number(_SIDES[how.align]), kept)


def _float_text(tx: Translator, value: Value, how: Specification) -> Value:
    letter, places = how.type.lower(), 6 if how.precision is None else how.precision
    if how.has_prefix or places + (letter == "e") > digits.MOST_DIGITS:
        raise Refused(f"a format for floats with # or with more than {digits.MOST_DIGITS} digits")
    if letter == "%":
        return joined(tx, [tx.apply(digits.fixed, tx.apply(operator.mul, value, number(100.0)), number(places)), "%"])
    if letter in ("e", "f"):
        return tx.apply(digits.fixed if letter == "f" else digits.scientific, value, number(places))
    if not letter and how.precision is None:
        return tx.apply(digits.shortest, value)
    return tx.apply(digits.general, value, number(max(places, 1)), number(int(not letter)))


def _first(text: str, length: int) -> str:
    return text[:length]


def _signed(text: str, sign: str) -> str:
    return text if text.startswith("-") else sign + text


def _size_before_digits(text: str, prefix: str) -> int:
    return sign_size(text, True) + size_of(prefix)


@routine
def _grouped(text: str, separator: int) -> str:
    first = last = sign_size(text, False)
    while last < size_of(text) and is_digit(byte_at(text, last)):
        last += 1
    start = allocate(2 * size_of(text))
    at = last if last == first else first + (last - first - 1) % 3 + 1
    end = append_text(start, view(text, 0, at))
    while at < last:
        store_byte(end, separator)
        end, at = append_text(end + 1, view(text, at, at + 3)), at + 3
    return text_like(text, start, append_text(end, view(text, last, size_of(text))) - start, True)


@macro(str.format)
def format_fields(tx: Translator, template: Text, /, *arguments: Value, **keywords: Value) -> Value:
    """With a constant template."""
    from string import Formatter

    text, automatic, ways = tx.constant(template), count(), set[bool]()

    def field(name: str) -> Value:
        if not (found := re.fullmatch(_FIELD_NAME, name)):
            raise ValueError(name)
        if not found[1] or found[1].isdecimal():
            ways.add(bool(found[1]))
            value = arguments[int(found[1]) if found[1] else next(automatic)]
        else:
            value = keywords[found[1]]
        for attribute, key in re.findall(r"\.([^.\[]+)|\[([^\]]+)\]", found[2]):
            if attribute:
                value = tx.attribute(value, attribute)
            else:
                value = tx.apply(operator.getitem, value, tx.lift(int(key) if key.isdecimal() else key))
        if len(ways) > 1:
            raise ValueError(name)
        return value

    def inner(how: str) -> Iterator[str]:
        for literal, name, nested, conversion in Formatter().parse(how):
            if nested or conversion:
                raise ValueError(how)
            yield literal if name is None else literal + _constant_text(tx, field(name))

    pieces: list[str | Value] = []
    try:
        for literal, name, how, conversion in Formatter().parse(text):
            pieces.append(literal)
            if name is not None:
                value = tx.apply(_CONVERSIONS[conversion], field(name)) if conversion else field(name)
                pieces.append(tx.apply(format, value, tx.lift("".join(inner(how or "")))))
    except (ValueError, LookupError):
        raise Refused(f"the template {text!r}, which does not fit its arguments") from None
    return joined(tx, pieces)


def _constant_text(tx: Translator, part: Value) -> str:
    """A part of a format, such as its width."""
    if python_class(part) not in (int, str):
        raise Refused("a format with a part that is not an int or a str")
    return str(tx.constant(part))


@macro(operator.mod)
def interpolate(tx: Translator, template: Text, given: Data | Fields | Static, /) -> Value:
    """With a constant template, but not `%c`, `*`, or a precision for integers."""
    text = tx.constant(template)
    fields = [found for found in re.finditer(_PERCENT, text) if found[0] != "%%"]
    kind, names = python_class(given) or object, [found[1] for found in fields]
    if kind is dict and names and None not in names:
        values = (tx.apply(operator.getitem, given, tx.lift(name)) for name in names)
    else:
        if kind is tuple and not isinstance(given, Fields):
            tx.apply(require, tx.apply(operator.eq, tx.apply(len, given), number(len(fields))))
            given = Fields([tx.apply(operator.getitem, given, number(index)) for index in range(len(fields))])
        is_struct = isinstance(given, Fields) and issubclass(given.kind, tuple)
        listed = given.fields if isinstance(given, Fields) and is_struct else (given,)
        if names != [None] * len(listed) or is_struct != issubclass(kind, tuple):
            raise NoPrimitive(f"the template {text!r} with {tx.describe(given)}")
        values = (each for each in listed)
    pieces: list[str | Value] = []
    end = 0
    for found, value in zip(fields, values, strict=True):
        pieces += [text[end : found.start()].replace("%%", "%"), _percent_field(tx, found, value)]
        end = found.end()
    return joined(tx, [*pieces, text[end:].replace("%%", "%")])


def _percent_field(tx: Translator, found: re.Match[str], value: Value) -> Value:
    _, flags, width, precision, letter = found.groups()
    places = None if precision is None else int(precision or 0)
    how = Specification(" ", "<" if "-" in flags else ">", "", False, int(width or 0), "", places, "")
    if letter in _CONVERSIONS:
        return _shown(tx, tx.apply(_CONVERSIONS[letter], value), how)
    is_float = letter in _FLOAT_TYPES - {"%"}
    if not is_float and (letter not in set("diuoxX") or places is not None):
        raise Refused(f"the format {found[0]!r}")
    if "0" in flags and "-" not in flags:
        how = how._replace(filler="0", align="=")
    how = how._replace(sign="+" if "+" in flags else " " * (" " in flags), has_prefix="#" in flags, type=letter)

    def shown(member: Value) -> Value:
        if python_class(member) not in ((int, bool) if letter in _BITS else (int, bool, float)):
            raise NoPrimitive(f"the format {found[0]!r} for {tx.describe(member)}")
        return _shown(tx, member if is_float else tx.apply(int, member), how)

    return tx.split(value, shown)
