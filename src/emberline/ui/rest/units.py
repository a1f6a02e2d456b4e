"""Spark's REST conventions: whole milliseconds, GMT dates, and no field for a value that is unknown."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any

from emberline.events.schema import ms

Json = dict[str, Any]

_EPOCH = datetime(1970, 1, 1)
_PEAK_METRICS = (
    *(f"{kind}Memory" for kind in ("JVMHeap", "JVMOffHeap", "DirectPool", "MappedPool")),
    *(f"{heap}Heap{use}Memory" for use in ("Execution", "Storage", "Unified") for heap in ("On", "Off")),
    *(f"ProcessTree{process}{kind}Memory" for process in ("JVM", "Python", "Other") for kind in ("V", "RSS")),
    *(f"{collector}GC{measure}" for collector in ("Minor", "Major", "Concurrent") for measure in ("Count", "Time")),
    "TotalGCTime",
)


def date(time: float | None) -> str | None:
    if time is None:
        return None
    return (_EPOCH + timedelta(milliseconds=ms(time))).isoformat(timespec="milliseconds") + "GMT"


def peak_metrics(readings: dict[str, int]) -> dict[str, int]:
    """Spark gives a zero for each metric that the log's version did not have."""
    return dict.fromkeys(_PEAK_METRICS, 0) | readings


def known(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
