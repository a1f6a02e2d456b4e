"""`strptime` and `fromisoformat`.

A format becomes a list of steps, each of which takes as much of the text as Python's pattern would try first.
"""

from __future__ import annotations

import re
import struct
from datetime import date, datetime
from typing import Any, NamedTuple

from emberline.compiler.primitives.date_writing import AM, JANUARY, MONDAY, WHOLE, Text, check_format, name_at
from emberline.compiler.primitives.dates import SECOND, Aware, deprecated_since
from emberline.compiler.primitives.machine import (
    address_of,
    allocate,
    below,
    fill,
    load_byte,
    load_word,
    require,
    select,
    size_of,
    store_word,
)
from emberline.compiler.primitives.text import byte_at, is_ascii_space, is_digit
from emberline.compiler.table import machine, macro, primitive, routine
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import Refused, Value

_LITERAL, _SPACES, _NUMBER, _FRACTION, _NAME, _OFFSET = range(6)
_YEAR, _MONTH, _DAY, _HOUR, _MINUTE, _SECOND, _MICROSECOND, _HALF, _ZONE, _WEEKDAY, _SLOTS = range(11)


class _Step(NamedTuple):
    """A number has from `least` to `most` digits, and is from `low` to `high`. A name has at most `most` letters."""

    action: int
    slot: int = _SLOTS
    least: int = 0
    most: int = 0
    low: int = 0
    high: int = 0


_STEPS = {
    "%Y": _Step(_NUMBER, _YEAR, 4, 4, 0, 9999),
    "%y": _Step(_NUMBER, _YEAR, 2, 2, 0, 99),
    "%m": _Step(_NUMBER, _MONTH, 1, 2, 1, 12),
    "%d": _Step(_NUMBER, _DAY, 1, 2, 1, 31),
    "%H": _Step(_NUMBER, _HOUR, 1, 2, 0, 23),
    "%I": _Step(_NUMBER, _HOUR, 1, 2, 1, 12),
    "%M": _Step(_NUMBER, _MINUTE, 1, 2, 0, 59),
    "%S": _Step(_NUMBER, _SECOND, 1, 2, 0, 61),
    "%f": _Step(_FRACTION, _MICROSECOND, 1, 6, 0, SECOND),
    "%b": _Step(_NAME, _MONTH, 0, 3, JANUARY, MONDAY),
    "%B": _Step(_NAME, _MONTH, 0, WHOLE, JANUARY, MONDAY),
    "%a": _Step(_NAME, _WEEKDAY, 0, 3, MONDAY, AM),
    "%A": _Step(_NAME, _WEEKDAY, 0, WHOLE, MONDAY, AM),
    "%p": _Step(_NAME, _HALF, 0, WHOLE, AM, AM + 2),
    "%z": _Step(_OFFSET, _ZONE),
    "%%": _Step(_LITERAL, low=ord("%")),
}


@macro(datetime.strptime)
def read(tx: Translator, text: Text, format: Text, /) -> Value:
    """With a constant format of `%aAbBdfHImMpSyYz`. With `%z`, the result can be used but not put into a record."""
    check_format(tx, how := tx.constant(format))
    parts = re.findall(r"(?s)%.?|\s+|.", how)
    if unknown := [part for part in parts if part[0] == "%" and part not in _STEPS]:
        raise Refused(f"the directive {unknown[0]} of strptime")
    steps = [_STEPS.get(part) or _Step(_SPACES if part.isspace() else _LITERAL, low=ord(part[0])) for part in parts]
    slots = [step.slot for step in steps if step.slot != _SLOTS]
    if len(set(slots)) < len(slots):
        raise Refused("a format that gives a field twice")
    if _DAY in slots and _YEAR not in slots:
        tx.apply(deprecated_since, tx.lift(13))
    is_certain = not any(
        step.least < step.most and step.action != _NAME and (after.action in (_NUMBER, _FRACTION) or part.isdigit())
        for step, after, part in zip(steps, steps[1:], parts[1:], strict=False)
    )
    program = b"".join([struct.pack("6q", *step) for step in steps])
    fields = tx.apply(_scan, text, tx.lift(program), tx.lift(is_certain))
    return tx.apply(_assembled, fields, *[tx.lift(part in parts) for part in ("%y", "%I", "%z")])


@machine
def _assembled(fields: int, is_short_year: bool, is_clock_hour: bool, has_offset: bool) -> Any:
    year, hour = load_word(fields + 8 * _YEAR), load_word(fields + 8 * _HOUR)
    if is_short_year:
        year += select(year < 69, 2000, 1900)
    if is_clock_hour:
        hour = hour % 12 + 12 * (load_word(fields + 8 * _HALF) == 2)
    day = load_word(fields + 8 * _MONTH), load_word(fields + 8 * _DAY)
    rest = load_word(fields + 8 * _MINUTE), load_word(fields + 8 * _SECOND), load_word(fields + 8 * _MICROSECOND)
    moment = datetime(year, *day, hour, *rest)
    return Aware(moment, load_word(fields + 8 * _ZONE)) if has_offset else moment


