"""Stops a running task by raising in the main thread.

An exception that arrives halfway through a message or a store's bookkeeping would damage the executor. Marking those
places would cost every task, so the signal's handler reads the stack, and the signal is sent again until it lands in
a safe place. A task that never gets there, or swallows the exception, is ended with its process by the driver.
"""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Protocol

from emberline.compiler.context import cancel

KILL_SIGNAL = signal.SIGUSR2
_RETRY_S = 0.005
_SAFE = ("emberline.lineage", "emberline.fusion", "emberline.formats")
_UNSAFE = (
    *(f"emberline.{name}" for name in ("executor", "rpc", "storage", "shuffle.access", "shuffle.files", "cluster")),
    "importlib",  # a half-imported extension module stays broken for later tasks
)


class Killable(Protocol):
    kill_reason: str | None
    interrupted: bool


class TaskInterrupt(BaseException):
    """Ends a killed task. Like KeyboardInterrupt, it passes `except Exception`."""


def install(running: Callable[[], Killable | None]) -> None:
    def on_signal(_: int, frame: FrameType | None) -> None:
        task = running()
        if task is not None and task.kill_reason is not None and not task.interrupted and is_safe(frame):
            task.interrupted = True
            raise TaskInterrupt

    signal.signal(KILL_SIGNAL, on_signal)


def interrupt(task: Killable, running: Callable[[], Killable | None]) -> None:
    def insist() -> None:
        main = threading.main_thread().ident
        while main is not None and running() is task and not task.interrupted:
            cancel[0] = 1  # A kernel returns to Python, where the signal can land.
            signal.pthread_kill(main, KILL_SIGNAL)
            time.sleep(_RETRY_S)
        cancel[0] = 0

    threading.Thread(target=insist, name="emberline-kill", daemon=True).start()


def is_safe(frame: FrameType | None) -> bool:
    """The innermost frame of the engine decides: user code and libraries are as safe as what called them."""
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(_UNSAFE):
            return False
        if module.startswith(_SAFE):
            return True
        frame = frame.f_back
    return False
