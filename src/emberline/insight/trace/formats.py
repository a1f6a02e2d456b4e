"""A trace as text, as a Mermaid sequence diagram, and in Chrome's trace format."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from typing import Any

from emberline.insight.trace.model import Lane, Span, Trace

_MERMAID_UNSAFE = re.compile(r"[^\w .,:/()=+-]")
_MERMAID_LINE_CHARS = 56


def to_text(trace: Trace) -> str:
    """One line per step. An arrow marks each hand-off: `->` between threads, and `=>` between processes."""
    lanes = [str(lane) for lane in trace.lanes]
    lane_width = max(map(len, lanes))
    name_width = max(len(step.name) for step in trace.steps)
    where_width = max(len(step.where) for step in trace.steps)
    lines, arrows = [trace.title, ""], set()
    for step in trace.steps:
        arrow = ""
        if step.from_lane is not None:
            arrow = "->" if trace.lanes[step.from_lane].process == trace.lanes[step.lane].process else "=>"
            arrows.add(arrow)
        cells = (
            lanes[step.lane].ljust(lane_width),
            step.name.ljust(name_width),
            step.where.ljust(where_width),
            step.text,
        )
        lines.append(f"{step.time_s * 1e3:9.2f} ms {arrow:2} {'  '.join(filter(None, cells))}".rstrip())
    meanings = {"->": "-> is a hand-off from another thread.", "=>": "=> is a hand-off from another process."}
    legend = " ".join(meanings[arrow] for arrow in sorted(arrows))
    return "\n".join([*lines, "", *filter(None, (legend, *trace.notes))]).rstrip()


def to_mermaid(trace: Trace) -> str:
    lines = [f"participant L{number} as {_escaped(str(lane))}" for number, lane in enumerate(trace.lanes)]
    everyone = "L0" if len(trace.lanes) == 1 else f"L0,L{len(trace.lanes) - 1}"
    lines.append(f"Note over {everyone}: {_label(trace.title)}")
    for step in trace.steps:
        label = _label(f"{step.time_s * 1e3:.1f} ms {step.name}", step.text, step.where)
        is_local = step.from_lane is None
        lines.append(f"Note over L{step.lane}: {label}" if is_local else f"L{step.from_lane}->>L{step.lane}: {label}")
    lines += [f"Note over {everyone}: {_label(note)}" for note in trace.notes]
    return "\n    ".join(["sequenceDiagram", *lines])


def _label(*paragraphs: str) -> str:
    return "<br/>".join(_escaped(line) for text in paragraphs for line in textwrap.wrap(text, _MERMAID_LINE_CHARS))


def _escaped(text: str) -> str:
    """Spells all but plain characters as Mermaid's entity codes, so that no text can end a statement or be markup."""
    return _MERMAID_UNSAFE.sub(lambda match: f"#{ord(match[0])};", text)


def to_chrome(trace: Trace) -> dict[str, Any]:
    """For Perfetto: a track per thread and per executor slot, and a flow arrow per hand-off."""
    spans = list(_in_slots(trace.spans))
    tracks = _Tracks([*trace.lanes, *(lane for lane, _ in spans)])
    events = list(tracks.names())
    for lane, span in spans:
        events.append(tracks.event("X", span.name, lane, span.start_s, dur=_micros(span.end_s - span.start_s)))
    for number, step in enumerate(trace.steps):
        lane, arguments = trace.lanes[step.lane], {"detail": step.text, "where": step.where}
        events.append(tracks.event("X", step.name, lane, step.time_s, dur=1, args=arguments))
        if step.from_lane is not None and step.from_time_s is not None:
            events.append(tracks.event("s", "hand-off", trace.lanes[step.from_lane], step.from_time_s, id=number))
            events.append(tracks.event("f", "hand-off", lane, step.time_s, id=number, bp="e"))
    return {"traceEvents": events, "displayTimeUnit": "ms", "otherData": {"job": trace.title, "notes": trace.notes}}


def _micros(seconds: float) -> int:
    return max(0, round(seconds * 1e6))


def _in_slots(spans: list[Span]) -> Iterator[tuple[Lane, Span]]:
    """Slices on a track may not overlap, so each span takes the first slot of its executor that is free."""
    busy_until: dict[str, list[float]] = {}
    for span in spans:
        ends = busy_until.setdefault(span.process, [])
        slot = next((slot for slot, end in enumerate(ends) if end <= span.start_s), len(ends))
        ends[slot : slot + 1] = [span.end_s]
        yield Lane(span.process, f"slot {slot}"), span


class _Tracks:
    def __init__(self, lanes: list[Lane]) -> None:
        self._pids = {process: pid for pid, process in enumerate(dict.fromkeys(lane.process for lane in lanes), 1)}
        self._tids = {lane: tid for tid, lane in enumerate(dict.fromkeys(lanes), len(self._pids) + 1)}

    def names(self) -> Iterator[dict[str, Any]]:
        for process, pid in self._pids.items():
            yield {"ph": "M", "name": "process_name", "pid": pid, "tid": 0, "ts": 0, "args": {"name": process}}
        for lane in self._tids:
            yield self.event("M", "thread_name", lane, 0, args={"name": lane.thread or "steps"})

    def event(self, phase: str, name: str, lane: Lane, time_s: float, **more: Any) -> dict[str, Any]:
        place = {"pid": self._pids[lane.process], "tid": self._tids[lane], "ts": _micros(time_s)}
        return {"ph": phase, "name": name, "cat": "emberline", **place, **more}
