"""Makes `import pyspark` give Emberline.

Nothing is copied or wrapped: `pyspark.rdd` is the very module `emberline.rdd`, so classes, `isinstance` and pickles
agree whichever name a piece of code uses. No `pyspark` package is installed, and real PySpark may be.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.abc import Loader
else:
    Loader = object  # importlib.abc is slow to import, and the base class adds nothing

__all__ = ["install_as_pyspark", "is_installed"]

_ROOTS = {"pyspark": "emberline", "py4j": "emberline.compat.py4j"}

# PySpark's modules whose names live elsewhere here. Those under `pyspark.core` are found at the top.
_MOVED = {
    "pyspark.core": "emberline",
    "pyspark.errors.exceptions": "emberline.errors",
    "pyspark.errors.exceptions.base": "emberline.errors",
    "pyspark.errors.exceptions.captured": "emberline.errors",
    "pyspark.resource.information": "emberline.resource",
    "pyspark.resource.profile": "emberline.resource",
    "pyspark.resource.requests": "emberline.resource",
    "pyspark.sql.context": "emberline.sql",
    "pyspark.sql.session": "emberline.sql",
    "pyspark.sql.column": "emberline.sql",
    "pyspark.sql.dataframe": "emberline.sql",
    "pyspark.sql.window": "emberline.sql",
}
# PySpark's modules that can be imported, with all their submodules, but not used. The `sql` extra supplies some.
_ABSENT = {
    "pyspark": "daemon install java_gateway join logger ml mllib pandas pipelines streaming traceback_utils worker",
    "pyspark.sql": "avro catalog classic conf connect datasource functions group merge observation pandas protobuf "
    "readwriter streaming tvf udf udtf",
    "pyspark.testing": "mllibutils mlutils pandasutils sqlutils streamingutils",
    "py4j": "compat finalizer java_collections signals",
}
_ABSENT_PREFIXES = tuple(f"{package}.{name}." for package, names in _ABSENT.items() for name in names.split())


def install_as_pyspark() -> None:
    """From now on `import pyspark` gives Emberline, here and in the executors of contexts started later.

    If real PySpark was imported earlier, it is set aside with a warning; if it has a running context, that is an error.
    """
    if is_installed():
        return
    _set_aside_real_pyspark()
    sys.meta_path.insert(0, _FINDER)
    import_module("pyspark")


def is_installed() -> bool:
    return _FINDER in sys.meta_path


def _set_aside_real_pyspark() -> None:
    if real := sys.modules.get("pyspark"):
        import warnings

        if getattr(getattr(real, "SparkContext", None), "_active_spark_context", None) is not None:
            raise RuntimeError("Real PySpark has a running SparkContext. Stop it before install_as_pyspark().")
        warnings.warn(
            "Real PySpark was imported before install_as_pyspark(). Names taken from it still mean PySpark: "
            "run those imports again.",
            stacklevel=3,
        )
    for name in [name for name in sys.modules if name.partition(".")[0] in _ROOTS]:
        del sys.modules[name]


class _AliasFinder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        root, _, rest = name.partition(".")
        if root == "emberline" and f"pyspark.{rest}.".startswith(_ABSENT_PREFIXES):
            return _alias_spec(name, import_module(f"pyspark.{rest}"))  # `from pyspark import ml` asks by this name
        if root not in _ROOTS:
            return None
        if root == "pyspark" and rest and (spec := _dataframe_spec(name)):
            return spec
        if f"{name}.".startswith(_ABSENT_PREFIXES):
            from emberline.compat.absent import absent_spec

            return absent_spec(name)
        ours = _MOVED.get(name) or f"{_ROOTS[root]}.{rest.removeprefix('core.')}".rstrip(".")
        try:
            module = import_module(ours)
        except ModuleNotFoundError as error:
            if error.name != ours:
                raise
            raise _outside_core(name) from None
        return _alias_spec(name, module)


def _alias_spec(name: str, module: ModuleType) -> ModuleSpec:
    return ModuleSpec(name, _AliasLoader(module), is_package=hasattr(module, "__path__"))


class _AliasLoader(Loader):
    def __init__(self, module: ModuleType) -> None:
        self._module = module
        self._own_spec = module.__spec__

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return self._module

    def exec_module(self, module: ModuleType) -> None:
        module.__spec__ = self._own_spec  # the import system has just put the alias's there


def _dataframe_spec(name: str) -> ModuleSpec | None:
    """With the `sql` extra, the modules that are its client's."""
    from emberline.api.sql import client

    return client.find_spec(name)


def _outside_core(name: str) -> Exception:
    from emberline.api.sql import client
    from emberline.errors.scope import UnsupportedImportError, outside_core

    needs_extra = client.has_module(name) and not client.is_installed()
    return (client.missing if needs_extra else outside_core)(name, UnsupportedImportError)


_FINDER = _AliasFinder()
