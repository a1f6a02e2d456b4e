"""Pickles the functions that the server runs. Its Python has the plain client, and may have no Emberline."""

from __future__ import annotations

import io
import os
import pickle
import pkgutil
import sys
import weakref
from functools import lru_cache
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

import cloudpickle

from emberline.api.tasks.accumulators import Accumulator
from emberline.api.tasks.broadcast import Broadcast
from emberline.api.values.row import Row, _create_row
from emberline.errors import UnsupportedError
from emberline.executor import environment
from emberline.formats.pickles import with_spark_names

if TYPE_CHECKING:
    from emberline.api.sql.bridge.shared import Shared

_files: weakref.WeakKeyDictionary[Broadcast[Any], str] = weakref.WeakKeyDictionary()


def dumps(value: Any, local: Shared | None) -> bytes:
    """For the Sail of `local`, or with None for a remote server."""
    if local is None:
        return with_spark_names(_pickled(value, None, protocol=3))
    return pickle.dumps(_Call(_load_here, _pickled(value, local), list(sys.path), environment.driver_files_root))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    local: Shared | None

    def reducer_override(self, obj: Any) -> Any:
        if obj is Row or obj is _create_row:
            return pkgutil.resolve_name, (f"pyspark.sql.types:{obj.__name__}",)
        if isinstance(obj, ModuleType) and obj.__name__ in ("emberline", "emberline.sql"):
            return import_module, (obj.__name__.replace("emberline", "pyspark"),)
        if isinstance(obj, Accumulator):
            raise UnsupportedError("A UDF cannot add to an accumulator. Do that in df.foreach, or after df.rdd.")
        return _broadcast(obj, self.local) if isinstance(obj, Broadcast) else super().reducer_override(obj)


def _pickled(value: Any, local: Shared | None, protocol: int = pickle.HIGHEST_PROTOCOL) -> bytes:
    pickler = _Pickler(file := io.BytesIO(), protocol)
    pickler.local = local
    pickler.dump(value)
    return file.getvalue()


def _broadcast(broadcast: Broadcast[Any], local: Shared | None) -> tuple[Any, ...]:
    """A remote server gets the value with each query. A local one reads it from a file, once."""
    blocks = broadcast._on_driver("used in a UDF").data.blocks
    if local is None:
        return SimpleNamespace, (), {"value": broadcast._assemble(blocks)}
    if broadcast not in _files:
        with open(path := os.path.join(local.scratch, f"broadcast-{broadcast.id}"), "wb") as file:
            file.write(_pickled(broadcast._assemble(blocks), local))
        _files[broadcast] = path
    return _load_broadcast, (_files[broadcast],)


class _Call:
    def __init__(self, function: Any, *arguments: Any) -> None:
        self._reduced = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced


def _load_here(data: bytes, path: list[str], files_root: str | None) -> Any:
    """In Sail's process, which then finds the modules and added files that the driver does."""
    if missing := [entry for entry in path if entry not in sys.path]:
        sys.path[:0] = missing
    sys.path_importer_cache.pop(files_root or "", None)
    environment.driver_files_root = files_root
    return pickle.loads(data)


@lru_cache(maxsize=16)
def _load_broadcast(path: str) -> Broadcast[Any]:
    return Broadcast(path=path)
