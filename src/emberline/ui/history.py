"""A folder of event logs as a catalog. A log is outlined to list it, and read in full only when it is opened."""

from __future__ import annotations

import posixpath
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from emberline.events.redaction import redact_urls
from emberline.filesystems import Entry
from emberline.insight.logs.reader import load, load_outline
from emberline.insight.logs.source import LogError, is_one_log, may_be_log, open_file_system, refuse_special
from emberline.ui.catalog import Listing, Run, UnknownRunError

_OPEN_LOGS = 3  # kept in memory
_REREAD_SHARE = 0.2  # of the time, at most, goes on reading a growing log again

_Stamp = tuple[tuple[str, int, float], ...]  # the name, size and time of each of a log's files


class _Log:
    def __init__(self, location: str) -> None:
        self.location = location
        self.stamp: _Stamp = ()
        self.listing: Listing | None = None
        self.problem = ""
        self.lock = threading.Lock()
        self.run: Run | None = None
        self.run_stamp: _Stamp = ()
        self.reread_after = 0.0


class HistoryCatalog:
    """`path` is a folder of logs, or one log."""

    def __init__(self, path: str) -> None:
        self._shown = redact_urls(path)
        self._fs, self._folder = open_file_system(path)
        self._logs: dict[str, _Log] = {}  # by location
        self._by_key: dict[str, _Log] = {}
        self._opened: list[_Log] = []
        self._lock = threading.Lock()
        self._locations()  # a wrong path is refused at once

    def listings(self, *, fresh: bool = True) -> list[Listing]:
        with self._lock:
            if fresh:
                self._scan()
            found = [log.listing for log in self._logs.values() if log.listing]
            return sorted(found, key=lambda listing: listing.outline.started, reverse=True)

    def problems(self) -> list[str]:
        return [log.problem for log in self._logs.values() if log.problem]

    @contextmanager
    def reading(self, key: str) -> Iterator[Run]:
        # A log that ends is renamed, so a key that was good may need a fresh look too.
        log = self._by_key.get(key)
        if log is None or not self._stamp(log.location):
            self.listings()
            log = self._by_key.get(key)
        if log is None:
            raise UnknownRunError(f"There is no application {key} in this folder.")
        with log.lock:
            run, stamp, began = log.run, self._stamp(log.location), time.monotonic()
            if run is None or (stamp != log.run_stamp and began >= log.reread_after):
                run = log.run = Run(load(log.location), f"/history/{key}")
                run.version, log.run_stamp = hash(stamp), stamp
                log.reread_after = began + (time.monotonic() - began) / _REREAD_SHARE
            self._keep_open(log)
            yield run

    def _scan(self) -> None:
        self._logs = {location: self._logs.get(location) or _Log(location) for location in self._locations()}
        self._by_key = {key: log for key, log in self._by_key.items() if log.location in self._logs}
        for log in self._logs.values():
            self._outline(log)

    def _keep_open(self, log: _Log) -> None:
        with self._lock:
            self._opened = [*(other for other in self._opened if other is not log), log]
            while len(self._opened) > _OPEN_LOGS:
                self._opened.pop(0).run = None

    def _locations(self) -> list[str]:
        try:
            names = [entry.path for entry in self._files_at(self._folder)]
        except FileNotFoundError:
            raise LogError(f"{self._shown} does not exist. Name the folder that spark.eventLog.dir names.") from None
        except OSError as error:
            raise LogError(f"{self._shown} cannot be listed: {redact_urls(error.strerror or str(error))}.") from error
        if is_one_log(self._folder, names):
            return [self._folder]
        return list(filter(may_be_log, names))

    def _files_at(self, location: str) -> list[Entry]:
        if (entry := self._fs.stat(location)) is None:
            raise FileNotFoundError(location)
        return self._fs.list(location) if entry.is_folder else [entry]

    def _stamp(self, location: str) -> _Stamp:
        """Empty if the log is gone."""
        try:
            return tuple((file.path, file.size, file.modified) for file in self._files_at(location))
        except OSError:
            return ()

    def _outline(self, log: _Log) -> None:
        stamp = self._stamp(log.location)
        if stamp and stamp == log.stamp:
            return
        log.stamp = stamp
        try:
            if stamp and (entry := self._fs.stat(log.location)):
                refuse_special(entry)
            outline = load_outline(log.location)
        except LogError as error:
            log.listing, log.problem = None, str(error)
            return
        key = log.listing.key if log.listing else self._new_key(outline.id, outline.attempt_id)
        updated = max((modified for _, _, modified in stamp), default=0) or outline.last_time
        log.listing, log.problem = Listing(key, outline, updated, posixpath.basename(log.location)), ""
        self._by_key[key] = log

    def _new_key(self, app_id: str, attempt_id: str | None) -> str:
        key = stem = re.sub(r"[^A-Za-z0-9_-]", "_", app_id + (f"_{attempt_id}" if attempt_id else ""))[:100] or "app"
        copies = 1
        while key in self._by_key:  # two copies of one log
            copies += 1
            key = f"{stem}~{copies}"
        return key
