"""Stand-ins for `sc._jvm` and `sc._jsc`: the few idioms that RDD programs use them for, and one error for the rest."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from emberline.api.conf import SparkConf
from emberline.api.engine.lazy import LazyDataset
from emberline.api.monitoring.log_levels import LEVELS, Log4jLevel, Log4jLogger, set_log_level
from emberline.config.resources import WHOLE, default_demand
from emberline.errors.scope import UnsupportedAttributeError, outside_core

if TYPE_CHECKING:
    from collections.abc import Callable

    from emberline.api.engine.core import Engine
    from emberline.api.java.configuration import Configuration
    from emberline.api.java.memory import Map
    from emberline.api.monitoring.status import StatusTracker
    from emberline.api.rdd import RDD

__all__ = ["Gateway", "JavaContext", "Jvm", "java_import", "set_log_level"]


def _to_level(name: str, default: str = "DEBUG") -> Log4jLevel:
    return Log4jLevel(name.upper() if name.upper() in LEVELS else default)


_LOG4J: dict[str, Any] = {
    "LogManager.getLogger": Log4jLogger,
    "LogManager.getRootLogger": Log4jLogger,
    "Logger.getLogger": Log4jLogger,
    "Logger.getRootLogger": Log4jLogger,
    "Level.toLevel": _to_level,
    **{f"Level.{name}": Log4jLevel(name) for name in LEVELS},
}
_MEMBERS: dict[str, Any] = {
    **{f"org.apache.{package}.{name}": it for package in ("log4j", "logging.log4j") for name, it in _LOG4J.items()},
    "org.slf4j.LoggerFactory.getLogger": Log4jLogger,
}
_imports = {"java.lang.*"}


def java_import(jvm_view: object, import_str: str) -> None:
    """Lets a class, or with `.*` those of a package, go by its short name in `sc._jvm`."""
    _imports.add(import_str)


def _full_names(path: str) -> list[str]:
    first = path.partition(".")[0]
    imported = (name.rpartition(".") for name in _imports)
    return [path, *(f"{package}.{path}" for package, _, last in imported if last in ("*", first))]


class Jvm:
    """A dotted path into the JVM. As with Py4J, any name may be spelled; calling one that is not offered fails."""

    def __init__(self, path: str = "") -> None:
        self._path = path

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        path = f"{self._path}.{name}" if self._path else name
        return next((_MEMBERS[each] for each in _full_names(path) if each in _MEMBERS), None) or Jvm(path)

    def __call__(self, *arguments: object) -> Any:
        from emberline.api.java.calls import CALLS

        for name in _full_names(self._path):
            if name in CALLS:
                return CALLS[name](*arguments)
        raise outside_core(f"JVM access (sc._jvm.{self._path})")


class _JavaObject:
    _spelled: str

    def __getattr__(self, name: str) -> Any:
        raise outside_core(f"JVM access ({self._spelled}.{name})", UnsupportedAttributeError)


class Gateway(_JavaObject):
    """`sc._gateway`. Libraries test its class to learn that each thread has local properties of its own."""

    _spelled = "sc._gateway"
    jvm = Jvm()


class JavaContext(_JavaObject):
    """`sc._jsc`. It is also the Scala context `sc._jsc.sc()`, of which libraries ask how many tasks can run."""

    _spelled = "sc._jsc"

    def __init__(
        self, engine: Engine, conf: SparkConf, status: StatusTracker, as_rdd: Callable[[LazyDataset], RDD[Any]]
    ) -> None:
        self._engine, self._conf, self._status, self._as_rdd = engine, conf, status, as_rdd

    def hadoopConfiguration(self) -> Configuration:
        from emberline.api.java.configuration import Configuration

        return Configuration(self._engine.settings.raw)

    def getExecutorMemoryStatus(self) -> Map:
        from emberline.api.java.memory import memory_status

        raw = self._engine.settings.raw
        return memory_status(self._status.getExecutorInfos(), raw["spark.master"], raw["spark.driver.host"])

    def sc(self) -> Self:
        return self

    def conf(self) -> SparkConf:
        return self._conf

    def applicationId(self) -> str:
        return self._engine.driver.app_id

    def getPersistentRDDs(self) -> dict[int, RDD[Any]]:
        """The RDDs that are marked to be kept, by id. This is how programs unpersist everything."""
        kept = [dataset for dataset in list(self._engine.persisted.values()) if dataset.level is not None]
        return {dataset.id: self._as_rdd(LazyDataset.of(self._engine, dataset)) for dataset in kept}

    def isStopped(self) -> bool:
        return self._engine.driver.stopped

    def maxNumConcurrentTasks(self, profile: object = None) -> int:
        engine = self._engine
        demand = (isinstance(profile, int) and engine.demands.get(profile)) or default_demand(engine.settings)
        return engine.driver.capacity(demand) or engine.default_parallelism * WHOLE // demand.cpus

    def resourceProfileManager(self) -> _Profiles:
        return _Profiles()


class _Profiles(_JavaObject):
    _spelled = "sc._jsc.sc().resourceProfileManager()"

    def resourceProfileFromId(self, id: int) -> int:
        """Its id is all that `maxNumConcurrentTasks` needs."""
        return id
