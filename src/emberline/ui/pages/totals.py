"""Sums of metrics that tell "none" from "the log does not say"."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import astuple

from emberline.insight.analysis.summaries import ExecutorShare
from emberline.insight.records import NO_METRICS, Application, Executor, Stage, TaskCounts


class Totals:
    """`totals["input_bytes"]` sums that field of `Metrics`. None where a 0 would only mean that none was logged."""

    def __init__(self, app: Application, parts: Iterable[Stage | Executor | ExecutorShare]) -> None:
        parts = list(parts)
        self._sums = [part.totals for part in parts]
        self._unlogged = app.unlogged_metrics
        has_tasks = any(any(astuple(part if isinstance(part, TaskCounts) else part.tally)) for part in parts)
        self._is_unmeasured = has_tasks and all(one == NO_METRICS for one in self._sums)

    def __getitem__(self, field: str) -> float | None:
        total: float = sum(getattr(one, field) for one in self._sums)
        return None if not total and (self._is_unmeasured or field in self._unlogged) else total
