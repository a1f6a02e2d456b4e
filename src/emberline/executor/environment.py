"""Makes an executor see what the driver saw when it submitted the job: import path, working folder and added files."""

from __future__ import annotations

import contextlib
import fcntl
import importlib
import os
import sys
from collections.abc import Callable

from msgspec import Struct

driver_files_root: str | None = None
"""The running driver's own copies of the added files."""


class AddedFile(Struct, frozen=True):
    """`number` names the bytes that the driver serves. A folder travels as an archive."""

    number: int
    name: str
    size: int
    mode: int
    is_archive: bool
    importable: bool

    def import_path(self, root: str) -> str:
        """The entry of `sys.path` that finds this file's modules."""
        return root if self.name.endswith(".py") else os.path.join(root, self.name)


class Environment(Struct, frozen=True):
    sys_path: tuple[str, ...]
    prefix: str  # of the driver's interpreter
    cwd: str | None
    files: tuple[AddedFile, ...]


class HostFiles:
    """A host's copies of the added files. Its executors share them, and the first to need one fetches it."""

    def __init__(self, folder: str, read: Callable[[int, int], bytes]) -> None:
        self.root = os.path.join(folder, "files")
        self._staging = os.path.join(folder, "incoming")
        self._read = read
        self._own_path = list(sys.path)

    def fetch(self, files: tuple[AddedFile, ...]) -> None:
        os.makedirs(self.root, exist_ok=True)
        for file in files:
            target = os.path.join(self.root, file.name)
            if not os.path.exists(target):
                with open(self._staging + ".lock", "w") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX)
                    if not os.path.exists(target):
                        install(self._download(file), target, file)

    def enter(self, environment: Environment) -> None:
        """Changes this process, which must be the executor's own."""
        added = [file.import_path(self.root) for file in reversed(environment.files) if file.importable]
        same_python = environment.prefix == sys.prefix
        paths = [*environment.sys_path, *self._own_path] if same_python else [*self._own_path, *environment.sys_path]
        sys.path[:] = dict.fromkeys([*added, *paths, self.root])
        importlib.invalidate_caches()
        if environment.cwd is not None:
            with contextlib.suppress(OSError):  # another machine need not have that folder
                os.chdir(environment.cwd)

    def _download(self, file: AddedFile) -> str:
        with open(self._staging, "wb") as out:
            while out.tell() < file.size:
                chunk = self._read(file.number, out.tell())
                if not chunk:
                    raise OSError(f"The driver's copy of the added file {file.name} has been cut short or removed.")
                out.write(chunk)
        return self._staging


def install(source: str, target: str, file: AddedFile) -> None:
    """Puts a copy of what the driver serves at `target`, all at once or not at all."""
    import shutil

    partial = source + ".partial"
    try:
        if file.is_archive:
            from emberline.executor.archives import extract

            shutil.rmtree(partial, ignore_errors=True)
            extract(source, partial, file.name)
        else:
            shutil.copyfile(source, partial)
            os.chmod(partial, file.mode)
        os.rename(partial, target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
