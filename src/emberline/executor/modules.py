"""Gets the user's own modules to executors on machines that do not have them.

An import that finds nothing on the executor is put to the driver, which sends the module or package if it is local:
neither installed nor part of Python. So exactly what tasks import is sent, whenever they import it.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, all_suffixes

from emberline.errors import EmberlineError

Files = dict[str, bytes]
"""By path, relative to an entry of `sys.path`."""

MAX_PACKAGE_BYTES = 64 * 1024**2
MAX_DATA_FILE_BYTES = 1024**2


class DriverModules:
    """The last finder on `sys.meta_path`."""

    def __init__(self, folder: str, ask: Callable[[str], Files | None]) -> None:
        self._folder = folder
        self._ask = ask
        self._pid = os.getpid()

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if path is not None or os.getpid() != self._pid:  # submodules came with their package; a fork has no link
            return None
        try:
            files = self._ask(name)
        except EmberlineError as error:
            raise ImportError(str(error), name=name) from None
        if not files:
            return None
        for relative, data in files.items():
            file = os.path.join(self._folder, relative)
            os.makedirs(os.path.dirname(file), exist_ok=True)
            with open(file, "wb") as out:
                out.write(data)
        sys.path_importer_cache.pop(self._folder, None)
        return PathFinder.find_spec(name, [self._folder])


def gather(name: str) -> Files | None:
    """On the driver: the files of a top-level module or package, if it is local. Nothing is imported."""
    files: Files = {}
    size = 0
    for relative, path in _local_files(name):
        size += os.path.getsize(path)
        if size > MAX_PACKAGE_BYTES:
            raise OSError(f"{name} is over {MAX_PACKAGE_BYTES >> 20} MiB. Install it on the nodes, or use addPyFile.")
        with open(path, "rb") as file:
            files[relative] = file.read()
    return files or None


def _local_files(name: str) -> Iterator[tuple[str, str]]:
    try:
        spec = importlib.util.find_spec(name) if name.isidentifier() else None
    except (ImportError, ValueError):
        return
    if spec is None or (name in sys.stdlib_module_names and (spec.origin or "").startswith(sys.base_prefix)):
        return
    if spec.submodule_search_locations is None:
        if spec.origin and os.path.isfile(spec.origin) and _is_local(spec.origin):
            yield os.path.basename(spec.origin), spec.origin
        return
    for root in filter(_is_local, spec.submodule_search_locations):
        # Any folder is a namespace package, so only one with an `__init__.py` is trusted to hold its own data.
        for path in _walk(root, with_data=spec.origin is not None):
            yield os.path.join(name, os.path.relpath(path, root)), path


def _walk(root: str, with_data: bool) -> Iterator[str]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if name != "__pycache__" and not name.startswith(".")]
        for name in names:
            path = os.path.join(folder, name)
            if name.startswith(".") or not os.path.isfile(path):
                continue
            if name.endswith(tuple(all_suffixes())) or (with_data and os.path.getsize(path) <= MAX_DATA_FILE_BYTES):
                yield path


def _is_local(path: str) -> bool:
    """An installed package may need others, and may be built for this machine: it has to be installed on the nodes."""
    return not {"site-packages", "dist-packages"} & set(path.split(os.sep))
