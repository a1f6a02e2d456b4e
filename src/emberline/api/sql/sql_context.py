"""SQLContext, which came before SparkSession. It hands everything on to one."""

from __future__ import annotations

from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self

from emberline.api.placeholders import Partial
from emberline.api.sql.conf import NOT_GIVEN
from emberline.api.sql.session import SparkSession

if TYPE_CHECKING:
    from emberline.api.context import SparkContext

_IN_SESSION = {
    name: name for name in ("createDataFrame", "range", "readStream", "sql", "streams", "table", "udf", "udtf")
}
_IN_SESSION |= {name: f"catalog.{name}" for name in ("cacheTable", "clearCache", "refreshTable", "uncacheTable")}
_IN_SESSION |= {
    "createExternalTable": "catalog.createTable",
    "dropTempTable": "catalog.dropTempView",
    "registerFunction": "udf.register",
}


class SQLContext(Partial):
    """Older RDD programs often make one and never use it."""

    def __init__(
        self, sparkContext: SparkContext, sparkSession: SparkSession | None = None, jsqlContext: Any = None
    ) -> None:
        self._sc = sparkContext
        self.sparkSession = sparkSession or SparkSession.getActiveSession() or SparkSession(sparkContext)

    @classmethod
    def getOrCreate(cls, sc: SparkContext) -> Self:
        return cls(sc)

    def newSession(self) -> Self:
        return type(self)(self._sc, self.sparkSession.newSession())

    @property
    def read(self) -> Any:
        return self.sparkSession.read

    def setConf(self, key: str, value: bool | int | str) -> None:
        self.sparkSession.conf.set(key, value)

    def getConf(self, key: str, defaultValue: str | None = NOT_GIVEN) -> str | None:
        return self.sparkSession.conf.get(key, defaultValue)

    def registerDataFrameAsTable(self, df: Any, tableName: str) -> None:
        df.createOrReplaceTempView(tableName)

    def tables(self, dbName: str | None = None) -> Any:
        quoted = "" if dbName is None else f" IN `{dbName.replace('`', '``')}`"
        return self.sparkSession.sql(f"SHOW TABLES{quoted}")

    def tableNames(self, dbName: str | None = None) -> list[str]:
        return [table.name for table in self.sparkSession.catalog.listTables(dbName)]

    def __getattr__(self, name: str) -> Any:
        return attrgetter(_IN_SESSION[name])(self.sparkSession) if name in _IN_SESSION else super().__getattr__(name)


class HiveContext(SQLContext):
    """As SQLContext."""
