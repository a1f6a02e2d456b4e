"""What each thread of this process is doing, in terms of the user's code."""

from __future__ import annotations

import linecache
import sys
import threading
from collections.abc import Mapping
from traceback import walk_stack
from types import FrameType

from emberline.events.frames import frame_text
from emberline.fusion.plan import StagePlan, describe
from emberline.fusion.tracebacks import stack_places

_KERNEL_DRIVERS = ("emberline.fusion.native.steps", "emberline.fusion.native.states")


def thread_dump(tasks: Mapping[int, int] | None = None, sources: Mapping[str, str | None] | None = None) -> str:
    """An executor gives `tasks`, the id of the task that each thread runs, and `sources`, the files it was sent."""
    names = {thread.ident: thread.name for thread in threading.enumerate()}
    dumps = []
    for ident, innermost in reversed(sys._current_frames().items()):
        frames = [frame for frame, _ in walk_stack(innermost)][::-1]
        if tasks is not None and frames[0].f_code.co_filename == "<string>":
            del frames[0]  # the command that started the process
        task = f" (task {tasks[ident]})" if tasks and ident in tasks else ""
        stack = "".join(
            frame_text(file, number, name, _line(file, number, sources or {}))
            for file, number, name in stack_places(frames)
        )
        dumps.append(f"Thread {names.get(ident, ident)}{task}\n{stack}{_compiled_steps(frames)}")
    return "\n".join(dumps)


def _line(file: str, number: int, sources: Mapping[str, str | None]) -> str:
    sent = (sources.get(file) or "").split("\n")
    return ("".join(sent[number - 1 : number]) or linecache.getline(file, number)).strip()


def _compiled_steps(frames: list[FrameType]) -> str:
    """Machine code has no frames, so the steps of the run that it belongs to stand in for them."""
    plan, steps = None, ""
    for frame in frames:
        module = frame.f_globals.get("__name__", "")
        if module in _KERNEL_DRIVERS and isinstance(plan, StagePlan):
            steps = "".join(f"    {describe(part)}\n" for part in (plan.source, *plan.ops, plan.sink))
        elif module.startswith("emberline.fusion.native."):
            plan = frame.f_locals.get("plan", plan)
    return steps and f"  Compiled steps:\n{steps}"
