"""HDFS over its own protocol, through hdfs-native, which needs no JVM.

That library does not tell where blocks lie, so the NameNode's WebHDFS port is asked.
"""

from __future__ import annotations

import errno
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, lru_cache
from typing import IO

from hdfs_native import Client, FileStatus, FileWriter, WriteOptions

from emberline.config import stores
from emberline.config.files import HADOOP
from emberline.config.setting import Settings
from emberline.filesystems.base import Block, Entry, FileSystem, os_error
from emberline.filesystems.namenodes import hadoop_error, rpc_url
from emberline.filesystems.paths import join, name_of, parts
from emberline.filesystems.streams import reader, writer

_RECOVERY_S = 60.0
_RECOVERY_POLL_S = 4.0  # each call starts the recovery afresh, so they must be further apart than heartbeats


def connect(path: str, settings: Settings) -> FileSystem:
    return Hdfs(path, settings)


@lru_cache(maxsize=16)
def _client(url: str, conf: frozenset[tuple[str, str]], pid: int) -> Client:
    """A client has threads, so a forked process needs its own."""
    return Client(url, dict(conf))


class Hdfs(FileSystem):
    renames_folders = has_blocks = True

    def __init__(self, path: str, settings: Settings) -> None:
        self._path, self._settings = path, settings
        self._url = rpc_url(path, settings)
        conf = {key.removeprefix(HADOOP): value for key, value in settings.raw.items() if key.startswith(HADOOP)}
        conf.pop("fs.defaultFS", None)
        if ":" in parts(self._url)[1]:  # with one NameNode, there is no failover to wait minutes for
            conf.setdefault("dfs.client.failover.max.attempts", "3")
        with self._errors(path):
            self._client = _client(self._url, frozenset(conf.items()), os.getpid())

    def stat(self, path: str) -> Entry | None:
        try:
            with self._errors(path):
                return _entry(path, self._client.get_file_info(_native(path)))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def list(self, folder: str) -> list[Entry]:
        with self._errors(folder):
            statuses = [each for each in self._client.list_status(_native(folder)) if each.path != _native(folder)]
        return sorted(_entry(join(folder, name_of(each.path)), each) for each in statuses)

    def open(self, path: str) -> IO[bytes]:
        with self._errors(path):
            file = self._client.read(_native(path))

        @cache
        def size() -> int:
            return max(file.size, entry.size if (entry := self.stat(path)) else 0)

        @cache
        def over_http() -> IO[bytes]:
            return self._web.open(path)

        def fetch(start: int, count: int) -> bytes:
            if start + count > file.size and size() > file.size:
                # The file is still being written, and the library does not read its last block.
                over_http().seek(start)
                return over_http().read(count)
            count = min(count, file.size - start)
            with self._errors(path):
                return file.read_range(start, count) if count > 0 else b""

        return reader(fetch, size, file.close)

    def create(self, path: str) -> IO[bytes]:
        options = WriteOptions()
        options.overwrite, options.create_parent = True, False
        options.block_size, options.replication = self._settings[stores.BLOCK_SIZE], self._settings[stores.REPLICATION]
        options.permission = 0o666 & ~self._settings[stores.UMASK]
        with self._errors(path):
            file = self._client.create(_native(path), options)
        length = 0

        def write(data: bytes) -> None:
            nonlocal file, length
            start, length = length, length + len(data)
            with self._errors(path):
                while True:
                    try:
                        file.write(data)
                        return
                    except RuntimeError as error:
                        if "NotReplicatedYetException" not in str(error):
                            raise
                    file, kept = self._reopened(file, path)
                    if not start <= kept <= length:
                        raise os_error(errno.EIO, path, "HDFS lost a block while the file was being written")
                    start, data = kept, data[kept - start :]

        def flush() -> None:
            with self._errors(path):
                file.hsync()

        def close() -> None:
            with self._errors(path):
                file.close()

        return writer(write, flush, close)

    def make_folder(self, path: str) -> None:
        with self._errors(path):
            self._client.mkdirs(_native(path), 0o777 & ~self._settings[stores.UMASK], True)

    def move(self, source: str, target: str) -> None:
        with self._errors(target):
            self._client.rename(_native(source), _native(target), True)

    def rename(self, source: str, target: str) -> None:
        with self._errors(target):
            self._client.rename(_native(source), _native(target), False)

    def remove(self, path: str) -> None:
        with self._errors(path):
            self._client.delete(_native(path), True)

    def blocks(self, file: Entry) -> Sequence[Block]:
        return self._web.blocks(file)

    @cached_property
    def _web(self) -> FileSystem:
        from emberline.filesystems.webhdfs import WebHdfs

        return WebHdfs(self._path, self._settings)

    def _reopened(self, broken: FileWriter, path: str) -> tuple[FileWriter, int]:
        """A writer at the end of the file, and the file's length.

        A busy NameNode refuses a new block until it has heard of the earlier ones, and expects to be asked again.
        The library's writer does not survive that, but all that it had sent is safe.
        """
        vars(broken).update(inner=None, close=lambda: None)  # or collecting it would close the new writer's file
        deadline = time.monotonic() + _RECOVERY_S
        while not self._client.recover_lease(_native(path)):
            if time.monotonic() > deadline:
                raise os_error(errno.ETIMEDOUT, path, f"its blocks were not replicated within {_RECOVERY_S:g} s")
            time.sleep(_RECOVERY_POLL_S)
        length = self._client.get_file_info(_native(path)).length
        return self._client.append(_native(path)), length

    @contextmanager
    def _errors(self, path: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise os_error(errno.ENOENT, path) from None
        except FileExistsError:
            raise os_error(errno.EEXIST, path) from None
        except OSError as error:
            if error.filename == path:
                raise
            raise os_error(error.errno or errno.EIO, path, f"{error} (on {self._url})") from error
        except (RuntimeError, ValueError) as error:
            raise hadoop_error(str(error), path) from error


def _native(path: str) -> str:
    return parts(path)[2]


def _entry(path: str, status: FileStatus) -> Entry:
    return Entry(path, status.length, status.isdir, status.modification_time / 1000, status.blocksize or 0)
