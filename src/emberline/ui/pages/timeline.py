"""Lays out who ran what, and when. Positions are percentages, so the drawing fits any width.

A few spans are drawn one by one. Many become an area of how busy each executor was, which has a fixed size; zooming
in, on a time or on some executors, brings the single tasks back.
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
from emberline.insight.analysis.outcomes import cancellation, executor_outcome
from emberline.insight.analysis.summaries import executor_order
from emberline.insight.records import Executor, Job, Stage, Task
from emberline.ui.catalog import Run
from emberline.ui.pages.executor_groups import Group, grouped
from emberline.ui.query import parameter

_MOST_BARS = 1200
_PITCHES = ((2, 22), (6, 12), (16, 7), (_MOST_BARS, 4))  # the pixels for each of up to so many slots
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
    slots: int
    bars: list[Bar]
    areas: list[tuple[str, str]]  # the kind and the SVG path, back to front

    @property
    def pitch(self) -> int:
        return next(pitch for most, pitch in _PITCHES if self.slots <= most)


class Row(NamedTuple):
    group: Group
    lane: Lane
    removals: list[tuple[float, str]]  # where, and whether the executor was lost or released


class Timeline:
    """`above` are the jobs or stages to draw over the executors. With jobs, idle executors are drawn too."""

    columns, area_height = _COLUMNS, _AREA_HEIGHT

    def __init__(
        self, window: Window, run: Run, tasks: Iterable[Task], above: Sequence[Job] | Sequence[Stage] = ()
    ) -> None:
        now = run.now
        headers = [Span(one.submitted, one.completed or now, _header_kind(one), one) for one in above if one.submitted]
        spans = [Span(task.launched, task.finished or now, _kind(task), task) for task in tasks]
        self.origin = min((span.start for span in headers + spans), default=now)
        self.whole_s = whole_s = max((span.end for span in headers + spans), default=now) - self.origin
        self.from_s = min(window.from_s, whole_s)
        self.length_s = max(min(window.to_s, whole_s) - self.from_s, 1e-4)
        self.is_zoomed = window != Window()
        self.ticks = self._ticks()

        self.above = "Jobs" if above and isinstance(above[0], Job) else "Stages"
        headers = self._visible(headers)
        self.header = self._lane(headers, len(headers) > _MOST_BARS) if headers else None

        by_executor: dict[str, list[Span]] = defaultdict(list)
        for span in self._visible(spans):
            assert isinstance(span.record, Task)
            by_executor[span.record.executor_id].append(span)
        workers = [one for one in run.app.executors.values() if one.cores and window.has(one.id)]
        idle = [one for one in workers if one.id not in by_executor]
        shown = [*filter(window.has, by_executor), *(one.id for one in idle if self.above == "Jobs")]
        self.idle_left_out = 0 if self.above == "Jobs" else sum(map(self._saw, idle))
        kinds = {span.kind for one in shown for span in by_executor[one]}
        self.kinds = [kind for kind in _KIND_ORDER if kind in kinds]
        self.is_dense = sum(len(by_executor[one]) for one in shown) > _MOST_BARS
        self.rows = [
            self._row(run, group, [span for one in group.ids for span in by_executor[one]])
            for group in grouped(run.app, shown if spans else ())
        ]

    def moves(self) -> list[tuple[str, dict[str, str | None] | None]]:
        """Each way to move the window, with its query; None where there is nowhere to go."""
        start, length = self.from_s, self.length_s
        has_earlier, has_later = start > 1e-6, start + length < self.whole_s - 1e-5
        return [
            ("Earlier", self._query(start - length / 2, length) if has_earlier else None),
            ("Later", self._query(start + length / 2, length) if has_later else None),
            ("Zoom in", self._query(start + length / 4, length / 2) if length > 1e-3 else None),
            ("Zoom out", self._query(start - length / 2, length * 2) if has_earlier or has_later else None),
            ("Show all", dict.fromkeys(("from", "to", "first", "last")) if self.is_zoomed else None),
        ]

    def _query(self, start: float, length: float) -> dict[str, str | None]:
        if length >= self.whole_s - 1e-5:
            return {"from": None, "to": None}
        start = min(max(0.0, start), self.whole_s - length)
        return {"from": f"{start:.6f}", "to": f"{start + length:.6f}"}

    def _saw(self, executor: Executor) -> bool:
        start = self.origin + self.from_s
        return executor.added <= start + self.length_s and (executor.removed or math.inf) >= start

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

    def _row(self, run: Run, group: Group, spans: list[Span]) -> Row:
        removals = [
            (round(100 * self._share(one.removed), 3), executor_outcome(one).lower())
            for one in map(run.app.executors.__getitem__, group.ids)
            if one.removed and 0 < self._share(one.removed) < 1
        ]
        return Row(group, self._lane(spans, self.is_dense), removals)

    def _lane(self, spans: list[Span], is_dense: bool) -> Lane:
        if is_dense:
            return Lane(1, [], self._areas(spans))
        bars = self._bars(spans)
        return Lane(max((bar.slot for bar in bars), default=0) + 1, bars, [])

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
    """The interval to show, in seconds from the timeline's start, and the first and last executor."""

    from_s: float = 0.0
    to_s: float = math.inf
    first: str | None = None
    last: str | None = None

    def has(self, executor_id: str) -> bool:
        first, last = self.first or executor_id, self.last or executor_id
        return executor_order(first) <= executor_order(executor_id) <= executor_order(last)


def window_of(request: Request) -> Window:
    times = parameter(request, "from", number(), 0.0), parameter(request, "to", number(), math.inf)
    return Window(*times, request.query_params.get("first"), request.query_params.get("last"))


def _header_kind(one: Job | Stage) -> str:
    return one.status if cancellation(one.error if isinstance(one, Job) else one.failure) is None else "CANCELLED"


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
