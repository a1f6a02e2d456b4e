"""Lays out who ran what, and when. Positions are percentages, so the drawing fits any width.

A few spans are drawn one by one. Many become an area of how busy each executor was, which has a fixed size; zooming
in brings the single tasks back.
"""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from starlette.requests import Request

from emberline.config.parsers import number
from emberline.events.values import Locality
from emberline.insight.analysis.summaries import executor_order
from emberline.insight.records import Job, Stage, Task
from emberline.ui.catalog import Run
from emberline.ui.query import parameter

_MOST_BARS = 1200
_MOST_SLOTS = 16
_MOST_EXECUTORS = 48
_COLUMNS = 300
_AREA_HEIGHT = 30
_LOCALITY_KINDS = tuple(level.name for level in Locality)
_KIND_ORDER = (*_LOCALITY_KINDS, "KILLED", "FAILED")


class Span(NamedTuple):
    start: float
    end: float
    kind: str  # a locality or a status, which picks the colour
    record: Task | Stage | Job


class Bar(NamedTuple):
    x: float
    width: float
    slot: int
    span: Span


class Lane(NamedTuple):
    label: str
    host: str
    slots: int
    bars: list[Bar]
    areas: list[tuple[str, str]]  # the kind and the SVG path, back to front
    removed_at: float | None = None


class Timeline:
    """`above` are the jobs or stages to draw over the executors. The query's `from` and `to` zoom in."""

    columns, area_height = _COLUMNS, _AREA_HEIGHT

    def __init__(
        self, window: Window, run: Run, tasks: Iterable[Task], above: Sequence[Job] | Sequence[Stage] = ()
    ) -> None:
        now = run.now
        headers = [Span(one.submitted, one.completed or now, one.status, one) for one in above if one.submitted]
        spans = [Span(task.launched, task.finished or now, _kind(task), task) for task in tasks]
        self.origin = min((span.start for span in headers + spans), default=now)
        whole_s = max((span.end for span in headers + spans), default=now) - self.origin
        self.from_s = min(window.from_s, whole_s)
        self.length_s = max(min(window.to_s, whole_s) - self.from_s, 1e-4)
        self.is_zoomed = window != Window()
        self.ticks = self._ticks()

        spans = self._visible(spans)
        kinds = {span.kind for span in spans}
        self.kinds = [kind for kind in _KIND_ORDER if kind in kinds]
        self.is_dense = len(spans) > _MOST_BARS
        by_executor: dict[str, list[Span]] = defaultdict(list)
        for span in spans:
            assert isinstance(span.record, Task)
            by_executor[span.record.executor_id].append(span)
        shown = [run.app.executors[name] for name in sorted(by_executor, key=executor_order)[:_MOST_EXECUTORS]]
        self.executors_left_out = len(by_executor) - len(shown)
        self.lanes = [self._lane(one.id, one.host, by_executor[one.id], self.is_dense, one.removed) for one in shown]
        self.header = None
        if headers := self._visible(headers):
            label = "Jobs" if isinstance(above[0], Job) else "Stages"
            self.header = self._lane(label, "", headers, len(headers) > _MOST_BARS)

    def _share(self, time: float) -> float:
        return min(1.0, max(0.0, (time - self.origin - self.from_s) / self.length_s))

    def _visible(self, spans: list[Span]) -> list[Span]:
        start = self.origin + self.from_s
        return [span for span in spans if span.end >= start and span.start <= start + self.length_s]

    def _ticks(self) -> list[tuple[float, str]]:
        unit, unit_s = next(
            (unit, unit_s)
            for unit, unit_s, from_s in (("h", 3600, 18000), ("min", 60, 400), ("s", 1, 1), ("ms", 1e-3, 0))
            if self.length_s >= from_s
        )
        rough = self.length_s / unit_s / 8
        power = 10 ** math.floor(math.log10(rough))
        step = next(multiple * power for multiple in (1, 2, 5, 10) if multiple * power >= rough)
        first = math.ceil(self.from_s / unit_s / step)
        ticks = [
            (100 * (count * step * unit_s - self.from_s) / self.length_s, count * step)
            for count in range(first, first + 9)
        ]
        return [(round(x, 3), f"{round(value, 6):,.10g} {unit}") for x, value in ticks if x < 95]

    def _lane(self, label: str, host: str, spans: list[Span], is_dense: bool, removed: float | None = None) -> Lane:
        removed_at = round(100 * self._share(removed), 3) if removed and 0 < self._share(removed) < 1 else None
        bars = [] if is_dense else self._bars(spans)
        slots = max((bar.slot for bar in bars), default=_MOST_SLOTS) + 1
        if slots > _MOST_SLOTS:
            return Lane(label, host, 1, [], self._areas(spans), removed_at)
        return Lane(label, host, slots, bars, [], removed_at)

    def _bars(self, spans: list[Span]) -> list[Bar]:
        """Each span takes the lowest slot that is free."""
        busy: list[tuple[float, int]] = []
        free: list[int] = []
        bars = []
        for span in sorted(spans, key=lambda span: span.start):
            while busy and busy[0][0] <= span.start:
                heapq.heappush(free, heapq.heappop(busy)[1])
            slot = heapq.heappop(free) if free else len(busy)
            heapq.heappush(busy, (_released(span), slot))
            start, end = self._share(span.start), self._share(span.end)
            bars.append(Bar(round(100 * start, 3), round(max(0.15, 100 * (end - start)), 3), slot, span))
        return bars

    def _areas(self, spans: list[Span]) -> list[tuple[str, str]]:
        busy: dict[str, list[float]] = defaultdict(lambda: [0.0] * (_COLUMNS + 1))
        for span in spans:
            start, end = self._share(span.start) * _COLUMNS, self._share(span.end) * _COLUMNS
            columns = busy[span.kind]
            for column in range(int(start), int(end) + 1):
                columns[column] += min(end, column + 1) - max(start, column)
        stacked = [0.0] * (_COLUMNS + 1)
        layers = []
        for kind in sorted(busy, key=lambda kind: _KIND_ORDER.index(kind) if kind in _KIND_ORDER else -1):
            stacked = [below + added for below, added in zip(stacked, busy[kind], strict=True)]
            layers.append((kind, stacked))
        peak = max(1.0, *stacked)
        return [(kind, _steps([value / peak for value in values[:_COLUMNS]])) for kind, values in reversed(layers)]


class Window(NamedTuple):
    """The interval to show, in seconds from the timeline's start."""

    from_s: float = 0.0
    to_s: float = math.inf


def window_of(request: Request) -> Window:
    return Window(parameter(request, "from", number(), 0.0), parameter(request, "to", number(), math.inf))


def _kind(task: Task) -> str:
    status = task.status
    return status if status in ("FAILED", "KILLED") else _LOCALITY_KINDS[task.locality]


def _released(span: Span) -> float:
    """Spark logs a task's end once its result is in, a little after the slot has gone to the next."""
    if not isinstance(span.record, Task):
        return span.end - 1e-5  # one stage may start in the very microsecond that the last one ends
    return span.record.getting_result or span.end - min(span.record.scheduler_delay_s, (span.end - span.start) / 2)


def _steps(shares: list[float]) -> str:
    path, height = [f"M0 {_AREA_HEIGHT}"], 0
    for column, share in enumerate(shares):
        if (new_height := math.ceil(round(share * _AREA_HEIGHT, 3))) != height:
            height = new_height
            path.append(f"H{column}V{_AREA_HEIGHT - height}")
    return "".join(path) + f"H{_COLUMNS}V{_AREA_HEIGHT}Z"
