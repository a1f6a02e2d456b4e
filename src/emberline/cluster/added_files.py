"""The files that the user has added. The driver keeps a copy as it was then, and serves that to each host."""

from __future__ import annotations

import logging
import os
import sys
import threading
from typing import Literal

from emberline.config.setting import Settings
from emberline.errors import InputError, UnsupportedError
from emberline.events.redaction import redact_urls
from emberline.executor.environment import AddedFile, Environment, install

log = logging.getLogger("emberline.cluster")

Kind = Literal["file", "python", "archive"]
_CHUNK_BYTES = 1 << 20
_IMPORTABLE = (".py", ".zip", ".egg", ".whl", ".jar")


class AddedFiles:
    def __init__(self, scratch: str) -> None:
        self.root = os.path.join(scratch, "files")
        os.mkdir(self.root)
        self._served = os.path.join(scratch, "served-")
        self._lock = threading.Lock()
        self._files: tuple[AddedFile, ...] = ()
        self._sources: dict[str, str] = {}  # by name
        self._path_entries: list[str] = []  # what has been put on the driver's own sys.path
        self._seen: tuple[object, ...] = ()
        self._environment = Environment((), "", None, ())

    def environment(self) -> Environment:
        """The same object for as long as nothing changes, so that it is sent to each executor once."""
        try:
            cwd = os.getcwd()
        except OSError:
            cwd = None
        with self._lock:
            if (sys.path, cwd, self._files) != self._seen:
                self._seen = list(sys.path), cwd, self._files
                path = tuple(entry for entry in sys.path if isinstance(entry, str) and entry not in self._path_entries)
                self._environment = Environment(path, sys.prefix, cwd, self._files)
            return self._environment

    def add(self, path: str, kind: Kind, recursive: bool, settings: Settings) -> None:
        source, name = _source_and_name(os.fspath(path))
        with self._lock:
            file = next((file for file in self._files if file.name == name), None)
            if file is None:
                file = self._take_copy(source, name, kind, recursive, settings)
            elif self._sources[name] != source and not self._same_bytes(file, source):
                raise InputError(
                    f"{source} cannot be added as {name}: that name is taken by {self._sources[name]}. "
                    f"Give it another, as in '{source}#other-{name}'."
                )
            elif kind != "python" or file.importable:
                log.warning("%s has been added already. Tasks keep seeing it as it was then.", source)
            if kind == "python" and not file.importable and name.lower().endswith(_IMPORTABLE):
                file = self._make_importable(file)
            self._sources.setdefault(name, source)
            self._files = (*(other for other in self._files if other.name != name), file)

    def read(self, number: int, offset: int) -> bytes:
        with open(f"{self._served}{number:d}", "rb") as file:
            file.seek(offset)
            return file.read(_CHUNK_BYTES)

    def close(self) -> None:
        sys.path[:] = [entry for entry in sys.path if entry not in self._path_entries]

    def _take_copy(self, source: str, name: str, kind: Kind, recursive: bool, settings: Settings) -> AddedFile:
        number = len(self._files)
        served = f"{self._served}{number}"
        try:
            if "://" in source:
                is_folder, mode = _download(source, served, recursive, settings), 0o644
            else:
                is_folder, mode = _copy(source, served, recursive), os.stat(source).st_mode & 0o777 | 0o400
        except FileNotFoundError as error:
            problem = f"{source} cannot be added: {error.filename or 'it'} does not exist."
            raise InputError(redact_urls(problem)) from None
        except (OSError, UnsupportedError) as error:
            raise InputError(redact_urls(f"{source} cannot be added: {error}.")) from None
        file = AddedFile(number, name, os.path.getsize(served), mode, is_folder or kind == "archive", False)
        install(served, os.path.join(self.root, name), file)
        return file

    def _make_importable(self, file: AddedFile) -> AddedFile:
        import importlib

        from msgspec.structs import replace

        entry = file.import_path(self.root)
        if entry not in self._path_entries:
            self._path_entries.append(entry)
            sys.path.insert(1, entry)
        importlib.invalidate_caches()
        return replace(file, importable=True)

    def _same_bytes(self, file: AddedFile, source: str) -> bool:
        import filecmp

        return os.path.isfile(source) and filecmp.cmp(f"{self._served}{file.number}", source, shallow=False)


def _source_and_name(path: str) -> tuple[str, str]:
    """`path#alias` gives the copy another name."""
    from emberline.filesystems import absolute, name_of

    source, alias = path, ""
    if "#" in path and not os.path.exists(path):
        source, _, alias = path.rpartition("#")
    if source.startswith(("file:", "local:")):
        from urllib.parse import unquote, urlsplit

        source = unquote(urlsplit(source).path)
    if "://" not in source:
        source = os.path.abspath(source)
    name = alias or name_of(absolute(source))
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        raise InputError(f"{path} cannot be added as {name!r}: the name must be that of a file, with no folder in it.")
    return source, name


def _copy(source: str, served: str, recursive: bool) -> bool:
    """Says whether it was a folder."""
    if not os.path.isdir(source):
        import shutil

        shutil.copyfile(source, served)
        return False
    if not recursive:
        raise InputError(f"{source} is a directory. Add it with addFile(path, recursive=True).")
    from emberline.executor.archives import make_archive

    make_archive(source, served)
    return True


def _download(url: str, served: str, recursive: bool, settings: Settings) -> bool:
    """Says whether it was a folder."""
    import shutil

    from emberline.filesystems import locate

    fs, path = locate(url, settings)

    def fetch(file: str, copy: str) -> None:
        with fs.stream(file) as source, open(copy, "wb") as target:
            shutil.copyfileobj(source, target)

    if not fs.is_folder(path):
        fetch(path, served)
        return False
    if not recursive:
        raise InputError(f"{url} is a directory. Add it with addFile(path, recursive=True).")
    root = served + ".folder"
    try:
        os.mkdir(root)
        for entry in fs.walk(path):
            if entry.name in ("", ".", ".."):  # an object's name may hold these, and would lead out of the folder
                raise OSError(f"{entry.path} has a name that no local file can have")
            copy = root + entry.path.removeprefix(path)
            os.mkdir(copy) if entry.is_folder else fetch(entry.path, copy)
        return _copy(root, served, recursive)
    finally:
        shutil.rmtree(root, ignore_errors=True)
