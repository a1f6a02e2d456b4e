"""Errors and thread dumps, cut into pieces so that a page can mark the user's own lines."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from emberline.events.frames import FRAME, is_library
from emberline.events.values import ExceptionFailure
from emberline.insight.analysis.failures import Raised, exception_chain, failure_summary
from emberline.insight.analysis.outcomes import cancellation
from emberline.insight.records import Stage, Task

_THREAD = re.compile(r"^Thread (.*?)(?: \(task (\d+)\))?\n", re.MULTILINE)
_INNER_FRAMES = 4
_COMPILED = "  Compiled steps:\n"
_FATAL_TASK = re.compile(r"(?:in task|\(TID) (\d+)(?: \(stage attempt|[,)])")
_CALL_SITE = re.compile(r" \(\w+ at [^\n]*:\d+\)$")


class Thread(NamedTuple):
    name: str
    task_id: int | None
    stack: str
    compiled_steps: list[str]

    @property
    def users_frame(self) -> tuple[str, ...] | None:
        """The file, number, function and text of the innermost line that is the user's."""
        return next((frame for frame in reversed(FRAME.findall(self.stack)) if not is_library(frame[0])), None)

    @property
    def halves(self) -> tuple[str, str]:
        """The outer frames, which only led to the user's code, and the rest."""
        frames = list(FRAME.finditer(self.stack))
        first = next((frame for frame in frames if not is_library(frame[1])), None)
        start = (first or frames[-_INNER_FRAMES:][0]).start() if frames else 0
        return self.stack[:start].rstrip(), self.stack[start:]


def threads(dump: str) -> list[Thread]:
    """The one that runs a task comes first. Other text, such as why there is no dump, is a thread with no name."""
    before, *parts = _THREAD.split(dump)
    found = [Thread("", None, before, [])] if before else []
    for name, task_id, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        stack, _, steps = text.partition(_COMPILED)
        found.append(
            Thread(
                name, int(task_id) if task_id else None, stack.rstrip(), steps.strip().split("\n    ") if steps else []
            )
        )
    return sorted(found, key=lambda thread: (thread.task_id is None, thread.users_frame is None))


def pieces(text: str) -> list[tuple[str, bool]]:
    """The whole text in order, each piece with whether it is a frame of the user's."""
    found, end = [], 0
    for frame in FRAME.finditer(text):
        if not is_library(frame[1]):
            found += [(text[end : frame.start()], False), (frame[0], True)]
            end = frame.end()
    return [*found, (text[end:], False)]


def raised_by(task: Task) -> list[Raised]:
    """Why a task that has ended did not succeed, and what led to that."""
    if isinstance(task.reason, ExceptionFailure):
        return exception_chain(task.reason)
    return [Raised("", failure_summary(task.reason), None, None)] if task.reason and not task.succeeded else []


def fatal_task(error: str, stages: Iterable[Stage]) -> Task | None:
    """The task that a job's or a stage's error blames: by its number, or else by quoting its exception."""
    tasks = [task for stage in stages if stage.failure for task in stage.tasks if task.status == "FAILED"]
    if named := _FATAL_TASK.search(error.partition("\n")[0]):
        return next((task for task in tasks if task.id == int(named[1])), None)
    raising = (task for task in reversed(tasks) if isinstance(task.reason, ExceptionFailure))
    return next((task for task in raising if task.reason and failure_summary(task.reason) in error), None)


def cancelled_how(error: str) -> str | None:
    """What ends the sentence "It was cancelled". None if it was not."""
    reason = cancellation(error)
    if reason is None:
        return None
    reason = _CALL_SITE.sub("", f" {reason}").strip().removesuffix(".")
    if reason.startswith("part of"):
        return f" as {reason}."
    return f" {reason}." if reason.startswith(("from ", "because ", "as ")) else f": {reason}." if reason else "."
