"""Finds the bytes of an event log: in a file, a rolling folder or a download, on any file system.

Formats are told by content, never by name, since logs get renamed on their way. Nothing is unpacked to disk.
"""

from __future__ import annotations

import codecs as text_codecs
import gzip
import io
import itertools
import os
import posixpath
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, NamedTuple

from emberline.errors import DamagedDataError, InputError, UnsupportedError
from emberline.events import codecs
from emberline.events.redaction import redact_urls
from emberline.filesystems import Entry, FileSystem, locate, name_of, parent
from emberline.storage.chained import as_file

_ROLLING_PART = re.compile(r"events_(\d{1,9})_.+")
_DATABRICKS_PART = re.compile(r"eventlog(-\d{4}-\d\d-\d\d--\d\d-\d\d)?(?:\.gz)?")  # the latest has no date
_GZIP_MAGIC, _ZIP_MAGIC = b"\x1f\x8b", b"PK\x03\x04"
_UTF16_MARKS = (text_codecs.BOM_UTF16_LE, text_codecs.BOM_UTF16_BE)
_MAX_LAYERS = 3  # a gzipped copy of a compressed log has two
_READ_BYTES = 256 * 1024


class LogError(InputError):
    """A path holds no event log that can be read."""


class SeveralLogsError(LogError):
    """A folder holds more than one log."""


class Part(NamedTuple):
    """One file of a log."""

    name: str
    open: Callable[[], IO[bytes]]
    packing: float = 1.0  # stored bytes for each byte that `open` gives, which is less in a zip

    def stored_position(self, file: IO[bytes]) -> int:
        return int(file.tell() * self.packing)


class LogSource:
    """The files of one log, in order. `stored_bytes` is their size as stored; `notes` say what is missing."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.shown = redact_urls(os.fspath(path))
        self.notes: list[str] = []
        self.stored_bytes = 0
        self._archive: IO[bytes] | None = None
        self._fs, location = open_file_system(path)
        try:
            self.parts = self._find(location)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._archive:
            self._archive.close()

    def _find(self, location: str) -> list[Part]:
        if (entry := self._fs.stat(location)) is None:
            raise FileNotFoundError(location)
        if entry.is_folder:
            return self._in_folder(location)
        self.stored_bytes = entry.size
        if entry.name.startswith("appstatus_"):
            return self._in_folder(parent(location))
        if self.stored_bytes:  # a pipe has no size, and must not be read twice
            with self._fs.open(location) as file:
                if file.read(len(_ZIP_MAGIC)) == _ZIP_MAGIC:
                    return self._in_zip(location)
        return [self._part(location)]

    def _part(self, location: str) -> Part:
        return Part(name_of(location), lambda: self._fs.stream(location))

    def _in_folder(self, location: str) -> list[Part]:
        entries = {entry.path: entry for entry in self._fs.list(location)}
        names = self._one_log(entries, SeveralLogsError)
        for name in names:
            refuse_special(entries[name])
        if entries[names[0]].is_folder:
            if not is_one_log(names[0], (entry.path for entry in self._fs.list(names[0]))):
                raise LogError(f"{self.shown} holds no event log, only a folder. Try {redact_urls(names[0])}.")
            return self._in_folder(names[0])
        if len(names) == 1:
            return self._find(names[0])
        self.stored_bytes = sum(entries[name].size for name in names)
        return [self._part(name) for name in names]

    def _in_zip(self, location: str) -> list[Part]:
        self._archive = self._fs.stream(location)
        try:
            archive = zipfile.ZipFile(self._archive)
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise LogError(f"{self.shown} is a zip file that is damaged or cut short. Download it again.") from None

        def part(name: str) -> Part:
            def open_member() -> IO[bytes]:
                try:
                    return archive.open(name)
                except (RuntimeError, zipfile.BadZipFile) as error:  # a password, or an unknown method
                    raise LogError(f"{self.shown} cannot be unpacked ({error}). Unzip it first.") from None

            info = archive.getinfo(name)
            return Part(posixpath.basename(name), open_member, info.compress_size / max(1, info.file_size))

        return [part(name) for name in self._one_log(name for name in archive.namelist() if not name.endswith("/"))]

    def _one_log(self, names: Iterable[str], if_several: type[LogError] = LogError) -> list[str]:
        """The files of the only log among these, in reading order."""
        logs: dict[str, list[str]] = {}
        for name in sorted(filter(may_be_log, names)):
            folder, base = posixpath.split(name)
            if _ROLLING_PART.fullmatch(base):
                logs.setdefault(f"{folder}/{base.split('_', 2)[2].split('.')[0]}", []).append(name)
            elif _DATABRICKS_PART.fullmatch(base):
                logs.setdefault(f"{folder}/eventlog-", []).append(name)
            else:
                logs[name] = [name]
        rolling = [files for key, files in logs.items() if files != [key]]
        if len(rolling) == 1 and all(posixpath.dirname(key) == posixpath.dirname(rolling[0][0]) for key in logs):
            return self._in_order(rolling[0])  # whatever else lies in a rolling log's folder is no part of it
        if len(logs) == 1:
            return next(iter(logs.values()))
        if not logs:
            raise LogError(f"{self.shown} holds no event log. Spark writes one when spark.eventLog.enabled is true.")
        some = ", ".join(posixpath.basename(name) for name in itertools.islice(logs, 3))
        raise if_several(
            f"{self.shown} holds {len(logs)} files or folders, such as {some}. Name one log (unzip it first if need "
            "be), or browse a folder of them with `emberline history`."
        )

    def _in_order(self, names: list[str]) -> list[str]:
        parts = {name: _DATABRICKS_PART.fullmatch(posixpath.basename(name)) for name in names}
        if by_date := {part[1] or "latest": name for name, part in parts.items() if part}:
            return [by_date[date] for date in sorted(by_date)]  # a file and its gzipped copy count once
        # Sorting puts a compacted file after the plain one of the same number, which it replaces.
        by_number = {int(posixpath.basename(name).split("_")[1]): name for name in sorted(names)}
        compacted = [number for number, name in by_number.items() if name.endswith(".compact")]
        first = max(compacted, default=1)
        numbers = sorted(number for number in by_number if number >= first or not compacted)
        if compacted:
            self.notes.append("The log was compacted, so it lacks the jobs that had finished by then.")
        if missing := numbers[-1] - first + 1 - sum(number >= first for number in numbers):
            self.notes.append(f"The rolling log lacks {missing} of its {numbers[-1] - first + 1} files.")
        return [by_number[number] for number in numbers]


def open_file_system(path: str | os.PathLike[str]) -> tuple[FileSystem, str]:
    """The file system of a log's path, and the path qualified. A path without a scheme is local."""
    try:
        return locate(os.path.expanduser(path) or ".", default_fs=False)
    except UnsupportedError as error:
        raise LogError(redact_urls(f"{os.fspath(path)} cannot be opened: {error}")) from None


