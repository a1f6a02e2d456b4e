"""Dates as text. Names of months and days are compiled only in a locale where they are C's."""

from __future__ import annotations

import re
import struct
from datetime import date, datetime, timedelta
from typing import Annotated, Any

from emberline.compiler.primitives.dates import Aware, Day, day_of_year, local, weekday
from emberline.compiler.primitives.digits import decimal
from emberline.compiler.primitives.machine import (
    address_of,
    load_byte,
    require,
    select,
    text_like,
)
from emberline.compiler.primitives.showing import joined
from emberline.compiler.primitives.syntax import concatenate
from emberline.compiler.table import machine, macro, primitive, routine
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import Data, Fields, Refused, Value

Text = Annotated[Data, str]

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905
_NAMES = b"".join([struct.pack("16p", name.encode()) for name in (*_MONTHS, *_WEEKDAYS, "AM", "PM")])
"""Each has 16 bytes, of which the first is its length."""
JANUARY, MONDAY, AM, WHOLE = 0, 12, 19, 15
_PAIRS = "".join([f"{number:02}" for number in range(100)]).encode()
_DIRECTIVE = r"(?s)%-?.?|[^%]+"


def _has_english_names(*_: object) -> bool:
    import locale

    return locale.setlocale(locale.LC_TIME).partition(".")[0] in ("C", "POSIX", "en_US")


def check_format(tx: Translator, how: str) -> None:
    if not how.isascii() or "\0" in how:
        raise Refused("a format for dates that is beyond ASCII")
    if re.search("%[aAbBp]", how) and not tx.derived(None, _has_english_names):
        raise Refused("names of months or days in this locale")


@machine
def _two(number: int) -> str:
    return text_like("", address_of(_PAIRS) + 2 * number, 2, True)


@machine
def name_at(index: int, most: int) -> str:
    entry = address_of(_NAMES) + 16 * index
    return text_like("", entry + 1, select(load_byte(entry) < most, load_byte(entry), most), True)


def _year(day: Any) -> str:
    require(day.year >= 1000)  # Platforms and versions differ on padding it.
    return decimal(day.year)


def _clock_hour(moment: Any) -> int:
    return (moment.hour + 11) % 12 + 1  # type: ignore[no-any-return]


@routine
def _offset_text(seconds: int, colon: str) -> str:
    minutes = abs(seconds) // 60
    return concatenate("-" if seconds < 0 else "+", _two(minutes // 60), colon, _two(minutes % 60))  # type: ignore[no-any-return]


@machine
def _written(moment: Any, letter: str) -> str:
    """The letter is a literal, so that only its own line is translated."""
    if letter == "Y":
        return _year(moment)
    if letter == "f":
        return decimal(moment.microsecond, 6)
    if letter == "j":
        return decimal(day_of_year(moment), 3)
    if letter in "bB":
        return name_at(JANUARY + moment.month - 1, 3 if letter == "b" else WHOLE)
    if letter in "aA":
        return name_at(MONDAY + weekday(moment), 3 if letter == "a" else WHOLE)
    if letter == "p":
        return name_at(AM + (moment.hour >= 12), WHOLE)
    if letter in "uw":
        return decimal(weekday(moment) + 1 if letter == "u" else (weekday(moment) + 1) % 7)
    if letter in "UW":
        return _two((day_of_year(moment) + 6 - (weekday(moment) + (letter == "U")) % 7) // 7)
    if letter == "V":
        return _two(moment.isocalendar()[1])
    return _two(moment.year % 100 if letter == "y" else _clock_hour(moment))


_FIELDS = {"%m": "month", "%d": "day", "%H": "hour", "%M": "minute", "%S": "second"}
_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%D": "%m/%d/%y", "%R": "%H:%M"}


@macro(date.strftime)
def write(tx: Translator, day: Annotated[Fields, Day], /, format: Text) -> Value:
    """With a constant format of `%aAbBdDfFHIjmMpRSTuUVwWyYz`, from the year 1000 on."""
    check_format(tx, how := tx.constant(format))
    moment = tx.apply(at_midnight if day.kind is date else local, day)
    pieces: list[str | Value] = []
    for part in re.findall(_DIRECTIVE, re.sub(_DIRECTIVE, lambda found: _SHORTHANDS.get(found[0], found[0]), how)):
        if part in _FIELDS:
            pieces.append(tx.apply(_two, tx.attribute(moment, _FIELDS[part])))
        elif re.fullmatch("%[aAbBfIjpuUVwWyY]", part):
            pieces.append(tx.apply(_written, moment, tx.lift(part[1])))
        elif part == "%z":
            pieces.append(tx.apply(_offset_text, day.fields[1], tx.lift("")) if day.kind is Aware else "")
        elif part == "%%" or part[0] != "%":
            pieces.append(part.removeprefix("%"))
        else:
            raise Refused(f"the directive {part} of strftime")
    return joined(tx, pieces)


def at_midnight(day: date) -> datetime:
    return datetime(day.year, day.month, day.day)


@macro(format)
def _format_day(tx: Translator, day: Annotated[Fields, Day], how: Text, /) -> Value:
    return write(tx, day, how) if tx.constant(how) else tx.apply(str, day)


@routine
def _iso_date(year: int, month: int, day: int) -> str:
    return concatenate(_two(year // 100), _two(year % 100), "-", _two(month), "-", _two(day))  # type: ignore[no-any-return]


@routine
def _minutes_on(minute: int, second: int, microsecond: int) -> str:
    start: str = concatenate(":", _two(minute), ":", _two(second))
    return concatenate(start, ".", decimal(microsecond, 6)) if microsecond else start


@primitive(date.isoformat, str)
def show_date(day: date, /) -> str:
    return _iso_date(day.year, day.month, day.day)


@primitive(datetime.isoformat)
def iso_format(moment: datetime, /, sep: str = "T") -> str:
    require(len(sep) == 1)
    clock = _two(moment.hour), _minutes_on(moment.minute, moment.second, moment.microsecond)
    return concatenate(_iso_date(moment.year, moment.month, moment.day), sep, *clock)  # type: ignore[no-any-return]


@primitive(datetime.isoformat)
def _aware_iso_format(moment: Aware, /, sep: str = "T") -> str:
    return iso_format(moment.local, sep) + _offset_text(moment.offset, ":")


@primitive(str)
def show_datetime(moment: datetime | Aware, /) -> str:
    return moment.isoformat(" ")  # type: ignore[union-attr]


@primitive(str)
def show_span(span: timedelta, /) -> str:
    clock = decimal(span.seconds // 3600) + _minutes_on(span.seconds // 60 % 60, span.seconds % 60, span.microseconds)
    return (
        concatenate(decimal(span.days), " day, " if abs(span.days) == 1 else " days, ", clock) if span.days else clock
    )


@primitive(repr)
def repr_of_date(day: date, /) -> str:
    return "datetime.date" + repr((day.year, day.month, day.day))


@primitive(repr)
def repr_of_datetime(moment: datetime, /) -> str:
    fields = [moment.year, moment.month, moment.day, moment.hour, moment.minute, moment.second, moment.microsecond]
    shown = fields[: 7 if moment.microsecond else 6 if moment.second else 5]
    return "datetime.datetime" + repr(tuple(shown))
