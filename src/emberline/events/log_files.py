"""The files of one event log, named as Spark's History Server expects."""

from __future__ import annotations

import os

from emberline.config import event_log as config
from emberline.config.setting import Settings
from emberline.errors import SettingError, UnsupportedError
from emberline.events.codecs import Writer
from emberline.events.redaction import redact_urls
from emberline.filesystems import join, locate

_IN_PROGRESS = ".inprogress"


class LogFiles:
    """Takes whole lines. The log is marked in progress until `close`. `path` is where the finished log lies."""

    def __init__(self, settings: Settings, app_id: str) -> None:
        codec = settings[config.CODEC]
        self._codec = codec if settings[config.COMPRESS] and codec != "none" else None
        self._max_bytes = settings[config.MAX_FILE_SIZE] if settings[config.ROLLING] else None
        self._name = "".join(char if char.isalnum() or char in "-_" else "_" for char in app_id)
        self._file_name = self._name + (f".{self._codec}" if self._codec else "")
        self._index = self._file_bytes = 0
        overwrite = settings[config.OVERWRITE]
        try:
            self._fs, folder = locate(os.path.expanduser(settings[config.DIR]), settings, default_fs=False)
            self._begin(folder, overwrite)
        except (OSError, ValueError, UnsupportedError) as error:
            problem = redact_urls(f"{settings[config.DIR]}: {error}")
            raise SettingError(f"No event log can be written in {problem}. Check {config.DIR.key}.") from error

    def _begin(self, folder: str, overwrite: bool) -> None:
        is_rolling = self._max_bytes is not None
        self.path = join(folder, f"eventlog_v2_{self._name}" if is_rolling else self._file_name)
        self._marked = f"{self.path}/appstatus_{self._name}" if is_rolling else self.path
        for earlier in filter(self._fs.stat, (self.path, self.path + _IN_PROGRESS)):
            if not overwrite:
                raise FileExistsError(f"{earlier} exists, and {config.OVERWRITE.key} is off")
            self._fs.remove(earlier)
        self._fs.make_folder(self.path if is_rolling else folder)
        # An object store says that it cannot be written only when a file is closed.
        self._fs.create(self._marked + _IN_PROGRESS).close()
        if is_rolling:
            self._open_next()
        else:
            self._writer = Writer(self._fs.create(self._marked + _IN_PROGRESS), self._codec)

    def _open_next(self) -> None:
        self._index += 1
        self._file_bytes = 0
        self._writer = Writer(self._fs.create(f"{self.path}/events_{self._index}_{self._file_name}"), self._codec)

    def write(self, lines: bytes) -> None:
        if self._max_bytes is not None and self._file_bytes and self._file_bytes + len(lines) > self._max_bytes:
            self._writer.close()
            self._open_next()
        self._writer.write(lines)
        self._file_bytes += len(lines)

    def flush(self) -> None:
        self._writer.flush()

    def close(self, *, complete: bool) -> None:
        self._writer.close()
        if complete:
            self._fs.move(self._marked + _IN_PROGRESS, self._marked)