@routine
def _scan(text: str, steps: bytes, is_certain: bool) -> int:
    """The address of the slots. `is_certain` says that where the first try fails, Python's pattern has no other."""
    fields = allocate(8 * _SLOTS + 8)
    fill(fields, 0, 8 * _SLOTS)
    for slot, default in ((_YEAR, 1900), (_MONTH, 1), (_DAY, 1)):
        store_word(fields + 8 * slot, default)
    at, end, step = address_of(text), address_of(text) + size_of(text), address_of(steps)
    while step < address_of(steps) + size_of(steps) and at < end:
        value, after = _take(step, at, end)
        if after == at:
            require(load_byte(at) != 32 or load_word(step) != _NUMBER)  # Some numbers may be padded with a space.
            break
        store_word(fields + 8 * load_word(step + 8), value)
        at, step = after, step + 48
    if at < end or step < address_of(steps) + size_of(steps):
        require(is_certain and text.isascii())
        raise ValueError
    return fields


@machine
def _take(step: int, start: int, end: int) -> tuple[int, int]:
    """A value, and the address after it, which is `start` if there is none."""
    action, most, low, high = load_word(step), load_word(step + 24), load_word(step + 32), load_word(step + 40)
    at, value = start, 0
    if action == _LITERAL:
        case = select(below((low | 0x20) - 97, 26), 0x20, 0)
        return 0, at + (load_byte(at) | case == low | case)
    if action == _SPACES:
        while at < end and is_ascii_space(load_byte(at)):
            at += 1
        return 0, at
    if action == _NAME:
        return _take_name(at, end, low, high, most)
    if action == _OFFSET:
        return _take_offset(at, end)
    while (at < end) & (at < start + most) & is_digit(load_byte(at)) & (10 * value + load_byte(at) - 48 <= high):
        at, value = at + 1, 10 * value + load_byte(at) - 48
    if (at - start < load_word(step + 16)) | (value < low):
        return 0, start
    missing = select(action == _FRACTION, start + most - at, 0)
    while missing:
        value, missing = 10 * value, missing - 1
    return value, at


@machine
def _take_name(at: int, end: int, first: int, stop: int, most: int) -> tuple[int, int]:
    index = first
    while index < stop:
        name, same = name_at(index, most), 0
        while same < size_of(name) and at + same < end and load_byte(at + same) | 0x20 == byte_at(name, same) | 0x20:
            same += 1
        index += 1
        if same == size_of(name):
            return index - first, at + same
    return 0, at


@routine
def _take_offset(at: int, end: int) -> tuple[int, int]:
    """`Z`, `+0130` or `+01:30`. Python reads more, so anything else is handed back."""
    if load_byte(at) == ord("Z"):
        return 0, at + 1
    require(end - at >= 5 and load_byte(at) in (ord("+"), ord("-")))
    after = at + 5 + (load_byte(at + 3) == ord(":"))
    require(after == end or (after < end and not below(load_byte(after) - 48, 11)))  # a digit or a colon
    hours, minutes = _pair_at(at + 1), _pair_at(after - 2)
    require((hours < 24) & (minutes < 60))
    return (60 * hours + minutes) * select(load_byte(at) == ord("-"), -60, 60), after


@routine
def _pair_at(at: int) -> int:
    require(is_digit(load_byte(at)) & is_digit(load_byte(at + 1)))
    return 10 * load_byte(at) + load_byte(at + 1) - 11 * 48


@routine
def _iso_fields(text: str) -> tuple[int, int, int, int, int, int, int]:
    at, size = address_of(text), size_of(text)
    if size < 7 or byte_at(text, 0) < 0x80 and not is_digit(byte_at(text, 0)):  # noqa: RUF021
        raise ValueError
    require(size >= 10 and (load_byte(at + 4) == ord("-")) & (load_byte(at + 7) == ord("-")))
    hour = minute = second = microsecond = 0
    if size > 10:
        require(size >= 16 and (load_byte(at + 10) < 0x80) & (load_byte(at + 13) == ord(":")))
        hour, minute = _pair_at(at + 11), _pair_at(at + 14)
        require(hour != 24)  # From Python 3.14 on, that may be midnight.
    if size > 16:
        require(size >= 19 and load_byte(at + 16) == ord(":"))
        second = _pair_at(at + 17)
    if size > 19:
        require(21 <= size <= 26 and load_byte(at + 19) == ord("."))
        place = 20
        while place < 26:
            digit = byte_at(text, place) if place < size else 48
            require(is_digit(digit))
            place, microsecond = place + 1, 10 * microsecond + digit - 48
    year = 100 * _pair_at(at) + _pair_at(at + 2)
    return year, _pair_at(at + 5), _pair_at(at + 8), hour, minute, second, microsecond


@primitive(datetime.fromisoformat)
def from_iso_format(text: str, /) -> datetime:
    """Of `YYYY-MM-DD`, and then perhaps `HH:MM`, seconds and their fraction, but no offset."""
    return datetime(*_iso_fields(text))


@primitive(date.fromisoformat)
def date_from_iso_format(text: str, /) -> date:
    """Of `YYYY-MM-DD`."""
    require(size_of(text) <= 10)
    return date(*_iso_fields(text)[:3])
