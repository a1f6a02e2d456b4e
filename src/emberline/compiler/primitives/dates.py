"""`date`, `datetime` and `timedelta`, which are structs of their fields. A span is worked on as microseconds."""

from __future__ import annotations

import operator
import time
import warnings
from datetime import UTC, date, datetime, timedelta
from sys import version_info
from typing import Annotated, Any

from emberline.compiler.primitives.machine import below, require, select
from emberline.compiler.table import intrinsic, machine, macro, primitive, routine
from emberline.compiler.translate.translator import Translator
from emberline.compiler.types import Opaque
from emberline.compiler.values import NONE, Fields, Refused, Static, Value
from emberline.records.types import declared_fields

SECOND = 1_000_000
_DAY = 86_400 * SECOND
_EPOCH = date(1970, 1, 1).toordinal()
_LAST_DAY = date.max.toordinal()
_MARCH_TO_JANUARY = 306
_DAYS_IN_400_YEARS = 146_097
_ISO_DATE = type(date.min.isocalendar())


class Aware(Opaque):
    """A `datetime` at a fixed offset from UTC. It has no layout in columns, so it cannot leave the kernel."""

    stands_for = datetime
    local: Any
    offset: int
    """In seconds."""


Day = date | datetime | Aware


@intrinsic(lambda tx, kind, *fields: Fields(fields, kind.value, declared_fields(kind.value) or ()))
def struct(kind: type, *fields: int) -> Any:
    """The caller has checked the fields."""


def local(moment: Any) -> Any:
    """Without its offset, if it has one."""


@macro(local)
def _local(tx: Translator, moment: Fields) -> Value:
    return moment.fields[0] if moment.kind is Aware else moment


def _field(name: str) -> None:
    @macro(getattr(datetime, name))
    def _expand(tx: Translator, moment: Annotated[Fields, Aware], /) -> Value:
        return tx.attribute(moment.fields[0], name)


for _name in declared_fields(datetime) or ():
    _field(_name)


# The calendar. Its years start in March, so that a leap day is the last of its year.


@routine
def _ordinal(year: int, month: int, day: int) -> int:
    year, month = year - (month < 3), month + select(month < 3, 9, -3)
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - _MARCH_TO_JANUARY


@routine
def _from_ordinal(ordinal: int) -> tuple[int, int, int]:
    require(below(ordinal - 1, _LAST_DAY))
    quarters = 4 * (ordinal - 1 + _MARCH_TO_JANUARY) + 3
    century, quarters = quarters // _DAYS_IN_400_YEARS, quarters % _DAYS_IN_400_YEARS | 3
    year, day = 100 * century + quarters // 1461, quarters % 1461 // 4
    month = (5 * day + 2) // 153
    return year + (month > 9), month + select(month > 9, -9, 3), day - (153 * month + 2) // 5 + 1


@routine
def _check(year: int, month: int, day: int, hour: int, minute: int, second: int, microsecond: int) -> None:
    require(below(year | month | day | hour | minute | second | microsecond, 1 << 31))  # or it may be an OverflowError
    is_leap = year & select(year % 100 == 0, 15, 3) == 0
    days = select(month == 2, 28 + is_leap, 30 + (month + (month >> 3) & 1))
    is_date = below(year - 1, 9999) & below(month - 1, 12) & below(day - 1, days)
    if not is_date & (hour < 24) & (minute < 60) & (second < 60) & (microsecond < SECOND):
        raise ValueError


@primitive(date)
def make_date(year: int, month: int, day: int) -> Any:
    _check(year, month, day, 0, 0, 0, 0)
    return struct(date, int(year), int(month), int(day))


@primitive(datetime)
def make_datetime(
    year: int, month: int, day: int, hour: int = 0, minute: int = 0, second: int = 0, microsecond: int = 0
) -> Any:
    """With no time zone."""
    _check(year, month, day, hour, minute, second, microsecond)
    return struct(datetime, int(year), int(month), int(day), int(hour), int(minute), int(second), int(microsecond))


@macro(date.replace, datetime.replace)
def replace(tx: Translator, moment: Annotated[Fields, Day], /, **changes: Value) -> Any:
    zone, naive = changes.pop("tzinfo", None), _local(tx, moment)
    assert isinstance(naive, Fields)
    if zone is not None and not (naive.kind is datetime and (zone is NONE or _is_utc(tx, zone))):
        return NotImplemented
    made = tx.call(Static(naive.kind), (), dict(zip(naive.names, naive.fields, strict=True)) | changes)
    if zone is None and moment.kind is Aware:
        return tx.apply(Aware, made, moment.fields[1])
    return made if zone is None or zone is NONE else tx.apply(Aware, made, tx.lift(0))


@primitive(datetime.date)
def date_of(moment: datetime | Aware, /) -> Any:
    return struct(date, moment.year, moment.month, moment.day)  # type: ignore[union-attr]


@primitive(date.toordinal)
def ordinal_of(day: Day, /) -> int:
    return _ordinal(local(day).year, local(day).month, local(day).day)


