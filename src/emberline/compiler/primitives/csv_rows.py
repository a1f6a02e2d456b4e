"""`csv.reader`, for rows that each lie on one line."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator
from typing import Any

from emberline.compiler.primitives.machine import address_of, bytes_between, low_bits, require, size_of
from emberline.compiler.primitives.syntax import checked_iterable
from emberline.compiler.primitives.text import byte_at, find_in, view
from emberline.compiler.table import machine, macro, primitive, python_class, routine
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import Refused, Static, Value

_LF, _CR, _SPACE = b"\n\r "


@macro(csv.reader)
def read_rows(tx: Translator, lines: Value, /, **options: Value) -> Value:
    """With constant options in ASCII. A line is handed back if it leaves a quote open, or has an escape."""
    if any(isinstance(each, Static) for each in options.values()) or "dialect" in options:
        raise Refused("a dialect of csv")
    try:
        dialect = csv.reader((), **{name: tx.constant(each) for name, each in options.items()}).dialect
    except (TypeError, ValueError):
        raise Refused("options that csv.reader does not take") from None
    quote = "" if dialect.quoting == csv.QUOTE_NONE else dialect.quotechar or ""
    marks = dialect.delimiter + quote + (dialect.escapechar or "") + "\n\r" + " " * dialect.skipinitialspace
    is_text = dialect.quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONE)
    if not (is_text and marks.isascii() and len(set(marks)) == len(marks)):
        raise Refused("options of csv.reader that convert fields, clash, or are beyond ASCII")
    escape = ord(dialect.escapechar or "\0")
    settings = dialect.delimiter, quote, escape, dialect.doublequote, dialect.skipinitialspace, tx.derived(None, _limit)
    return tx.apply(_rows, tx.apply(checked_iterable, lines), *map(tx.lift, settings))


def _limit(*_: object) -> int:
    return csv.field_size_limit()


def _rows(lines: Iterable[Any], *settings: Any) -> Iterator[list[str]]:
    for line in lines:
        yield _row(line, *settings)


def _row(line: Any, *settings: Any) -> list[str]: ...


@primitive(_row)
@routine
def _fields(line: str, delimiter: str, quote: str, escape: int, doubles: bool, skips: bool, limit: int) -> list[str]:
    end = size_of(line)
    while end and byte_at(line, end - 1) in (_LF, _CR):
        end -= 1
    line = view(line, 0, end)
    mark = byte_at(quote, 0) if quote else _LF
    at = odd = quotes = 0
    while at < end:
        here, within = address_of(line) + at, low_bits(end - at)
        odd |= (bytes_between(here, _LF, _LF) | bytes_between(here, _CR, _CR)) & within
        odd |= bytes_between(here, escape, escape) & within
        at, quotes = at + 32, quotes | bytes_between(here, mark, mark) & within
    require((odd == 0) & (end <= limit))
    if end and not quotes and not skips:
        return line.split(delimiter, -1)
    return _one_by_one(line, delimiter, quote, doubles, skips)


@machine
def _one_by_one(line: str, delimiter: str, quote: str, doubles: bool, skips: bool) -> list[str]:
    fields = []
    at = 0 if line else 1
    while at <= size_of(line):
        while skips and at < size_of(line) and byte_at(line, at) == _SPACE:
            at += 1
        if quote and _is_at(line, at, quote):
            field, end = _quoted(line, at + 1, quote, doubles)
            require(end == size_of(line) or _is_at(line, end, delimiter))
        else:
            end = find_in(line, delimiter, at)
            end = size_of(line) if end < 0 else end
            field = view(line, at, end)
        fields.append(field)
        at = end + 1
    return fields


@machine
def _is_at(line: str, at: int, mark: str) -> bool:
    return (at < size_of(line)) & (byte_at(line, at) == byte_at(mark, 0))


@machine
def _quoted(line: str, start: int, quote: str, doubles: bool) -> tuple[str, int]:
    """The field, and the offset after its closing quote."""
    field = ""
    while True:
        end = find_in(line, quote, start)
        require(end >= 0)
        is_doubled = doubles & _is_at(line, end + 1, quote)
        piece = view(line, start, end + is_doubled)
        field, start = field + piece if field else piece, end + 2
        if not is_doubled:
            return field, end + 1


@macro(csv.DictReader)
def read_dicts(tx: Translator, lines: Value, /, fieldnames: Value, **options: Value) -> Value:
    """With the names given. A row with more or fewer fields is handed back."""
    if python_class(fieldnames) not in (list, tuple):
        raise Refused("names of fields that are not a list or tuple")
    return tx.apply(_dicts, read_rows(tx, lines, **options), fieldnames)


def _dicts(rows: Iterable[list[str]], names: Any) -> Iterator[Any]:
    for row in rows:
        if row:
            require(len(row) == len(names))
            yield dict(zip(names, row))  # noqa: B905
