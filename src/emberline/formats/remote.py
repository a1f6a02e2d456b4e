"""Every file system but the local one, through fsspec."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import fsspec

from emberline.config import files
from emberline.config.setting import Settings
from emberline.errors import EmberlineError, UnsupportedError
from emberline.formats.filesystem import Entry, Readable, Writable, join

_S3_SCHEMES = ("s3", "s3a", "s3n")
_UPLOAD_BYTES = 8 << 20


class RemoteFileSystem:
    def __init__(self, path: str, settings: Settings) -> None:
        self._is_s3 = path.partition("://")[0].lower() in _S3_SCHEMES
        self._fs = _connect_s3(path, settings) if self._is_s3 else _connect(path)

    def stat(self, path: str) -> Entry | None:
        with _as_os_error(), suppress(FileNotFoundError):
            self._fs.invalidate_cache()
            return _entry(path, self._fs.info(self._native(path)))
        return None

    def list(self, folder: str) -> list[Entry]:
        native = self._native(folder)
        with _as_os_error():
            self._fs.invalidate_cache()
            found = {info["name"].rstrip("/"): info for info in self._fs.ls(native, detail=True)}
        # Some tools mark a folder with an empty object of the folder's own name.
        found.pop(native, None)
        return sorted(_entry(join(folder, name.rpartition("/")[2]), info) for name, info in found.items())

    def open(self, path: str) -> Readable:
        return self._open(path, "rb")

    def create(self, path: str) -> Writable:
        return self._open(path, "wb")

    def make_folder(self, path: str) -> None:
        # S3 has no folders, and s3fs would take this as an order to create a mistyped bucket.
        if not self._is_s3:
            with _as_os_error():
                self._fs.makedirs(self._native(path), exist_ok=True)

    def move(self, source: str, target: str) -> None:
        # fsspec's `mv` and `rm` read brackets in a name as a pattern. The one-file forms do not.
        with _as_os_error():
            self._fs.cp_file(self._native(source), self._native(target))
            self._fs.rm_file(self._native(source))

    def remove(self, path: str) -> None:
        entry = self.stat(path)
        if entry is None:
            return
        with _as_os_error(), suppress(FileNotFoundError):
            if not entry.is_folder:
                self._fs.rm_file(self._native(path))
                return
            for child in self.list(path):
                self.remove(child.path)
            if not self._is_s3:
                self._fs.rmdir(self._native(path))

    def _open(self, path: str, mode: str) -> _RemoteFile:
        with _as_os_error():
            return _RemoteFile(self._fs.open(self._native(path), mode, block_size=_UPLOAD_BYTES, cache_type="none"))

    def _native(self, path: str) -> str:
        return path.partition("://")[2] if self._is_s3 else str(self._fs._strip_protocol(path))


class _RemoteFile:
    def __init__(self, file: Any) -> None:
        self._file = file

    def read(self, size: int = -1) -> bytes:
        with _as_os_error():
            return bytes(self._file.read(size))

    def write(self, data: bytes) -> None:
        with _as_os_error():
            self._file.write(data)

    def seek(self, offset: int) -> int:
        with _as_os_error():
            return int(self._file.seek(offset))

    def tell(self) -> int:
        return int(self._file.tell())

    def close(self) -> None:
        with _as_os_error():
            self._file.close()


@contextmanager
def _as_os_error() -> Iterator[None]:
    """Each of fsspec's back ends lets its own client's exceptions through."""
    try:
        yield
    except (OSError, MemoryError, EmberlineError):
        raise
    except Exception as error:
        raise OSError(f"{type(error).__name__}: {error}") from error


def _entry(path: str, info: dict[str, Any]) -> Entry:
    is_folder = info["type"] == "directory"
    if info["size"] is None and not is_folder:
        raise OSError("its server does not say how long it is")
    return Entry(path, info["size"] or 0, is_folder)


def _connect(path: str) -> Any:
    try:
        return fsspec.core.url_to_fs(path)[0]
    except (ImportError, ValueError, OSError) as error:
        raise UnsupportedError(f"fsspec cannot reach {path}: {error}") from error


def _connect_s3(path: str, settings: Settings) -> Any:
    options = s3_options(settings, bucket=path.split("/")[2])
    try:
        return fsspec.filesystem("s3", **options)
    except ImportError as error:
        raise UnsupportedError(f"{path} needs the S3 extra: pip install 'emberline[s3]'") from error


def s3_options(settings: Settings, bucket: str) -> dict[str, Any]:
    prefix = files.HADOOP + "fs.s3a."
    own = f"{prefix}bucket.{bucket}."
    for_bucket = {prefix + key.removeprefix(own): value for key, value in settings.raw.items() if key.startswith(own)}
    settings = Settings(settings.raw | for_bucket)
    endpoint = settings[files.S3_ENDPOINT]
    if endpoint and "://" not in endpoint:
        endpoint = ("https://" if settings[files.S3_TLS] else "http://") + endpoint
    options = {
        "endpoint_url": endpoint,
        "key": settings[files.S3_ACCESS_KEY],
        "secret": settings[files.S3_SECRET_KEY],
        "token": settings[files.S3_SESSION_TOKEN],
        "anon": "Anonymous" in settings[files.S3_CREDENTIALS_PROVIDER],
        "client_kwargs": settings[files.S3_REGION] and {"region_name": settings[files.S3_REGION]},
        "config_kwargs": settings[files.S3_PATH_STYLE] and {"s3": {"addressing_style": "path"}},
    }
    return {name: value for name, value in options.items() if value} | {"use_listings_cache": False}
