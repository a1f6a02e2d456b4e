"""PySpark's API. `context` and `rdd` are its face, and `engine` is what they stand on.

Stored pickles name classes by their modules, so a module that has moved still answers to its earlier name.
"""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    f"{__name__}.{module}": f"{__name__}.{package}.{module}"
    for package, modules in {
        "monitoring": "log_levels profiler status",
        "sql": "session text_reader",
        "tasks": "accumulators broadcast spark_files task_context",
        "values": "approximate partitioner resources row samplers serializers stat_counter storage_level",
    }.items()
    for module in modules.split()
} | {f"{__name__}.context_control": f"{__name__}.context"}


class _MovedModules:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_MOVED[module.__name__])


sys.meta_path.append(_MovedModules())
