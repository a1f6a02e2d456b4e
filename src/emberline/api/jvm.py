"""Stand-ins for `sc._jvm` and `sc._jsc`: the few idioms that RDD programs use them for, and one error for the rest."""

from __future__ import annotations

from typing import Any, NoReturn, Protocol

from emberline.api.conf import launch_defaults
from emberline.api.log_levels import LEVELS, Log4jLevel, Log4jLogger, set_log_level
from emberline.config.setting import Settings
from emberline.errors.scope import UnsupportedAttributeError, outside_core

__all__ = ["JavaContext", "Jvm", "set_log_level"]

_HADOOP = "spark.hadoop."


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
    "java.lang.System.getProperty": launch_defaults.get,
    "System.getProperty": launch_defaults.get,
}


class Jvm:
    """A dotted path into the JVM. As with Py4J, any name may be spelled; calling one that is not offered fails."""

    def __init__(self, path: str = "") -> None:
        self._path = path

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        path = f"{self._path}.{name}" if self._path else name
        return _MEMBERS.get(path) or Jvm(path)

    def __call__(self, *arguments: object) -> NoReturn:
        raise outside_core(f"JVM access (sc._jvm.{self._path})")


class _JavaObject:
    _spelled: str

    def __getattr__(self, name: str) -> Any:
        raise outside_core(f"JVM access ({self._spelled}.{name})", UnsupportedAttributeError)


class _Context(Protocol):
    _settings: Settings


class JavaContext(_JavaObject):
    """`sc._jsc`, for its Hadoop configuration."""

    _spelled = "sc._jsc"

    def __init__(self, sc: _Context) -> None:
        self._hadoop = HadoopConfiguration(sc._settings.raw)

    def hadoopConfiguration(self) -> HadoopConfiguration:
        return self._hadoop


class HadoopConfiguration(_JavaObject):
    """A view of the application's `spark.hadoop.*` settings, without the prefix."""

    _spelled = "sc._jsc.hadoopConfiguration()"

    def __init__(self, values: dict[str, str]) -> None:
        self._values = values

    def get(self, name: str, default: str | None = None) -> str | None:
        return self._values.get(_HADOOP + name, default)

    def set(self, name: str, value: object) -> None:
        self._values[_HADOOP + name] = str(value).lower() if isinstance(value, bool) else str(value)

    setBoolean = setInt = setLong = set

    def unset(self, name: str) -> None:
        self._values.pop(_HADOOP + name, None)
