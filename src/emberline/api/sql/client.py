"""Joins Apache's `pyspark-client`, which has DataFrames and no RDDs, to Emberline under the one name `pyspark`.

The core, the errors, `Row` and the package `pyspark.sql` itself stay Emberline's, so a program that only asks a session
for its context loads nothing of the client. The modules in `_CLIENTS` are run from the client's own files.
"""

from __future__ import annotations

import os
import re
import sys
from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from emberline.errors import UnsupportedError
from emberline.errors import pyspark as errors

RELEASE = "4.2"
"""Of PySpark. Sail refuses later ones."""

_INSTALL = "pip install '.[sql]' in Emberline's source folder"

# With their submodules.
_CLIENTS = re.compile(
    r"pyspark\.(sql\.(?!(session|context)$)\w+|ml\.linalg|mllib\.linalg(?!\.distributed)|testing|logger|_globals"
    r"|loose_version|traceback_utils|memory_profiler_ext"
    r"|errors\.(utils|error_classes|exceptions\.(connect|tblib)))"
    r"(\..+)?"
)

# Modules that both have. A name that Emberline's lacks is taken from the client's files, when it is first wanted.
_SHARED = {
    "util": ("util",),
    "serializers": ("serializers",),
    "accumulators": ("accumulators",),
    "profiler": ("profiler",),
    "errors": ("errors.exceptions.base", "errors.exceptions.captured"),
}


def find_spec(name: str) -> ModuleSpec | None:
    """How to import `name` from the client. None if it is not the client's to give, or the extra is not installed."""
    if not has_module(name) or not is_installed():
        return None
    _join()
    return _spec_in_files(name)


def has_module(name: str) -> bool:
    return _CLIENTS.fullmatch(name) is not None


def is_installed() -> bool:
    return obstacle() is None


def load(name: str, needed_by: str | None = None) -> Any:
    """The client's module `pyspark.<name>`."""
    if not is_installed():
        raise missing(needed_by or f"pyspark.{name}")
    import_module("emberline.compat").install_as_pyspark()  # the client imports itself by that name
    return import_module(f"pyspark.{name}")


def borrow(module: str, name: str) -> Any:
    """A name from the client's version of a module that Emberline has too."""
    load("sql.types")
    return getattr(_private_copy(module), name)


def missing(what: str, kind: type[UnsupportedError] = UnsupportedError) -> UnsupportedError:
    """The error to raise when a program touches `what` and the extra is not installed."""
    return kind(f"{what} is not supported without Emberline's `sql` extra, which runs DataFrames. {obstacle()}")


@cache
def obstacle() -> str | None:
    """What the user has to do before DataFrames can run."""
    if (folder := _folder()) is None:
        return f"Install it: {_INSTALL}."
    with open(os.path.join(folder, "version.py"), encoding="utf-8") as file:
        version = "".join(re.findall(r"__version__.*?(\d[\w.]*)", file.read())[:1])
    if not version.startswith(f"{RELEASE}."):
        return (
            f"This environment has PySpark {version}, and the extra's engine, Sail, works with pyspark-client or "
            f"pyspark {RELEASE}.x. Use another environment, or run pip uninstall pyspark pyspark-client, and then "
            f"{_INSTALL}."
        )
    return None if PathFinder.find_spec("pysail") else f"Install it: {_INSTALL}."


@cache
def _folder() -> str | None:
    folders = (os.path.join(entry, "pyspark") for entry in sys.path if isinstance(entry, str))
    return next((os.path.abspath(each) for each in folders if os.path.isdir(f"{each}/sql/connect")), None)


def _spec_in_files(name: str) -> ModuleSpec | None:
    spec = PathFinder.find_spec(name, [os.path.join(_folder() or "", *name.split(".")[1:-1])])
    if spec is not None and spec.origin is not None and name in _LOADERS:
        spec.loader = _LOADERS[name](name, spec.origin)
    return spec


@cache
def _join() -> None:
    for ours, theirs in _SHARED.items():
        vars(import_module(f"emberline.{ours}"))["__getattr__"] = partial(_fall_back, ours, theirs)
    errors.message_writers.append(_write_message)


def _fall_back(ours: str, theirs: tuple[str, ...], name: str) -> Any:
    for module in () if name.startswith("__") else map(_private_copy, theirs):
        if not isinstance(value := vars(module).get(name, module), ModuleType):
            return value
    raise AttributeError(f"module 'pyspark.{ours}' has no attribute {name!r}")


_private_copies: dict[str, ModuleType] = {}


def _private_copy(name: str) -> Any:
    from importlib.util import module_from_spec

    if name not in _private_copies:
        spec = _spec_in_files(f"pyspark.{name}")
        assert spec is not None
        assert spec.loader is not None
        _private_copies[name] = module = module_from_spec(spec)  # before it runs, since it may import from itself
        spec.loader.exec_module(module)
    return _private_copies[name]


def _write_message(condition: str, parameters: dict[str, str]) -> str | None:
    try:
        return str(load("errors.utils").ErrorClassesReader().get_error_message(condition, parameters))
    except (ValueError, AssertionError):  # a library's own condition
        return None


class _TypesLoader(SourceFileLoader):
    """There is one Row."""

    def exec_module(self, module: ModuleType) -> None:
        from emberline.api.values.row import Row, _create_row

        super().exec_module(module)
        vars(module).update(Row=Row, _create_row=_create_row)


class _ConditionsLoader(SourceFileLoader):
    """The module would look for its data in `pyspark.errors`, which is Emberline's folder."""

    def exec_module(self, module: ModuleType) -> None:
        import json

        data = self.get_data(os.path.join(os.path.dirname(self.path), "error-conditions.json"))
        vars(module).update(ERROR_CLASSES_MAP=json.loads(data))


class _SessionLoader(SourceFileLoader):
    """When the client looks for the running session, it finds the one behind Emberline's."""

    def exec_module(self, module: ModuleType) -> None:
        def running() -> Any:
            session = import_module("emberline.api.sql.session").SparkSession.getActiveSession()
            return session and session._connect()

        super().exec_module(module)
        module.SparkSession.getActiveSession = module.SparkSession._get_default_session = staticmethod(running)


_LOADERS = {
    "pyspark.errors.error_classes": _ConditionsLoader,
    "pyspark.sql.connect.session": _SessionLoader,
    "pyspark.sql.types": _TypesLoader,
}
