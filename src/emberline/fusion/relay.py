"""Lets a chain of iterators be longer than one stack allows. From Python 3.12, no setting lifts that limit."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any


class Relay(Iterator[Any]):
    """Pulls each record on another thread's stack, while its caller waits. So nothing runs early, or at once."""

    def __init__(self, records: Iterator[Any]) -> None:
        self._records = records
        self._context = copy_context()
        self._thread = ThreadPoolExecutor(1, "emberline-relay")

    def __next__(self) -> Any:
        return self._thread.submit(self._context.run, next, self._records).result()
