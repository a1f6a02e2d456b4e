"""The constructors and static methods that `sc._jvm` can call, by their full names."""

from __future__ import annotations

import gc
import os
import time
from collections.abc import Callable
from typing import Any

from emberline.api.conf import inherit
from emberline.api.java.configuration import Configuration
from emberline.api.java.filesystem import FileSystem, Path, default_uri
from emberline.api.java.paths import URI


def _set_property(key: str, value: str) -> str | None:
    before = inherit().get(key)
    inherit()[key] = str(value)
    return before


def _collect_garbage() -> None:
    """As in Spark, this frees the blocks and shuffles of RDDs that nothing refers to."""
    gc.collect()


CALLS: dict[str, Callable[..., Any]] = {
    "java.lang.System.getProperty": lambda key, default=None: inherit().get(key, default),
    "java.lang.System.setProperty": _set_property,
    "java.lang.System.clearProperty": lambda key: inherit().pop(key, None),
    "java.lang.System.getenv": lambda name=None: dict(os.environ) if name is None else os.environ.get(name),
    "java.lang.System.currentTimeMillis": lambda: time.time_ns() // 1_000_000,
    "java.lang.System.gc": _collect_garbage,
    "java.net.URI": URI.parse,
    "java.net.URI.create": URI.parse,
    "org.apache.hadoop.conf.Configuration": Configuration.new,
    "org.apache.hadoop.fs.Path": Path,
    "org.apache.hadoop.fs.FileSystem.get": FileSystem.get,
    "org.apache.hadoop.fs.FileSystem.newInstance": FileSystem.get,
    "org.apache.hadoop.fs.FileSystem.getLocal": lambda conf: FileSystem.get(URI.parse("file:///"), conf),
    "org.apache.hadoop.fs.FileSystem.getDefaultUri": default_uri,
}
