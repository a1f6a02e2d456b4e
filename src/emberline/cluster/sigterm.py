"""Ends the driver's process cleanly on SIGTERM, unless the program has chosen what that signal does.

As without a handler, the program cannot catch its end, and its threads cannot delay it. The difference is that exit
handlers run first, and stopping the context is one of them.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType

STATUS = 128 + signal.SIGTERM
_GRACE_S = 20.0  # less than Kubernetes and systemd allow

_reaction: Callable[[], object] | None = None  # in place of exiting at once


def install() -> None:
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        with contextlib.suppress(ValueError):  # not the main thread
            signal.signal(signal.SIGTERM, _handle)


def uninstall() -> None:
    if signal.getsignal(signal.SIGTERM) is _handle:
        with contextlib.suppress(ValueError):
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


os.register_at_fork(after_in_child=uninstall)  # `multiprocessing` ends its workers with this signal


@contextlib.contextmanager
def unwinding(*, at_once: bool) -> Iterator[None]:
    """While a context starts or stops, its exit handler cannot stop it. So SystemExit is raised, at once or after."""
    global _reaction
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[bool] = []
    _reaction = (lambda: sys.exit(STATUS)) if at_once else (lambda: received.append(True))
    try:
        yield
    finally:
        _reaction = None
    if received:
        sys.exit(STATUS)


def _handle(number: int, frame: FrameType | None) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a second one is not kept waiting
    watchdog = threading.Timer(_GRACE_S, os._exit, [STATUS])
    watchdog.daemon = True
    watchdog.start()
    if _reaction is not None:
        _reaction()
        return
    try:
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(STATUS)
