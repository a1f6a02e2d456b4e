"""Spark's REST conventions: whole milliseconds, GMT dates, and no field for a value that is unknown."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any

from emberline.events.schema import ms

Json = dict[str, Any]

_EPOCH = datetime(1970, 1, 1)


def date(time: float | None) -> str | None:
    if time is None:
        return None
    return (_EPOCH + timedelta(milliseconds=ms(time))).isoformat(timespec="milliseconds") + "GMT"


def known(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
