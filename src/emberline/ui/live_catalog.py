"""Feeds a running application's buffered events into a status store, once the UI has been opened."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from emberline.config import ui as config
from emberline.config.event_log import REDACTION_REGEX
from emberline.config.setting import Settings
from emberline.events.redaction import redact_urls
from emberline.events.retention import Retention
from emberline.insight.records import Rdd
from emberline.insight.status.pruning import forget_old
from emberline.insight.status.store import BadLineError, StatusStore
from emberline.ui.buffer import EventBuffer
from emberline.ui.catalog import Listing, Run
from emberline.ui.controls import Controls
from emberline.ui.watchers import Watchers

log = logging.getLogger("emberline.ui")

LIVE_KEY = "live"
_BATCH = 500
_FORGOTTEN_NOTE = (
    f"Older jobs or tasks are no longer kept, so some totals leave them out. {config.UI_RETAINED_JOBS.key} and "
    f"{config.UI_RETAINED_TASKS.key} set how many are kept; an event log keeps all."
)


class LiveCatalog:
    def __init__(self, settings: Settings, buffer: EventBuffer, controls: Controls) -> None:
        self._buffer = buffer
        self._retention = Retention(settings[config.UI_RETAINED_JOBS])
        self._retained_tasks = settings[config.UI_RETAINED_TASKS]
        self._store = StatusStore(settings[REDACTION_REGEX])
        self._run = Run(self._store.app, controls=controls)
        self._run.can_cancel = settings[config.UI_KILL_ENABLED]
        self._run.can_dump_threads = settings[config.UI_THREAD_DUMPS]
        self._lock = threading.Lock()
        self._forgotten = buffer.hand_over()
        self._is_abandoned = False
        self.watchers = Watchers()
        for rdd in self._forgotten.cached_rdds.values():
            name, site = redact_urls(rdd.name), rdd.call_site
            record = Rdd(rdd.id, name, rdd.num_partitions, rdd.parent_ids, str(site), site.method, level=rdd.level)
            self._store.app.rdds[rdd.id] = record

    def listings(self, *, fresh: bool = True) -> list[Listing]:
        with self.reading(LIVE_KEY) as run:
            return [Listing(LIVE_KEY, run.app, run.app.last_time)]

    def problems(self) -> list[str]:
        return []

    @contextmanager
    def reading(self, key: str) -> Iterator[Run]:
        with self._lock:
            self._catch_up()
            yield self._run

    async def close(self) -> None:
        """Called on the server's loop. The last events are worth reading only if a page is waiting for them."""
        self._is_abandoned = not self.watchers
        await self.watchers.end()

    def catch_up(self) -> None:
        with self._lock:
            self._catch_up()

    def _catch_up(self) -> None:
        """Takes what has been published so far, and no more, so that a busy job cannot hold a page up."""
        behind = len(self._buffer)
        while behind > 0 and not self._is_abandoned:
            for event in self._buffer.take(_BATCH):
                self._retention.observe(event)
                try:
                    self._store.feed_event(event)
                except BadLineError as error:
                    log.warning("The web UI cannot show a %s event: %s", type(event).__name__, error)
            behind -= _BATCH
        if self._run.version != self._store.events_read:
            self._run.version = self._store.events_read
            self._count_forgotten_tasks()
            app = self._store.app
            forgot = forget_old(app, self._retention, self._retained_tasks)
            if (forgot or self._forgotten.anything) and _FORGOTTEN_NOTE not in app.notes:
                app.notes.append(_FORGOTTEN_NOTE)

    def _count_forgotten_tasks(self) -> None:
        """Progress must still add up when the buffer has dropped a stage's first tasks."""
        app = self._store.app
        while self._forgotten.successes:
            key, count = self._forgotten.successes.popitem()
            if stage := app.stages.get(key):
                stage.forgotten_tasks = count
                for tally in (stage.tally, *(app.jobs[job].tally for job in stage.job_ids if job in app.jobs)):
                    tally.succeeded += count
