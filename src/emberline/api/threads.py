"""Threads that take over their parent's job group, tags, pool and other local properties."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any

from emberline.api.context import active_context
from emberline.api.sql.session import SparkSession


def inheritable_thread_target(f: Callable[..., Any] | SparkSession) -> Callable[..., Any]:
    """Wrap `f` to run, on whichever thread calls it, with the local properties that this thread has now.

    Given a session, it returns itself, to be used as `@inheritable_thread_target(spark)`.
    """
    if isinstance(f, SparkSession):
        return inheritable_thread_target
    context = active_context()
    if context is None:
        return f
    inherited = dict(context.engine.properties)

    @functools.wraps(f)
    def target(*args: Any, **kwargs: Any) -> Any:
        properties = context.engine.properties
        own = dict(properties)
        _replace(properties, inherited)
        try:
            return f(*args, **kwargs)
        finally:
            _replace(properties, own)  # a pool's thread goes on to other work

    return target


def _replace(properties: dict[str, str], values: dict[str, str]) -> None:
    properties.clear()
    properties.update(values)


class InheritableThread(threading.Thread):
    """A thread whose jobs have the local properties that its parent had when it called `start`."""

    def __init__(
        self, target: Callable[..., Any], *args: Any, session: SparkSession | None = None, **kwargs: Any
    ) -> None:
        super().__init__(None, target, *args, **kwargs)
        self._target = target

    def start(self) -> None:
        self._target = inheritable_thread_target(self._target)
        super().start()
