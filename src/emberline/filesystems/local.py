"""The local file system, and whatever is mounted in it."""

from __future__ import annotations

import errno
import os
import stat
from typing import IO

from emberline.filesystems.base import Entry, FileSystem, os_error
from emberline.filesystems.paths import join


class LocalFileSystem(FileSystem):
    renames_folders = True

    def stat(self, path: str) -> Entry | None:
        try:
            found = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        is_folder = stat.S_ISDIR(found.st_mode)
        is_special = not (is_folder or stat.S_ISREG(found.st_mode))
        return Entry(path, found.st_size, is_folder, found.st_mtime, is_special=is_special)

    def list(self, folder: str) -> list[Entry]:
        entries = (self.stat(join(folder, name)) for name in sorted(os.listdir(folder)))
        return [entry for entry in entries if entry]

    def open(self, path: str) -> IO[bytes]:
        return open(path, "rb")

    stream = open

    def create(self, path: str) -> IO[bytes]:
        return open(path, "wb")

    def make_folder(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)

    def move(self, source: str, target: str) -> None:
        os.replace(source, target)

    def rename(self, source: str, target: str) -> None:
        if os.path.lexists(target):
            raise os_error(errno.EEXIST, target)
        try:
            os.rename(source, target)
        except OSError as error:
            if error.errno == errno.ENOTEMPTY:  # it was taken just now
                raise os_error(errno.EEXIST, target) from None
            raise

    def remove(self, path: str) -> None:
        import shutil

        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        elif os.path.lexists(path):
            os.unlink(path)
