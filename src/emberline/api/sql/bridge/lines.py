"""The records of `read.json(rdd)` and `read.csv(rdd)` as the lines of a file."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any


def json_line(record: Any) -> str:
    """A record of `read.json(rdd)` as lines that each hold one object. An array of objects gives a row for each."""
    text = text_of(record).strip(" \t\r\n")
    if text.startswith('{"') and "\n" not in text and "\r" not in text:
        return text
    try:
        value = json.loads(text)
    except ValueError:
        from ast import literal_eval

        try:
            value = literal_eval(text)  # Spark allows single quotes, and so the `str` of a dict
        except (ValueError, SyntaxError):
            return " ".join(text.splitlines())
    return "\n".join([json.dumps(each, default=str) for each in (value if isinstance(value, list) else [value])])


def text_of(record: Any) -> str:
    return (
        (record.decode(errors="replace") if isinstance(record, bytes) else str(record))
        .removeprefix("\ufeff")
        .rstrip("\r\n")
    )


def under_header(header: str, lines: Iterator[str]) -> Iterator[str]:
    """Spark drops every line that is the same as the first."""
    yield header
    yield from filter(header.__ne__, lines)
