"""Ends a process that a task has forked as soon as it comes back to the engine, with the status that Python would give.

The child's stack is a copy of the task's. Left to unwind, it would flush, delete and report what its parent is still
using. So the child traces the engine's frames, which tells it of its return before any of their code runs.
"""

from __future__ import annotations

import os
import sys
from types import FrameType
from typing import Any

_ENGINE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_NEVER_RETURN = ("multiprocessing.", "subprocess")  # their children are spared the cost of tracing


def confine_children() -> None:
    os.register_at_fork(after_in_child=_trace_engine_frames)


def _trace_engine_frames() -> None:
    frame = sys._getframe().f_back
    if frame is None or str(frame.f_globals.get("__name__")).startswith(_NEVER_RETURN):
        return
    while frame is not None:
        if frame.f_code.co_filename.startswith(_ENGINE):
            frame.f_trace = _exit
        frame = frame.f_back
    sys.settrace(lambda *_: None)


def _exit(frame: FrameType, event: str, argument: Any) -> None:
    status = 1
    try:
        status = _status(argument[1]) if event == "exception" else 0
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)


def _status(error: BaseException) -> int:
    if isinstance(error, StopIteration):  # how a generator's end looks to a tracer
        return 0
    if not isinstance(error, SystemExit):
        sys.excepthook(type(error), error, error.__traceback__)
    elif error.code is None or isinstance(error.code, int):
        return (error.code or 0) & 0xFF
    else:
        print(error.code, file=sys.stderr)
    return 1
