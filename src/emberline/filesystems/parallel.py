"""Many small requests at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")

REQUESTS_AT_ONCE = 16


def in_parallel(request: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """The answers in order. After a failure no more requests start, and those under way end before it is raised."""
    if len(items) < 2:
        return [request(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(REQUESTS_AT_ONCE, "file-request") as pool:
        return list(pool.map(request, items))
