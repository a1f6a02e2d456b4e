"""Streams an event log into the status store.

Whatever can be read is read, and `Application.notes` says what could not. Only two things are refused: what is not an
event log, which the first line shows, and what passes a limit below.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

from emberline.config.parsers import size
from emberline.errors import DamagedDataError
from emberline.events.redaction import redact_urls
from emberline.insight.logs.source import LogError, LogSource, Part, decompress
from emberline.insight.records import Application
from emberline.insight.status.store import BadLineError, StatusStore, is_sql_event, is_unread_event

LIMIT_VARIABLE = "EMBERLINE_MAX_LOG_SIZE"
MAX_UNPACKED_BYTES = 16 * 1024**3
MAX_RATIO = 1000  # of unpacked to stored size; real logs stay under 100
RATIO_FLOOR_BYTES = 128 * 1024**2
MAX_LINE_BYTES = 64 * 1024**2
MAX_JUNK_LINES = 10_000  # blank or unreadable lines, beyond two for each event

_PASSED_OVER = b'{"Event":"emberline.PassedOver"}'
_HEADER_EVENTS = 200  # an application's start comes within the first few
_ENDING = re.compile(rb'"SparkListener(?:Application|Job)End"')
_NAME_BYTES = 64  # a line says within so many which event it is


Progress = Callable[[int, int], None]  # told how many of the stored bytes have been read, and how many there are


def load(path: str | os.PathLike[str], progress: Progress | None = None) -> Application:
    """Reads the log at a path or fsspec URL: a file, a rolling log's folder, or a gzip or zip of either."""
    return _read(path, lambda replay: replay.whole(progress))


def load_outline(path: str | os.PathLike[str]) -> Application:
    """Decodes only the application's start and end, and the ends of jobs in its last file: enough to list it."""
    return _read(path, _Replay.outline)


def _read(path: str | os.PathLike[str], replay: Callable[[_Replay], Application]) -> Application:
    shown = redact_urls(os.fspath(path))
    try:
        with closing(LogSource(path)) as source:
            return replay(_Replay(source))
    except FileNotFoundError:
        raise LogError(f"{shown} does not exist. Logs are written to spark.eventLog.dir.") from None
    except OSError as error:
        raise LogError(f"{shown} cannot be read: {redact_urls(error.strerror or str(error))}.") from error