@primitive(date.fromordinal)
def date_from_ordinal(ordinal: int, /) -> Any:
    return struct(date, *_from_ordinal(ordinal))


@primitive(date.weekday)
@machine
def weekday(day: Day, /) -> int:
    return (ordinal_of(day) + 6) % 7


@primitive(date.isoweekday)
def iso_weekday(day: Day, /) -> int:
    return weekday(day) + 1


def day_of_year(day: Any) -> int:
    return ordinal_of(day) - _ordinal(day.year, 1, 0)


class IsoDate(Opaque):
    stands_for = _ISO_DATE
    parts: tuple[int, int, int]


@primitive(date.isocalendar)
@machine
def iso_calendar(day: Day, /) -> IsoDate:
    """To be indexed, unpacked or read by name."""
    thursday = date_from_ordinal(ordinal_of(day) - weekday(day) + 3)
    return IsoDate((thursday.year, (day_of_year(thursday) + 6) // 7, weekday(day) + 1))


@primitive(operator.getitem)
def _iso_part(week: IsoDate, index: Any, /) -> Any:
    return week.parts[index]


@primitive(iter)
def _iso_parts(week: IsoDate, /) -> Any:
    return iter(week.parts)


def _iso_field(index: int, name: str) -> None:
    @macro(getattr(_ISO_DATE, name))
    def _expand(tx: Translator, week: Annotated[Fields, IsoDate], /) -> Value:
        return tx.apply(operator.getitem, week, tx.lift(index))


for _index, _name in enumerate(("year", "week", "weekday")):
    _iso_field(_index, _name)


# Spans.


@routine
def _span_fields(microseconds: int) -> tuple[int, int, int]:
    days, rest = divmod(microseconds, _DAY)
    return days, rest // SECOND, rest % SECOND


def _span(microseconds: int) -> Any:
    return struct(timedelta, *_span_fields(microseconds))


def _length(span: timedelta) -> int:
    return span.days * _DAY + span.seconds * SECOND + span.microseconds


def _times(count: Any, unit: int) -> int:
    """A float's fraction has to be exact in binary, as a half or a quarter is. Then nothing is rounded."""
    if isinstance(count, float):
        require((count * 8).is_integer() and (unit > 1 or count.is_integer()))
        return int(count * 8) * unit // 8
    return int(count) * unit


@primitive(timedelta)
def make_span(
    days: int | float = 0,
    seconds: int | float = 0,
    microseconds: int | float = 0,
    milliseconds: int | float = 0,
    minutes: int | float = 0,
    hours: int | float = 0,
    weeks: int | float = 0,
) -> Any:
    """Of integers, and of floats that are whole eighths."""
    short = _times(seconds, SECOND) + _times(milliseconds, 1000) + _times(microseconds, 1)
    long = _times(weeks, 7 * _DAY) + _times(days, _DAY) + _times(hours, 3600 * SECOND) + _times(minutes, 60 * SECOND)
    return _span(short + long)


@primitive(timedelta.total_seconds)
def total_seconds(span: timedelta, /) -> float:
    return _length(span) / SECOND


@primitive(bool)
def span_is_not_zero(span: timedelta, /) -> bool:
    return span.days | span.seconds | span.microseconds != 0


@primitive(operator.add)
def add_spans(first: timedelta, second: timedelta, /) -> Any:
    return _span(_length(first) + _length(second))


@primitive(operator.sub)
def subtract_spans(first: timedelta, second: timedelta, /) -> Any:
    return _span(_length(first) - _length(second))


@primitive(operator.neg)
def negate_span(span: timedelta, /) -> Any:
    return _span(-_length(span))


@primitive(abs)
def abs_span(span: timedelta, /) -> Any:
    return _span(abs(_length(span)))


@primitive(operator.mul)
def multiply_span(span: timedelta, times: int, /) -> Any:
    return _span(_length(span) * times)


@primitive(operator.mul)
def _times_span(times: int, span: timedelta, /) -> Any:
    return span * times


@primitive(operator.truediv)
def divide_spans(first: timedelta, second: timedelta, /) -> float:
    return _length(first) / _length(second)


@primitive(operator.truediv)
def divide_span(span: timedelta, divisor: int, /) -> Any:
    whole, rest = divmod(_length(span), divisor)
    return _span(whole + (2 * abs(rest) + (whole & 1) > abs(divisor)))


@primitive(operator.floordiv)
def floor_divide_span(span: timedelta, divisor: timedelta | int, /) -> Any:
    return _length(span) // _length(divisor) if isinstance(divisor, timedelta) else _span(_length(span) // divisor)


@primitive(operator.mod)
def remainder_of_spans(first: timedelta, second: timedelta, /) -> Any:
    return _span(_length(first) % _length(second))


# Moments, as microseconds since 1970.


@machine
def _since_epoch(moment: Any) -> int:
    seconds = (moment.hour * 60 + moment.minute) * 60 + moment.second
    return (ordinal_of(moment) - _EPOCH) * _DAY + seconds * SECOND + moment.microsecond  # type: ignore[no-any-return]


def _since_epoch_in_utc(moment: Aware) -> int:
    return _since_epoch(moment.local) - moment.offset * SECOND


@machine
def _moment_at(microseconds: int) -> Any:
    days, seconds, rest = _span_fields(microseconds)
    return struct(datetime, *_from_ordinal(days + _EPOCH), seconds // 3600, seconds // 60 % 60, seconds % 60, rest)


@primitive(operator.add)
def later_date(day: date, span: timedelta, /) -> Any:
    return date_from_ordinal(ordinal_of(day) + span.days)


@primitive(operator.add)
def later_moment(moment: datetime, span: timedelta, /) -> Any:
    return _moment_at(_since_epoch(moment) + _length(span))


@primitive(operator.add)
def _later_aware(moment: Aware, span: timedelta, /) -> Any:
    return Aware(moment.local + span, moment.offset)


@primitive(operator.add)
def _span_first(span: timedelta, day: Day, /) -> Any:
    return day + span  # type: ignore[operator]


@primitive(operator.sub)
def earlier_date(day: date, span: timedelta, /) -> Any:
    return date_from_ordinal(ordinal_of(day) - span.days)


@primitive(operator.sub)
def earlier_moment(moment: datetime | Aware, span: timedelta, /) -> Any:
    return moment + -span  # type: ignore[operator]


@primitive(operator.sub)
def between_dates(first: date, second: date, /) -> Any:
    return struct(timedelta, ordinal_of(first) - ordinal_of(second), 0, 0)


@primitive(operator.sub)
def between_moments(first: datetime, second: datetime, /) -> Any:
    return _span(_since_epoch(first) - _since_epoch(second))


@primitive(operator.sub)
def _between_aware(first: Aware, second: Aware, /) -> Any:
    return _span(_since_epoch_in_utc(first) - _since_epoch_in_utc(second))


# Time zones.


def _is_utc(tx: Translator, zone: Value) -> bool:
    return isinstance(zone, Static) and tx.derived(zone, _is_the_utc)


def _is_the_utc(zone: object, _: None) -> bool:
    return zone is UTC


def _local_time_is_utc(*_: object) -> bool:
    """A zone that counts leap seconds may bear the name too."""
    probe = time.localtime(1_700_000_000)
    return time.tzname == ("UTC", "UTC") and (probe.tm_zone, *probe[3:6]) == ("UTC", 22, 13, 20)


def _require_utc(tx: Translator, zone: Value) -> Value:
    if not (tx.derived(None, _local_time_is_utc) if zone is NONE else _is_utc(tx, zone)):
        raise Refused("a time zone other than UTC")
    return NONE


@intrinsic(_require_utc)
def require_utc(zone: object) -> None:
    """None is the host's zone."""


def _deprecations_raise(*_: object) -> bool:
    return any(rule[0] == "error" and issubclass(DeprecationWarning, rule[2]) for rule in warnings.filters)


def _deprecated(tx: Translator, minor: Value) -> Value:
    if version_info >= (3, tx.constant(minor)) and tx.derived(None, _deprecations_raise):
        raise Refused("a deprecated call, while warnings are errors")
    return NONE


@intrinsic(_deprecated)
def deprecated_since(minor: int) -> None:
    """A kernel gives no warning, but it must not hide an error."""


def _in_utc(timestamp: Any) -> Any:
    whole = int(timestamp)
    return _moment_at(whole * SECOND + (round((timestamp - whole) * 1e6) if isinstance(timestamp, float) else 0))


@primitive(datetime.utcfromtimestamp)
def from_utc_timestamp(timestamp: int | float, /) -> Any:
    deprecated_since(12)
    return _in_utc(timestamp)


@primitive(datetime.fromtimestamp)
def from_timestamp(timestamp: int | float, tz: Any = None) -> Any:
    """In UTC, or with no zone on a host that keeps UTC."""
    require_utc(tz)
    moment = _in_utc(timestamp)
    require(moment.year > 1)  # Python looks a day back, for a change of the clocks.
    return moment if tz is None else Aware(moment, 0)


@primitive(date.fromtimestamp)
def date_from_timestamp(timestamp: int | float, /) -> Any:
    """On a host that keeps UTC."""
    require_utc(None)
    return date_from_ordinal(int(timestamp // 1) // 86_400 + _EPOCH)


@primitive(datetime.timestamp)
def timestamp_of(moment: datetime, /) -> float:
    """With an offset, or on a host that keeps UTC."""
    require_utc(None)
    require(1 < moment.year < 9999)
    return _since_epoch(moment) // SECOND + moment.microsecond / 1e6


@primitive(datetime.timestamp)
def _aware_timestamp(moment: Aware, /) -> float:
    return _since_epoch_in_utc(moment) / SECOND


@primitive(datetime.astimezone)
def to_utc(moment: Aware, tz: Static) -> Any:
    """From an offset to UTC."""
    require_utc(tz)
    return Aware(_moment_at(_since_epoch_in_utc(moment)), 0)
