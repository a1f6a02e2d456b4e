"""`time.struct_time`, the older way to a date's fields. It is a `datetime` inside, and cannot leave the kernel."""

from __future__ import annotations

import operator
import time
from datetime import UTC, date, datetime
from typing import Annotated, Any

from emberline.compiler.primitives.date_reading import read
from emberline.compiler.primitives.date_writing import Text, at_midnight, write
from emberline.compiler.primitives.dates import day_of_year, require_utc
from emberline.compiler.primitives.machine import require
from emberline.compiler.table import macro, primitive
from emberline.compiler.translate.translator import Translator
from emberline.compiler.types import Opaque
from emberline.compiler.values import Fields, Value

_NAMES = ("year", "mon", "mday", "hour", "min", "sec", "wday", "yday", "isdst")


class TimeTuple(Opaque):
    stands_for = time.struct_time
    moment: Any
    summer_time: int


Parts = Annotated[Fields, TimeTuple]


@primitive(datetime.timetuple)
def parts_of_datetime(moment: datetime, /) -> TimeTuple:
    return TimeTuple(moment, -1)


@primitive(date.timetuple)
def parts_of_date(day: date, /) -> TimeTuple:
    return TimeTuple(at_midnight(day), -1)


@primitive(time.gmtime)
def parts_in_utc(timestamp: int | float, /) -> TimeTuple:
    return TimeTuple(_without_zone(int(timestamp // 1)), 0)


def _without_zone(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)


@primitive(time.localtime)
def local_parts(timestamp: int | float, /) -> TimeTuple:
    """On a host that keeps UTC."""
    require_utc(None)
    return parts_in_utc(timestamp)


@primitive(time.mktime)
def timestamp_of_parts(parts: TimeTuple, /) -> float:
    """On a host that keeps UTC."""
    require(parts.moment.year >= 1970)
    return parts.moment.replace(microsecond=0).timestamp()  # type: ignore[no-any-return]


@macro(time.strptime)
def read_parts(tx: Translator, text: Text, how: Text, /) -> Any:
    """As for `datetime`, but for `%z`."""
    if "%z" in tx.constant(how):
        return NotImplemented
    with tx.within(tx.frame, ()):  # This takes more than a `datetime` does, such as a leap second.
        return tx.apply(TimeTuple, read(tx, text, how), tx.lift(-1))


@macro(time.strftime)
def write_parts(tx: Translator, how: Text, parts: Parts, /) -> Any:
    """As for `datetime`, but for `%f` and `%z`."""
    moment = parts.fields[0]
    is_known = isinstance(moment, Fields) and not any(each in tx.constant(how) for each in ("%f", "%z"))
    return write(tx, moment, how) if is_known else NotImplemented  # type: ignore[arg-type]


@primitive(operator.getitem)
def _part(parts: TimeTuple, index: Any, /) -> Any:
    moment = parts.moment
    clock = moment.hour, moment.minute, moment.second
    return (moment.year, moment.month, moment.day, *clock, moment.weekday(), day_of_year(moment), parts.summer_time)[
        index
    ]


def _field(index: int, name: str) -> None:
    @macro(getattr(time.struct_time, f"tm_{name}"))
    def _expand(tx: Translator, parts: Parts, /) -> Value:
        return tx.apply(operator.getitem, parts, tx.lift(index))


for _index, _name in enumerate(_NAMES):
    _field(_index, _name)
