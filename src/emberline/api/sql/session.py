"""SparkSession. It holds a context and settings, and reaches for a DataFrame engine only when one is first needed."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

from emberline.api.conf import SparkConf
from emberline.api.context import SparkContext, active_context
from emberline.api.placeholders import Partial
from emberline.api.sql import client
from emberline.api.sql.conf import RuntimeConfig, as_text
from emberline.config.sql import REMOTE
from emberline.errors import PySparkRuntimeError
from emberline.errors.scope import UnsupportedAttributeError

_CLIENTS_MEMBERS = (
    "addArtifact addArtifacts addTag catalog clearProgressHandlers clearTags client copyFromLocalToFs "
    "createDataFrame dataSource emptyDataFrame getTags interruptAll interruptOperation interruptTag profile range "
    "readStream registerProgressHandler removeProgressHandler removeTag sql streams table tvf udf udtf"
)
_FORWARDED = _CLIENTS_MEMBERS.split()


class _OfClass:
    """A value that is worked out each time that it is read, on the class or on an instance."""

    def __init__(self, compute: Callable[[type[SparkSession]], Any]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type[SparkSession]) -> Any:
        return self._compute(owner)


class _Forwarded:
    """A member of the client's session."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, session: SparkSession | None, owner: type) -> Any:
        return self if session is None else getattr(session._connect(f"SparkSession.{self._name}"), self._name)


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
            self._options |= {str(name): as_text(setting) for name, setting in pairs if setting is not None}
            return self

        def master(self, master: str) -> Self:
            return self.config("spark.master", master)

        def appName(self, name: str) -> Self:
            return self.config("spark.app.name", name)

        def enableHiveSupport(self) -> Self:
            """Accepted, because RDD programs often carry it along. It changes nothing."""
            return self

        def remote(self, url: str) -> Self:
            """Run DataFrames on a Sail or Spark Connect server. RDDs still run on the master."""
            if not client.is_installed():
                raise client.missing("Spark Connect (SparkSession.builder.remote)")
            return self.config(REMOTE.key, url)

        def getOrCreate(self) -> SparkSession:
            """The running session, or a new one. Options reach the engine only if this starts the context."""
            with SparkSession._lock:
                session = SparkSession.getActiveSession() or self.create()
                session.conf._update(self._options)
                return session

        def create(self) -> SparkSession:
            """A new session, on the running context if there is one."""
            conf = SparkConf().setAll(self._options.items())
            return SparkSession(SparkContext.getOrCreate(conf), options=self._options)

    builder: Builder = _OfClass(lambda cls: cls.Builder())  # type: ignore[assignment]
    _activeSession = _instantiatedSession = _OfClass(lambda cls: cls.getActiveSession())

    _lock = threading.RLock()
    _connecting = threading.RLock()
    _default: ClassVar[SparkSession | None] = None
    _connection: Any = None

    def __init__(
        self, sparkContext: SparkContext, jsparkSession: Any = None, options: Mapping[str, object] = {}
    ) -> None:
        self.sparkContext = self._sc = sparkContext
        self._conf = RuntimeConfig(sparkContext, self._servers_conf)
        self.conf._update({key: as_text(value) for key, value in options.items()})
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
    def conf(self) -> RuntimeConfig:
        return self._conf

    @property
    def version(self) -> str:
        return self.sparkContext.version

    @property
    def read(self) -> Any:
        """Without the `sql` extra, it can only `text(path).rdd`."""
        if client.is_installed():
            return self._connect().read
        from emberline.api.sql.text_reader import DataFrameReader

        return DataFrameReader(self.sparkContext)

    def __getattr__(self, name: str) -> Any:
        """As in PySpark, the ways into the JVM are the context's."""
        if name in (*_FORWARDED, "read"):  # it has raised an AttributeError, which Python has dropped
            return getattr(self._connect(f"SparkSession.{name}"), name)
        return getattr(self.sparkContext, name) if name in ("_jvm", "_jsc") else super().__getattr__(name)

    def _connect(self, needed_by: str = "A DataFrame") -> Any:
        """The client's session."""
        if not client.is_installed():
            raise client.missing(needed_by, UnsupportedAttributeError)
        self.sparkContext.engine.check_running()
        with SparkSession._connecting:
            if self._connection is None:
                from emberline.api.sql.bridge.shared import Shared

                shared = Shared.of(self.sparkContext)
                url = self.conf.get(REMOTE.key, os.environ.get("SPARK_REMOTE")) or "local"
                sail = shared.start_sail() if url.startswith("local") else None
                # Imported only now, while Sail is starting on another core.
                from emberline.api.sql.bridge.connection import Connection

                self._connection = Connection(self, shared, sail or url)
        return self._connection

    def _servers_conf(self, start: bool) -> Any:
        is_there = start or (self._connection is not None and not self._connection.is_stopped)
        return self._connect().conf if is_there else None

    def stop(self) -> None:
        """Stop the context, and with it the DataFrames' engine."""
        self.sparkContext.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exc_type: object, exc_val: object, exc_tb: object) -> None:
        self.stop()


for _name in _FORWARDED:
    setattr(SparkSession, _name, _Forwarded(_name))
