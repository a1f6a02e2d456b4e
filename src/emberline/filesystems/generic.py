"""Any file system that fsspec has a package installed for."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime
from typing import IO, Any

import fsspec

from emberline.config.setting import Settings
from emberline.errors import UnsupportedError
from emberline.filesystems.base import Entry, FileSystem
from emberline.filesystems.paths import is_chained, join
from emberline.filesystems.streams import as_os_error, reader, writer

_UPLOAD_BYTES = 8 << 20
_TIME_KEYS = ("mtime", "LastModified", "last_modified", "created")  # each package has its own name for it, or none

# Many packages take `?` and `#` for the start of a query or a fragment. Characters of private use stand in for them.
_HIDE, _SHOW = str.maketrans("?#", "\ue03f\ue023"), str.maketrans("\ue03f\ue023", "?#")


def connect(path: str, settings: Settings) -> FileSystem:
    try:
        return FsspecFileSystem(fsspec.core.url_to_fs(path)[0])
    except (ImportError, ValueError, OSError) as error:
        raise UnsupportedError(f"fsspec cannot reach {path}: {error}") from error


class FsspecFileSystem(FileSystem):
    def __init__(self, fs: Any, block_size: int = 0) -> None:
        self._fs = fs
        self._block_size = block_size

    def stat(self, path: str) -> Entry | None:
        with as_os_error(), suppress(FileNotFoundError):
            self._fs.invalidate_cache()
            return self._entry(path, self._fs.info(self._native(path)))
        return None

    def list(self, folder: str) -> list[Entry]:
        native = self._native(folder)
        with as_os_error():
            self._fs.invalidate_cache()
            found = {info["name"].rstrip("/"): info for info in self._fs.ls(native, detail=True)}
        # Some tools mark a folder with an empty object of the folder's own name.
        found.pop(native, None)
        return sorted(self._entry(join(folder, name.rpartition("/")[2]), info) for name, info in found.items())

    def open(self, path: str) -> IO[bytes]:
        file = self._open(path, "rb")

        def fetch(start: int, count: int) -> bytes:
            file.seek(start)
            return bytes(file.read(count))

        def size() -> int:
            file.seek(0, 2)
            return int(file.tell())

        return reader(fetch, size, file.close)

    def create(self, path: str) -> IO[bytes]:
        file = self._open(path, "wb")
        return writer(file.write, file.flush, file.close)

    def make_folder(self, path: str) -> None:
        with as_os_error():
            self._fs.makedirs(self._native(path), exist_ok=True)

    def move(self, source: str, target: str) -> None:
        # fsspec's `mv` and `rm` read brackets in a name as a pattern. The one-file forms do not.
        with as_os_error():
            self._fs.cp_file(self._native(source), self._native(target))
            self._fs.rm_file(self._native(source))

    def remove(self, path: str) -> None:
        entry = self.stat(path)
        if entry is None:
            return
        with as_os_error(), suppress(FileNotFoundError):
            if not entry.is_folder:
                self._fs.rm_file(self._native(path))
                return
            for child in self.list(path):
                self.remove(child.path)
            if "/" in self._native(path).strip("/"):  # a folder at the top may be a bucket
                self._fs.rmdir(self._native(path))

    def _open(self, path: str, mode: str) -> Any:
        with as_os_error():
            return self._fs.open(self._native(path), mode, block_size=_UPLOAD_BYTES, cache_type="none")

    def _native(self, path: str) -> str:
        if is_chained(path):
            return str(fsspec.core.url_to_fs(path)[1])
        return str(self._fs._strip_protocol(path.translate(_HIDE))).translate(_SHOW)

    def _entry(self, path: str, info: dict[str, Any]) -> Entry:
        is_folder = info["type"] == "directory"
        if info["size"] is None and not is_folder:
            raise OSError("its server does not say how long it is")
        time = next(filter(None, map(info.get, _TIME_KEYS)), None)
        modified = time.timestamp() if isinstance(time, datetime) else time if isinstance(time, int | float) else 0.0
        return Entry(path, info["size"] or 0, is_folder, modified, self._block_size)
