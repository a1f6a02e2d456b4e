"""Files that the driver hands to every executor, and the folder for checkpoints."""

from __future__ import annotations

import importlib
import os
import sys
from typing import TYPE_CHECKING

from emberline.api.context_base import ContextBase

if TYPE_CHECKING:
    from emberline.cluster.added_files import Kind


class SharedFiles(ContextBase):
    PACKAGE_EXTENSIONS = (".zip", ".egg", ".jar")

    def __init__(self) -> None:
        super().__init__()
        self._added: dict[str, Kind] = {}

    def addFile(self, path: str, recursive: bool = False) -> None:
        """Give every executor a copy of a file, or with `recursive` of a folder. `SparkFiles.get` finds it."""
        self._add(path, "file", recursive)

    def addPyFile(self, path: str) -> None:
        """Make a `.py` file, or the modules in a zip, importable in tasks and on the driver."""
        name = os.path.basename(self._add(path, "python", False))
        root = self._driver.files_root
        entry = os.path.join(root, name) if name.lower().endswith(self.PACKAGE_EXTENSIONS) else root
        if entry not in sys.path:
            sys.path.insert(1, entry)
        importlib.invalidate_caches()

    def addArchive(self, path: str) -> None:
        """Unpack a zip or tar archive for every executor. `SparkFiles.get` finds it, by the name after `#` if any."""
        self._add(path, "archive", False)

    @property
    def listFiles(self) -> list[str]:
        """What `addFile` and `addPyFile` were given."""
        return [uri for uri, kind in self._added.items() if kind != "archive"]

    @property
    def listArchives(self) -> list[str]:
        """What `addArchive` was given."""
        return [uri for uri, kind in self._added.items() if kind == "archive"]

    def setCheckpointDir(self, dirName: str) -> None:
        """Choose the folder for `RDD.checkpoint`. On a cluster, every host has to see it."""
        self._checkpoints.use_folder(dirName)

    def getCheckpointDir(self) -> str | None:
        """This application's own folder inside the one given to `setCheckpointDir`."""
        from emberline.formats.filesystem import uri

        return self._checkpoints.folder and uri(self._checkpoints.folder)

    def _add(self, path: str, kind: Kind, recursive: bool) -> str:
        self._check_running()
        path = os.fspath(path)
        self._driver.add_file(path, kind, recursive)
        self._added[path if "://" in path or path.startswith("file:") else f"file:{os.path.abspath(path)}"] = kind
        return path
