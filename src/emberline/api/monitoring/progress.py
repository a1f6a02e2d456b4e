"""A one-line progress bar for long stages, on a terminal only.

A thread of its own draws it. It is wiped as a job ends, before the action returns, so it never mixes with what the
program prints next.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

from emberline.api.monitoring.status import SparkStageInfo, StatusTracker
from emberline.config.console import SHOW_PROGRESS
from emberline.config.setting import Settings
from emberline.events.bus import EventBus
from emberline.events.types import Event, JobEnd

_REFRESH_S = 0.25
_QUIET_TICKS = 2  # a job that ends within this many refreshes draws nothing
_MAX_STAGES = 3
_WIPE = "\r\x1b[K"


def start_progress(settings: Settings, bus: EventBus) -> ProgressBar | None:
    on_terminal = sys.stderr is not None and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    return ProgressBar(bus, sys.stderr) if on_terminal and settings[SHOW_PROGRESS] else None


class ProgressBar:
    def __init__(self, bus: EventBus, terminal: TextIO) -> None:
        self._terminal = terminal
        self._tracker = StatusTracker(bus)
        self._lock = threading.Lock()
        self._ticks = 0  # since a job last ended
        self._showing = False
        self._stopped = threading.Event()
        bus.subscribe(self._on_event)
        self._thread = threading.Thread(target=self._run, name="emberline-progress", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()
        self._wipe()

    def _on_event(self, event: Event) -> None:
        if type(event) is JobEnd:
            self._wipe()

    def _run(self) -> None:
        while not self._stopped.wait(_REFRESH_S):
            with self._lock:
                infos = map(self._tracker.getStageInfo, self._tracker.getActiveStageIds()[:_MAX_STAGES])
                stages = [info for info in infos if info]
                self._ticks += bool(stages)
                if stages and self._ticks > _QUIET_TICKS:
                    self._showing = True
                    self._write(_WIPE + render(stages, self._width()) + "\r")

    def _wipe(self) -> None:
        with self._lock:
            if self._showing:
                self._write(_WIPE)
            self._showing, self._ticks = False, 0

    def _width(self) -> int:
        try:
            return (os.get_terminal_size(self._terminal.fileno()).columns or 80) - 1
        except (OSError, ValueError):
            return 79

    def _write(self, text: str) -> None:
        with suppress(OSError, ValueError):  # a terminal that has gone must not fail the job
            self._terminal.write(text)
            self._terminal.flush()


def render(stages: Sequence[SparkStageInfo], width: int) -> str:
    """Bars side by side, each like `[Stage 3:=====>      (4 + 2) / 10]`: done, running, and all tasks."""
    return "".join(_bar(stage, width // len(stages)) for stage in stages)[:width]


def _bar(stage: SparkStageInfo, width: int) -> str:
    head = f"[Stage {stage.stageId}:"
    tail = f"({stage.numCompletedTasks} + {stage.numActiveTasks}) / {stage.numTasks}]"
    room = max(width - len(head) - len(tail), 0)
    filled = room * stage.numCompletedTasks // max(stage.numTasks, 1)
    return head + ("=" * filled + ">").ljust(room)[:room] + tail
