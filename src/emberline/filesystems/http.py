"""Files on a web server, read-only. Only GET is used, because a signed address is signed for one method."""

from __future__ import annotations

import errno
import string
from collections.abc import Iterator
from http.client import HTTPResponse
from typing import IO, NoReturn
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen

from emberline.config.setting import Settings
from emberline.filesystems.base import Entry, FileSystem, os_error
from emberline.filesystems.streams import as_os_error, reader

_TIMEOUT_S = 60
_STEP_BYTES = 1 << 20
_ERRNOS = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT}


def connect(path: str, settings: Settings) -> FileSystem:
    return Http()


class Http(FileSystem):
    def stat(self, path: str) -> Entry | None:
        try:
            with as_os_error():
                size, takes_ranges = _measure(path)
        except FileNotFoundError:
            return None
        return Entry(path, size, False, seekable=takes_ranges)

    def is_folder(self, path: str) -> bool:
        return False

    def list(self, folder: str) -> list[Entry]:
        raise os_error(errno.ENOTDIR, folder, "a web server has no folders to list")

    def open(self, path: str) -> IO[bytes]:
        download = _Download(path)
        return reader(download.fetch, lambda: _measure(path)[0], download.close)

    def _refuse(self, path: str, *_: str) -> NoReturn:
        raise os_error(errno.EROFS, path, "a web server can only be read")

    create = make_folder = move = remove = _refuse  # type: ignore[assignment]


class _Download:
    """One response serves for as long as the reads follow each other."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._response: HTTPResponse | None = None
        self._position = 0

    def fetch(self, start: int, count: int) -> bytes:
        is_far = start - self._position > _STEP_BYTES and self._response is not None and _takes_ranges(self._response)
        if self._response is None or start < self._position or is_far:
            self.close()
            if (response := _get(self._url, f"{start}-" if start else None)) is None:
                return b""
            self._response, self._position = response, start if response.status == 206 else 0
        for skipped in _chunks(self._response, start - self._position):
            self._position += len(skipped)
        data = b"".join(_chunks(self._response, count))
        self._position += len(data)
        return data

    def close(self) -> None:
        if self._response is not None:
            self._response.close()
            self._response = None


def _measure(url: str) -> tuple[int, bool]:
    """A file's size, and whether its server sends a range of it. If no header gives the size, it is read through."""
    if (response := _get(url, "0-0")) is None:
        return 0, True
    with response:
        if response.status != 206:
            return response.length if response.length is not None else sum(map(len, _chunks(response))), False
        if (total := response.headers.get("Content-Range", "").rpartition("/")[2]).isdecimal():
            return int(total), True
    with Http().stream(url) as file:
        return sum(map(len, iter(lambda: file.read(_STEP_BYTES), b""))), True


def _takes_ranges(response: HTTPResponse) -> bool:
    return response.status == 206 or response.headers.get("Accept-Ranges") == "bytes"


def _chunks(response: HTTPResponse, limit: float = float("inf")) -> Iterator[bytes]:
    while limit > 0:
        if not (chunk := response.read(int(min(limit, _STEP_BYTES)))):
            if response.length:
                raise OSError(f"the server stopped {response.length} bytes before the end")
            return
        limit -= len(chunk)
        yield chunk


def _get(url: str, byte_range: str | None) -> HTTPResponse | None:
    """None if the range lies past the end."""
    address = urlsplit(url)
    bare = address._replace(netloc=address.netloc.rpartition("@")[2]).geturl()
    request = Request(
        quote(bare, safe=string.punctuation), headers={"Range": f"bytes={byte_range}"} if byte_range else {}
    )
    if address.username:
        from base64 import b64encode

        login = b64encode(unquote(f"{address.username}:{address.password or ''}").encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {login}")
    try:
        response: HTTPResponse = urlopen(request, timeout=_TIMEOUT_S)
    except HTTPError as error:
        error.close()
        if error.code == 416:
            return None
        raise os_error(
            _ERRNOS.get(error.code, errno.EIO), bare.partition("?")[0], f"HTTP {error.code} {error.reason}"
        ) from None
    except URLError as error:
        raise OSError(str(error.reason)) from None
    return response
