"""SparkSession, as far as RDD programs use it: to get a context, to hold settings, and to read lines of text."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

from emberline.api.conf import SparkConf
from emberline.api.context import SparkContext, active_context
from emberline.api.placeholders import Partial
from emberline.config.catalog import all_settings
from emberline.errors import AnalysisException, PySparkRuntimeError, SparkNoSuchElementException, outside_core

if TYPE_CHECKING:
    from emberline.api.sql.text_reader import DataFrameReader

_NOT_GIVEN: Any = object()


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


class RuntimeConfig:
    """`spark.conf`: the context's settings, under whatever this session has set since."""

    def __init__(self, context: SparkContext) -> None:
        self._context = context
        self._own: dict[str, str] = {}

    @property
    def getAll(self) -> dict[str, str]:
        return dict(self._context.getConf().getAll()) | self._own

    def get(self, key: str, default: str | None = _NOT_GIVEN) -> str | None:
        """The value of `key`. With no `default`, a key that was never set is an error."""
        value = self.getAll.get(key, default)
        if value is _NOT_GIVEN:
            raise SparkNoSuchElementException(f"{key} is not set.", errorClass="SQL_CONF_NOT_FOUND")
        return value

    def set(self, key: str, value: str | int | bool) -> None:
        """Keep a value for `get`. The engine's own settings are fixed once the context has started."""
        if key in all_settings() and not key.startswith("spark.hadoop."):
            raise AnalysisException(
                f"{key} cannot be changed in a running session. Set it with SparkSession.builder.config.",
                errorClass="CANNOT_MODIFY_CONFIG",
            )
        self._own[key] = _text(value)

    def unset(self, key: str) -> None:
        self._own.pop(key, None)

    def isModifiable(self, key: str) -> bool:
        return key.startswith("spark.sql.")


class _FreshBuilder:
    """`SparkSession.builder` is a new Builder each time, so one use leaves no options behind for the next."""

    def __get__(self, instance: object, owner: type[SparkSession]) -> SparkSession.Builder:
        return owner.Builder()


class SparkSession(Partial):
    """The usual way in: `SparkSession.builder.getOrCreate().sparkContext`."""

    class Builder:
        """Gathers settings for `getOrCreate`."""

        def __init__(self) -> None:
            self._options: dict[str, str] = {}

        def config(
            self,
            key: str | None = None,
            value: object = None,
            conf: SparkConf | None = None,
            *,
            map: Mapping[str, object] | None = None,
        ) -> Self:
            """Set one key, or all those of a SparkConf or a dict."""
            pairs = conf.getAll() if conf is not None else map.items() if map is not None else [(key, value)]
            self._options |= {str(name): _text(setting) for name, setting in pairs if setting is not None}
            return self

        def master(self, master: str) -> Self:
            return self.config("spark.master", master)

        def appName(self, name: str) -> Self:
            return self.config("spark.app.name", name)

        def enableHiveSupport(self) -> Self:
            """Accepted, because RDD programs often carry it along. It changes nothing."""
            return self

        def remote(self, url: str) -> NoReturn:
            raise outside_core("Spark Connect (SparkSession.builder.remote)")

        def getOrCreate(self) -> SparkSession:
            """The running session, or a new one. Options reach the engine only if this starts the context."""
            with SparkSession._lock:
                session = SparkSession.getActiveSession() or self.create()
                session.conf._own |= self._options
                return session

        def create(self) -> SparkSession:
            """A new session, on the running context if there is one."""
            conf = SparkConf().setAll(self._options.items())
            conf.setIfMissing("spark.app.name", "pyspark-shell")
            return SparkSession(SparkContext.getOrCreate(conf), options=self._options)

    builder = _FreshBuilder()

    _lock = threading.RLock()
    _default: ClassVar[SparkSession | None] = None

    def __init__(
        self, sparkContext: SparkContext, jsparkSession: Any = None, options: Mapping[str, object] = {}
    ) -> None:
        self.sparkContext = self._sc = sparkContext
        self.conf = RuntimeConfig(sparkContext)
        self.conf._own |= {key: _text(value) for key, value in options.items()}
        if SparkSession.getActiveSession() is None:
            SparkSession._default = self

    @classmethod
    def getActiveSession(cls) -> SparkSession | None:
        """The first session of the running context, or None."""
        session = SparkSession._default
        return session if session and session.sparkContext is active_context() else None

    @classmethod
    def active(cls) -> SparkSession:
        """Like `getActiveSession`, but having none is an error."""
        if session := cls.getActiveSession():
            return session
        raise PySparkRuntimeError(
            "No session is running. Start one with SparkSession.builder.getOrCreate().",
            errorClass="NO_ACTIVE_OR_DEFAULT_SESSION",
        )

    def newSession(self) -> SparkSession:
        """A session with a `conf` of its own, on the same context."""
        return type(self)(self.sparkContext)

    @property
    def version(self) -> str:
        return self.sparkContext.version

    @property
    def read(self) -> DataFrameReader:
        """For `read.text(path).rdd`."""
        from emberline.api.sql.text_reader import DataFrameReader

        return DataFrameReader(self.sparkContext)

    def __getattr__(self, name: str) -> Any:
        """As in PySpark, the ways into the JVM are the context's."""
        return getattr(self.sparkContext, name) if name in ("_jvm", "_jsc") else super().__getattr__(name)

    def stop(self) -> None:
        """Stop the context."""
        self.sparkContext.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exc_type: object, exc_val: object, exc_tb: object) -> None:
        self.stop()


class SQLContext(Partial):
    """What came before SparkSession. Older RDD programs often make one and never use it."""

    def __init__(
        self, sparkContext: SparkContext, sparkSession: SparkSession | None = None, jsqlContext: Any = None
    ) -> None:
        self.sparkSession = sparkSession or SparkSession.getActiveSession() or SparkSession(sparkContext)

    @classmethod
    def getOrCreate(cls, sc: SparkContext) -> Self:
        return cls(sc)

    @property
    def read(self) -> DataFrameReader:
        return self.sparkSession.read


class HiveContext(SQLContext):
    """As SQLContext."""