class _Replay:
    def __init__(self, source: LogSource) -> None:
        self._source = source
        self._store = StatusStore()
        self._app = self._store.app
        self._limit = _decompressed_limit(source.stored_bytes)
        self._decompressed_bytes = self._good_lines = self._bad_lines = self._blank_lines = 0
        self._first_fault = ""
        self._stop_reason = ""
        self._progress: Progress | None = None
        self._stored_bytes_read = self._overlong_plans = 0

    def whole(self, progress: Progress | None) -> Application:
        self._progress = progress if self._source.stored_bytes else None
        self._feed(header_only=False)
        return self._finish()

    def outline(self) -> Application:
        self._feed(header_only=True)
        for line, _ in self._lines(self._source.parts[-1]):
            if _ENDING.search(line, 0, _NAME_BYTES):
                with suppress(BadLineError):
                    self._store.feed(line)
        return self._finish()

    def _feed(self, *, header_only: bool) -> None:
        for part in self._source.parts:
            for number, (line, is_whole) in enumerate(self._lines(part), 1):
                if line and not line.isspace():
                    self._take(line, is_whole, part, number)
                else:
                    self._blank_lines += 1
                    self._check_junk()
                if header_only and (self._app.started or self._good_lines > _HEADER_EVENTS):
                    return

    def _lines(self, part: Part) -> Iterator[tuple[bytes, bool]]:
        """Each line, and whether a line end closed it."""
        pending = bytearray()
        overlong = False  # inside an event that is too long to hold, and that the rest can do without
        for chunk in self._chunks(part):
            *whole, rest = chunk.split(b"\n")
            if whole:
                whole[0] = _PASSED_OVER if overlong else bytes(pending) + whole[0]
                pending, overlong = bytearray(), False
                for line in whole:
                    yield line, True
            if not overlong:
                pending += rest
            if len(pending) > MAX_LINE_BYTES:
                start = bytes(pending[:256])
                if not is_unread_event(start):
                    if not is_sql_event(start):
                        limit = f"{MAX_LINE_BYTES >> 20} MiB"
                        raise LogError(f"{self._source.shown} has a line of over {limit}, the limit.")
                    self._overlong_plans += 1
                pending, overlong = pending[:256], True
        if pending:
            yield bytes(pending), False

    def _chunks(self, part: Part) -> Iterator[bytes]:
        try:
            with part.open() as file:
                for chunk in decompress(file):
                    if not self._decompressed_bytes:
                        self._check_start(chunk)
                    self._decompressed_bytes += len(chunk)
                    if self._decompressed_bytes > self._limit:
                        raise LogError(
                            f"{self._source.shown} unpacks to more than {self._limit >> 20:,} MiB, the limit for "
                            f"a log of its size. If you trust it, set {LIMIT_VARIABLE} to a size such as 50g."
                        )
                    if self._progress:
                        position = self._stored_bytes_read + part.stored_position(file)
                        self._progress(position, self._source.stored_bytes)
                    yield chunk
                if self._progress:
                    self._stored_bytes_read += part.stored_position(file)
        except EOFError:
            self._stop_reason = f"{part.name} is cut short inside a compressed block"
        except DamagedDataError as error:
            self._stop_reason = f"{part.name} cannot be read to its end ({str(error).rstrip('.')})"

    def _check_start(self, chunk: bytes) -> None:
        start = chunk[:4096].lstrip()
        if start[257:262] == b"ustar":
            raise self._not_a_log("it is a tar archive", "Unpack it first.")
        if start.startswith((b"[", b"{\n", b"{\r")):
            raise self._not_a_log("a log has one whole JSON object on each line", "`jq -c` restores a reformatted log.")
        if b'}\r{"' in start:
            raise self._not_a_log("its lines end with carriage returns alone", "Convert them to line feeds.")
        if start and not start.startswith(b"{"):
            raise self._not_a_log(f"it starts with {start[:24].decode(errors='replace')!r}")

    def _take(self, line: bytes, is_whole: bool, part: Part, number: int) -> None:
        try:
            self._store.feed(line)
        except BadLineError as error:
            if not self._good_lines and is_whole:
                raise self._not_a_log(f"line {number} is not an event ({error})") from None
            if is_whole:
                self._bad_lines += 1
                self._first_fault = self._first_fault or f"line {number} of {part.name}: {error}"
                self._check_junk()
            elif self._good_lines or line.startswith(b'{"Event"'):
                self._stop_reason = self._stop_reason or f"{part.name} is cut short inside line {number}"
        else:
            self._good_lines += 1
            if not is_whole and not line.rstrip().endswith(b"}"):  # a kind that is passed over unparsed
                self._stop_reason = self._stop_reason or f"{part.name} is cut short inside line {number}"

    def _check_junk(self) -> None:
        if self._bad_lines + self._blank_lines > MAX_JUNK_LINES + 2 * self._good_lines:
            raise self._not_a_log(f"over {MAX_JUNK_LINES:,} of its lines are not events")

    def _not_a_log(self, why: str, remedy: str = "Name a file or folder from spark.eventLog.dir.") -> LogError:
        return LogError(f"{self._source.shown} is not a Spark event log: {why}. {remedy}")

    def _finish(self) -> Application:
        app = self._app
        if not self._store.events_read:
            if self._stop_reason:
                raise LogError(f"{self._source.shown} holds no whole event: {self._stop_reason}. Copy it again.")
            if not self._decompressed_bytes:
                raise LogError(f"{self._source.shown} is empty. If its application is running, try again shortly.")
            raise self._not_a_log("it holds none of Spark's events")
        if self._bad_lines > self._good_lines:
            raise self._not_a_log(f"most of its lines are not as Spark writes them, first {self._first_fault}")
        app.notes += self._source.notes
        if self._stop_reason:
            app.cut_short = True
            app.notes.append(f"The log is incomplete: {self._stop_reason}. The events before that were read.")
        if self._bad_lines:
            count = f"{self._bad_lines:,} damaged line{'s were' if self._bad_lines > 1 else ' was'}"
            app.notes.append(f"{count} passed over, so figures may be too low. The first is {self._first_fault}.")
        if self._overlong_plans:
            plans = f"{self._overlong_plans:,} of the SQL plans"
            app.notes.append(f"{plans} took over {MAX_LINE_BYTES >> 20} MiB, the limit, and could not be kept.")
        if not app.started:
            app.notes.append("The log lacks the application's start. If it is one file of several, name their folder.")
            app.started = min((task.launched for task in app.tasks.values()), default=app.last_time)
        if app.ended is None and app.is_databricks:
            app.notes.append("Databricks logs no end, so the run is measured up to its last event.")
        elif app.ended is None:
            app.notes.append("The log has no end: the application is still in progress, or its driver died.")
        app.id = app.id or app.properties.get("spark.app.id") or self._source.parts[0].name.partition(".")[0]
        return app


def _decompressed_limit(stored_bytes: int) -> int:
    text = os.environ.get(LIMIT_VARIABLE)
    if not text:
        by_ratio = max(RATIO_FLOOR_BYTES, MAX_RATIO * stored_bytes)
        return min(MAX_UNPACKED_BYTES, by_ratio) if stored_bytes else MAX_UNPACKED_BYTES
    try:
        return size()(text)
    except ValueError as error:
        raise LogError(f"{LIMIT_VARIABLE} cannot be {text!r}: {error}.") from None
