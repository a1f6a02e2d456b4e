"""Log levels and trace steps, for the driver and executors alike."""

from __future__ import annotations

import logging
import os
import sys
import threading
import time
from collections.abc import Callable

from msgspec.structs import replace

from emberline.config.cluster import LOG_LEVELS
from emberline.errors import SettingError
from emberline.events.types import Event, TaskInfo, TraceStep

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_PYTHON_LEVELS = {"ALL": 1, "TRACE": 5, "OFF": logging.CRITICAL + 1}


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if not logging.root.handlers:  # a program that has set up logging gets the lines there
            sys.stderr.write(self.format(record) + "\n")


def set_log_level(level: str, process: str) -> None:
    """`level` is one of Spark's names."""
    name = level.upper()
    if name not in LOG_LEVELS:
        raise SettingError(f"The log level cannot be {level!r}: use one of {', '.join(LOG_LEVELS)}.")
    logger = logging.getLogger("emberline")
    logger.setLevel(_PYTHON_LEVELS.get(name, name))
    if not logger.handlers:
        handler = _Stderr()
        handler.setFormatter(logging.Formatter(f"%(asctime)s %(levelname)s {process} %(name)s: %(message)s"))
        logger.addHandler(handler)


class Tracer:
    """Publishes a step with its caller's file and line. With tracing off there is none: callers test for it."""

    def __init__(self, process: str, publish: Callable[[Event], None]) -> None:
        self._process = process
        self._publish = publish

    def relay(self, event: Event) -> None:
        """Publishes an event of the scheduler's, which knows neither the clock nor where it runs."""
        if isinstance(event, TraceStep):
            event = replace(event, time=time.time(), process=self._process, thread=threading.current_thread().name)
        self._publish(event)

    def __call__(
        self,
        step: str,
        detail: str,
        job_id: int | None = None,
        stage_id: int | None = None,
        task: TaskInfo | None = None,
        task_id: int | None = None,
        depth: int = 1,
    ) -> None:
        caller = sys._getframe(depth)
        where = f"{os.path.relpath(caller.f_code.co_filename, _PACKAGE)}:{caller.f_lineno}"
        if task is not None:
            stage_id, task_id = task.stage_id, task.id
        thread = threading.current_thread().name
        self._publish(TraceStep(time.time(), step, detail, self._process, thread, where, job_id, stage_id, task_id))
