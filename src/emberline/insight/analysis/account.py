"""Accounts for all of a run's time.

Each moment of wall time goes to exactly one of: waiting for executors, the driver alone, and one stage. Where stages
overlap it goes to the one that ends last, since the run cannot go on without that one. Those make the critical path.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator

from msgspec import Struct

from emberline.insight.analysis.slots import Slots, released, task_cpus
from emberline.insight.records import Application, Stage, StageKey

Span = tuple[float, float]


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, with no overlaps."""
    union: list[Span] = []
    for start, end in sorted(span for span in spans if span[1] > span[0]):
        if union and start <= union[-1][1]:
            union[-1] = union[-1][0], max(end, union[-1][1])
        else:
            union.append((start, end))
    return union


def without(span: Span, holes: list[Span]) -> Iterator[Span]:
    """What is left of a span. The holes have been merged."""
    start, end = span
    for index in range(bisect_right(holes, start, key=lambda hole: hole[1]), len(holes)):
        if holes[index][0] >= end:
            break
        if holes[index][0] > start:
            yield start, holes[index][0]
        start = holes[index][1]
    if start < end:
        yield start, end


def length(spans: Iterable[Span]) -> float:
    return sum((end - start for start, end in spans), 0.0)


class Account(Struct, frozen=True):
    """The three parts of `wall_s` add up to it, and so do the two of `core_s`."""

    wall_s: float
    executor_wait_s: float  # a stage was ready, and there was no executor for it
    driver_s: float  # no stage had begun its tasks or was waiting to
    stages_s: float
    core_s: float  # the executors' cores, times how long each was there
    used_core_s: float
    idle_core_s: float


class TimeSplit:
    def __init__(self, app: Application, slots: Slots) -> None:
        self._app, self._slots = app, slots
        self.whole: Span = app.started or app.last_time, max(app.started, app.last_time)
        self.stage_waits = self._waits_by_stage()
        self.waits = merged(span for spans in self.stage_waits.values() for span in spans)
        ran = {stage.key: self.span_of(stage) for stage in app.stages.values() if stage.tasks}
        self.driver = list(without(self.whole, merged([*self.waits, *ran.values()])))
        self.critical: dict[StageKey, list[Span]] = {}
        reached = self.whole[1]
        for key, (start, end) in sorted(ran.items(), key=lambda item: (-item[1][1], item[1][0])):
            if start < reached:
                self.critical[key] = list(without((start, min(end, reached)), self.waits))
                reached = start

    def span_of(self, stage: Stage) -> Span:
        """From its first launch to its end."""
        end = stage.completed or max(released(task, self._app) for task in stage.tasks)
        return max(self.whole[0], stage.first_launch or end), end

    def critical_s(self, stage: Stage) -> float:
        return length(self.critical.get(stage.key, ()))

    def idle_core_s(self, spans: Iterable[Span]) -> float:
        return task_cpus(self._app) * sum(self._slots.idle_s(*span) for span in spans)

    def account(self) -> Account:
        stages_s = sum(map(length, self.critical.values()))
        core_s, idle_s = task_cpus(self._app) * self._slots.capacity_s(*self.whole), self.idle_core_s([self.whole])
        parts = length([self.whole]), length(self.waits), length(self.driver), stages_s, core_s, core_s - idle_s, idle_s
        return Account(*(round(float(part), 3) for part in parts))

    def _waits_by_stage(self) -> dict[StageKey, list[Span]]:
        app, empty = self._app, {}
        for stage in app.stages.values():
            if stage.submitted is not None:
                job_ends = (app.jobs[i].completed or app.last_time for i in stage.job_ids if i in app.jobs)
                end = stage.completed or max(job_ends, default=app.last_time)
                if spans := list(self._slots.absences(stage, max(stage.submitted, self.whole[0]), end)):
                    empty[stage.key] = spans
        if not empty:
            return {}
        # While any task runs the run is not held up. That also covers a log that has lost its executors' arrivals.
        busy = merged((task.launched, released(task, app)) for task in app.tasks.values())
        waits = {key: [part for span in spans for part in without(span, busy)] for key, spans in empty.items()}
        return {key: spans for key, spans in waits.items() if spans}