def is_one_log(folder: str, names: Iterable[str]) -> bool:
    """Whether a folder with these entries is a rolling log, Spark's or Databricks', and not a folder of logs."""
    if posixpath.basename(folder.rstrip("/")).startswith("eventlog_v2_"):
        return True
    bases = [posixpath.basename(name.rstrip("/")) for name in names if may_be_log(name)]
    return bool(bases) and all(map(_DATABRICKS_PART.fullmatch, bases))


def logs_in(path: str) -> list[str]:
    """The path or URL of whatever in a folder may be a log. A pipe is left out, since nothing may be writing to it."""
    file_system, folder = open_file_system(path)
    names = (entry.name for entry in file_system.list(folder) if not entry.is_special)
    return [posixpath.join(path, name) for name in sorted(filter(may_be_log, names))]


def refuse_special(entry: Entry) -> None:
    """For what was found in a folder. A pipe is read only if the user names it, since nothing may be writing to it."""
    if entry.is_special:
        raise LogError(f"{entry.path} is a named pipe, a socket or a device, not a file. Save its log to a file.")


def may_be_log(name: str) -> bool:
    """False for checksums, markers and what file managers leave behind."""
    base = posixpath.basename(name)
    return not (base.startswith((".", "appstatus_", "_SUCCESS")) or base.endswith(".crc") or "__MACOSX" in name)


def decompress(file: IO[bytes]) -> Iterator[bytes]:
    """A file's text as chunks of UTF-8. After the last good chunk, EOFError or DamagedDataError says why it stops."""
    chunks: Iterator[bytes] = iter(lambda: file.read(_READ_BYTES), b"")
    try:
        for _ in range(_MAX_LAYERS + 1):
            stream = as_file(chunks, _READ_BYTES)
            head = stream.peek(8)[:8]
            if head.startswith(_GZIP_MAGIC):
                chunks = _chunks_of(gzip.GzipFile(fileobj=stream))
            elif codec := codecs.sniff(head):
                chunks = codecs.decode(stream, codec)
            elif head.startswith(_UTF16_MARKS):  # PowerShell's `>` writes this
                yield from (text.encode() for text in text_codecs.iterdecode(_chunks_of(stream), "utf-16", "replace"))
                return
            else:
                if head.startswith(text_codecs.BOM_UTF8):
                    stream.read(len(text_codecs.BOM_UTF8))
                yield from _chunks_of(stream)
                return
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise DamagedDataError(f"The archive is damaged: {error}.") from error
    raise DamagedDataError(f"It is compressed more than {_MAX_LAYERS} times over.")


def _chunks_of(stream: io.BufferedIOBase) -> Iterator[bytes]:
    return iter(lambda: stream.read1(_READ_BYTES), b"")
