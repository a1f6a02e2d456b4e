"""`spark.conf`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from emberline.api.sql import client
from emberline.config.catalog import all_settings
from emberline.config.sql import EXCHANGE_DIR
from emberline.errors import AnalysisException, PySparkException, SparkNoSuchElementException

if TYPE_CHECKING:
    from emberline.api.context import SparkContext

NOT_GIVEN: Any = object()

_SQL = "spark.sql."
_DEFAULTS = {"spark.sql.shuffle.partitions": "200"}  # RDD programs read it, and need start no server for that


def as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


class RuntimeConfig:
    """The context's settings, under whatever this session has set since. The server has those of `spark.sql.*` too."""

    def __init__(self, context: SparkContext, server: Callable[[bool], Any] = lambda start: None) -> None:
        """`server` gives the server's own `conf`. Unless it is told to start one, that may be None."""
        self._context = context
        self._server = server
        self._own: dict[str, str] = {}

    @property
    def getAll(self) -> dict[str, str]:
        return dict(self._context.getConf().getAll()) | self._own

    def get(self, key: str, default: str | None = NOT_GIVEN) -> str | None:
        """The value of `key`. With no `default`, a key that has no value is an error."""
        value = self.getAll.get(key, default)
        if value is NOT_GIVEN:
            value = _DEFAULTS.get(key) or self._servers_default(key)
            if value is None:
                raise SparkNoSuchElementException(f"{key} is not set.", errorClass="SQL_CONF_NOT_FOUND")
        return value

    def set(self, key: str, value: str | int | bool) -> None:
        """The engine's own settings are fixed once the context has started."""
        if key in all_settings() and not key.startswith("spark.hadoop.") and key != EXCHANGE_DIR.key:
            raise AnalysisException(
                f"{key} cannot be changed in a running session. Set it with SparkSession.builder.config.",
                errorClass="CANNOT_MODIFY_CONFIG",
            )
        if key.startswith(_SQL) and (server := self._server(False)):
            server.set(key, as_text(value))
        self._own[key] = as_text(value)

    def unset(self, key: str) -> None:
        if key.startswith(_SQL) and (server := self._server(False)):
            server.unset(key)
        self._own.pop(key, None)

    def isModifiable(self, key: str) -> bool:
        return key.startswith(_SQL)

    def _update(self, options: dict[str, str]) -> None:
        """For a builder's options, of which those that cannot be changed have no effect."""
        self._own |= options
        if server := self._server(False):
            server._set_all({key: value for key, value in options.items() if key.startswith(_SQL)}, silent=True)

    def _servers_default(self, key: str) -> str | None:
        if not key.startswith(_SQL) or not client.is_installed():
            return None
        server = self._server(True)
        try:
            value: str | None = server.get(key)
        except PySparkException:
            return None
        return value
