"""SparkConf: the settings that a program hands to its context."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self, overload

from emberline.errors import PySparkRuntimeError

if TYPE_CHECKING:
    from emberline.config.inherited import Inherited

launch_defaults: dict[str, str] = {}
"""What Spark keeps in JVM system properties: filled by `emberline submit`, `inherit` and `setSystemProperty`."""

_inherited: dict[str, Inherited] | None = None


def inherit(*, submit_args: bool = True, spark_defaults: bool = True) -> dict[str, str]:
    """`launch_defaults`, after adding what the environment gives.

    The environment is read once, at the point where PySpark would start its JVM. A program may set it until then.
    """
    global _inherited
    if _inherited is None:
        _inherited = {}
        arguments = os.environ.get("PYSPARK_SUBMIT_ARGS", "") if submit_args else ""
        if arguments or os.environ.get("SPARK_CONF_DIR") or os.environ.get("SPARK_HOME"):
            from emberline.config.inherited import read

            _inherited = {key: it for key, it in read(arguments, spark_defaults).items() if key not in launch_defaults}
            launch_defaults.update({key: it.value for key, it in _inherited.items()})
    return launch_defaults


def drop_inherited(conf: SparkConf, error: Exception) -> bool:
    """Take out of `conf` the inherited settings that caused `error`, and say whether there were any."""
    if not _inherited:
        return False
    from emberline.config.inherited import blamed

    keys = blamed(error, {key: it for key, it in _inherited.items() if conf.get(key) == it.value})
    for key in keys:
        del conf._conf[key]
    return bool(keys)


class SparkConf:
    """Settings as strings under `spark.*` keys. Setters return the object, so calls can be chained.

    With `loadDefaults`, it starts from the `spark.*` settings of the command line and of `spark-defaults.conf`.

    >>> SparkConf(loadDefaults=False).setMaster("local[2]").set("spark.task.maxFailures", 2).getAll()
    [('spark.master', 'local[2]'), ('spark.task.maxFailures', '2')]
    """

    def __init__(self, loadDefaults: bool = True, _jvm: Any = None, _jconf: Any = None) -> None:
        self._conf: dict[str, str] = {}
        if loadDefaults:
            self.setAll((key, value) for key, value in launch_defaults.items() if key.startswith("spark."))

    def set(self, key: str, value: Any) -> Self:
        """Set `key` to `str(value)`."""
        self._conf[key] = str(value)
        return self

    def setIfMissing(self, key: str, value: Any) -> Self:
        """Set `key` unless it has a value already."""
        return self if key in self._conf else self.set(key, value)

    def setAll(self, pairs: Iterable[tuple[str, Any]]) -> Self:
        """Set each (key, value) pair."""
        for key, value in pairs:
            self.set(key, value)
        return self

    def setMaster(self, value: str) -> Self:
        """Choose where executors run, such as `local[4]`."""
        return self.set("spark.master", value)

    def setAppName(self, value: str) -> Self:
        """Name the application in the UI and the event log."""
        return self.set("spark.app.name", value)

    def setSparkHome(self, value: str) -> Self:
        """Record `spark.home`. Emberline itself has no use for it."""
        return self.set("spark.home", value)

    def setExecutorEnv(
        self, key: str | None = None, value: str | None = None, pairs: Iterable[tuple[str, str]] | None = None
    ) -> Self:
        """Set one environment variable in the executors, or several as `pairs`."""
        if (key is None) == (pairs is None):
            raise PySparkRuntimeError(
                "Give setExecutorEnv either a key and a value, or pairs.", errorClass="KEY_VALUE_PAIR_REQUIRED"
            )
        variables = [(key, value)] if pairs is None else pairs
        return self.setAll((f"spark.executorEnv.{name}", text) for name, text in variables)

    @overload
    def get(self, key: str, defaultValue: None = None) -> str | None: ...
    @overload
    def get(self, key: str, defaultValue: str) -> str: ...
    def get(self, key: str, defaultValue: str | None = None) -> str | None:
        """The value of `key`, or `defaultValue` if it was not set."""
        return self._conf.get(key, defaultValue)

    def getAll(self) -> list[tuple[str, str]]:
        """Every (key, value) pair that was set."""
        return list(self._conf.items())

    def contains(self, key: str) -> bool:
        """Whether `key` was set."""
        return key in self._conf

    def toDebugString(self) -> str:
        """One `key=value` line for each setting, sorted by key."""
        return "\n".join(f"{key}={value}" for key, value in sorted(self._conf.items()))
