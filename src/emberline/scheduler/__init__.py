"""The scheduler, a pure state machine: inputs in, events and commands out. Start reading at `state`."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    """`Scheduler` is imported on first use, since executors need only `graph`."""
    if name == "Scheduler":
        return import_module(f"{__name__}.core").Scheduler
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
