"""Small functions that libraries built on PySpark import from it."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from emberline.errors import PySparkRuntimeError

P = ParamSpec("P")
R = TypeVar("R")


class VersionUtils:
    @staticmethod
    def majorMinorVersion(sparkVersion: str) -> tuple[int, int]:
        """The first two numbers of a version such as `4.3.0`."""
        if match := re.fullmatch(r"(\d+)\.(\d+)(\..*)?", sparkVersion):
            return int(match[1]), int(match[2])
        raise ValueError(f"{sparkVersion!r} is not a Spark version such as 4.3.0.")


def fail_on_stopiteration(f: Callable[P, R]) -> Callable[P, R]:
    """Wrap `f` so that a StopIteration from it is an error, and cannot quietly end the loop that called it."""

    @functools.wraps(f, updated=())
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return f(*args, **kwargs)
        except StopIteration as error:
            raise PySparkRuntimeError(
                "A function let StopIteration escape.", errorClass="STOP_ITERATION_OCCURRED"
            ) from error

    return guarded


def is_remote_only() -> bool:
    """Whether this is a Spark Connect client with no RDD API. It never is.

    The DataFrame client's own modules are told that it is, or they would reach for a JVM.
    """
    return str(sys._getframe(1).f_globals.get("__name__")).startswith("pyspark.")


def keyword_only(func: Callable[..., R]) -> Callable[..., R]:
    """Make a method refuse positional arguments, and keep the keywords it was given in `self._input_kwargs`."""

    @functools.wraps(func)
    def method(self: Any, *args: object, **kwargs: object) -> R:
        if args:
            raise TypeError(f"{func.__name__} takes keyword arguments only.")
        self._input_kwargs = kwargs
        return func(self, **kwargs)

    return method


def since(version: str | float) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Note in a function's docstring the version that brought it."""

    def note(function: Callable[P, R]) -> Callable[P, R]:
        function.__doc__ = f"{(function.__doc__ or '').rstrip()}\n\n.. versionadded:: {version}"
        return function

    return note
