"""A trace, ready to be drawn. Times are seconds since its first step."""

from __future__ import annotations

from msgspec import Struct


class Lane(Struct, frozen=True):
    """One thread of one process. A coarse trace knows no threads."""

    process: str
    thread: str = ""

    def __str__(self) -> str:
        return f"{self.process} / {self.thread}" if self.thread else self.process


class Step(Struct):
    time_s: float
    lane: int  # an index into Trace.lanes
    name: str
    detail: str
    where: str  # Emberline's own file:line; empty in a coarse trace
    from_lane: int | None = None  # set when the work was handed over from another lane
    from_time_s: float | None = None  # when that lane last had it
    task_id: int | None = None
    stage_id: int | None = None

    @property
    def text(self) -> str:
        subject = f"task {self.task_id}" if self.task_id is not None else ""
        subject = subject or (f"stage {self.stage_id}" if self.stage_id is not None else "")
        return self.detail if self.detail.startswith(f"{subject},") else ": ".join(filter(None, (subject, self.detail)))


class Span(Struct):
    """A task's time in a slot of its executor."""

    process: str
    name: str
    start_s: float
    end_s: float


class Trace(Struct):
    job_id: int
    title: str
    lanes: list[Lane]
    steps: list[Step]  # in time order
    spans: list[Span]
    notes: list[str]  # what was left out, and what was not recorded
