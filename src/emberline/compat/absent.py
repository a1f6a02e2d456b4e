"""Stand-ins for PySpark's modules that Emberline lacks. Any name can be imported from one, and using it is the error.

Programs often import MLlib or streaming at the top and never reach them.
"""

from __future__ import annotations

import os
import re
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from emberline.api.placeholders import absent_classes
from emberline.api.sql import client
from emberline.errors import outside_core


def absent_spec(name: str) -> ModuleSpec | None:
    """None where the `sql` extra is installed and decides what there is."""
    if client.has_module(name) and client.is_installed():
        return None
    return ModuleSpec(name, _Loader(), is_package=True)  # type: ignore[arg-type]


def absent_member(module: ModuleType, name: str) -> Any:
    """For a module's `__getattr__`."""
    full_name = f"{module.__name__}.{name}"
    if name == "__all__":
        return _star_names().get(module.__name__, [])
    if name.startswith("__") or not name.isidentifier():
        raise AttributeError(name)
    if full_name in _star_names():
        return import_module(full_name)
    if name.endswith(("Error", "Exception")):  # never raised, but named in `except` clauses
        member = type(name, (Exception,), {})
    else:
        member = absent_classes(name, client.missing if client.has_module(module.__name__) else outside_core)[name]
    member.__module__ = module.__name__  # so that it is pickled by name
    return vars(module).setdefault(name, member)


class _Loader:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = lambda name: absent_member(module, name)


@cache
def _star_names() -> dict[str, list[str]]:
    with open(os.path.join(os.path.dirname(__file__), "absent_names.txt"), encoding="utf-8") as file:
        entries = re.findall(r"(?m)^([\w.]+):(.*(?:\n .*)*)", file.read())
    return {f"pyspark.{module}": names.split() for module, names in entries}
