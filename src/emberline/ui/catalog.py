"""What the server serves: a catalog of runs. A live UI has one run, and a history server one for each log."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

from msgspec import Struct

from emberline.insight.records import Application
from emberline.ui.controls import Controls

T = TypeVar("T")

_REMEMBERED = 32
_WORK_SHARE = 0.1  # of the time, at most, goes on keeping a costly figure fresh


class UnknownRunError(LookupError):
    """No run has that key."""


class Listing(Struct, frozen=True):
    """A run in the list of runs. `outline` has the application's own fields, but maybe no jobs."""

    key: str  # safe in a URL
    outline: Application
    updated: float
    file_name: str = ""

    @property
    def words(self) -> str:
        """What a filter looks in."""
        return f"{self.outline.name} {self.outline.id} {self.file_name} {self.outline.user}"


class Run:
    """One application. It stays as it is for as long as the catalog's `reading` holds it."""

    def __init__(self, app: Application, base: str = "", controls: Controls | None = None) -> None:
        self.app = app
        self.base = base  # the path under which its pages lie
        self.controls = controls
        self.can_cancel = self.can_dump_threads = False
        self.version = 0  # differs whenever `app` does
        self.lagging = False  # set when `remembered` answers from an older version
        self._memo: dict[Hashable, tuple[str, float, Any]] = {}

    @property
    def now(self) -> float:
        """The time against which unfinished things are measured."""
        if self.is_live:
            return time.time()
        return self.app.ended or self.app.last_time

    @property
    def stamp(self) -> str:
        """Differs whenever a page would: after an event, and each second while a job runs."""
        is_ticking = any(job.completed is None for job in self.app.jobs.values())
        return f"{self.version}.{int(self.now) if is_ticking else 0}"

    @property
    def is_live(self) -> bool:
        return self.controls is not None and self.app.ended is None

    @property
    def knows_blocks(self) -> bool:
        """Whether having no block means that none was stored, and not that the log leaves blocks out."""
        app = self.app
        caches_nothing = app.is_emberline and not any(rdd.level for rdd in app.rdds.values())
        return app.has_block_updates or self.controls is not None or caches_nothing

    def remembered(self, key: Hashable, compute: Callable[[], T]) -> T:
        """A costly figure. While the run changes it may lag, so that watching a job does not slow it down."""
        stamp, began, cpu_began = self.stamp, time.monotonic(), time.thread_time()
        found = self._memo.pop(key, None)
        if found is None or (found[0] != stamp and (began >= found[1] or self.app.ended)):
            result = compute()
            found = stamp, began + (time.thread_time() - cpu_began) / _WORK_SHARE, result
        self._memo[key] = found
        if len(self._memo) > _REMEMBERED:
            del self._memo[next(iter(self._memo))]
        self.lagging |= found[0] != stamp
        value: T = found[2]
        return value


class Catalog(Protocol):
    """Any thread may call these, and they may block."""

    def listings(self, *, fresh: bool = True) -> list[Listing]:
        """Newest first. If not `fresh`, as they were last seen, which is quick."""

    def problems(self) -> list[str]:
        """Why files that `listings` last saw were left out."""

    def reading(self, key: str) -> AbstractContextManager[Run]:
        """Raises UnknownRunError, or LogError for a run that cannot be read."""
