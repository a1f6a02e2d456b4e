"""Emberline: Spark Core in Python, with no JVM.

Names are imported on first use, because every process of an application passes through this module, and most of them
need none of the API.
"""

from __future__ import annotations

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from emberline.api.conf import SparkConf
    from emberline.api.context import SparkContext
    from emberline.api.monitoring.status import SparkExecutorInfo, SparkJobInfo, SparkStageInfo, StatusTracker
    from emberline.api.rdd import RDD, RDDBarrier
    from emberline.api.tasks.accumulators import Accumulator, AccumulatorParam
    from emberline.api.tasks.broadcast import Broadcast
    from emberline.api.tasks.spark_files import SparkFiles
    from emberline.api.tasks.task_context import BarrierTaskContext, BarrierTaskInfo, TaskContext
    from emberline.api.values.storage_level import StorageLevel
    from emberline.compat import install_as_pyspark as install_as_pyspark
    from emberline.profiler import BasicProfiler, Profiler
    from emberline.serializers import CPickleSerializer, MarshalSerializer
    from emberline.util import InheritableThread, inheritable_thread_target
    from emberline.version import __version__

_NAMES_BY_MODULE = {
    "api.tasks.accumulators": "Accumulator AccumulatorParam",
    "api.tasks.broadcast": "Broadcast",
    "api.conf": "SparkConf",
    "api.context": "SparkContext",
    "api.rdd": "RDD RDDBarrier",
    "api.tasks.spark_files": "SparkFiles",
    "api.monitoring.status": "SparkExecutorInfo SparkJobInfo SparkStageInfo StatusTracker",
    "api.values.storage_level": "StorageLevel",
    "api.tasks.task_context": "BarrierTaskContext BarrierTaskInfo TaskContext",
    "compat": "install_as_pyspark",
    "profiler": "BasicProfiler Profiler",
    "serializers": "CPickleSerializer MarshalSerializer",
    "sql": "HiveContext Row SQLContext",
    "util": "InheritableThread inheritable_thread_target is_remote_only keyword_only since",
    "version": "__version__",
}
_HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}

__all__ = [
    "RDD",
    "Accumulator",
    "AccumulatorParam",
    "BarrierTaskContext",
    "BarrierTaskInfo",
    "BasicProfiler",
    "Broadcast",
    "CPickleSerializer",
    "InheritableThread",
    "MarshalSerializer",
    "Profiler",
    "RDDBarrier",
    "SparkConf",
    "SparkContext",
    "SparkExecutorInfo",
    "SparkFiles",
    "SparkJobInfo",
    "SparkStageInfo",
    "StatusTracker",
    "StorageLevel",
    "TaskContext",
    "__version__",
    "inheritable_thread_target",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        globals()[name] = getattr(import_module(f"emberline.{_HOMES[name]}"), name)
        return globals()[name]
    if name == "core":  # PySpark 4 keeps `rdd` and `context` there too
        return import_module("emberline")
    if name == "_NoValue":  # the DataFrame client's mark for an argument that was not given
        return import_module("emberline.api.sql.client").load("_globals")._NoValue
    try:  # after `import pyspark`, programs take `pyspark.rdd` and `pyspark.sql` for granted
        return import_module(f"emberline.{name}")
    except ModuleNotFoundError as error:
        if error.name != f"emberline.{name}":
            raise
    raise AttributeError(f"module 'emberline' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
