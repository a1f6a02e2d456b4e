"""Settings of [DataFrames](dataframes.md). Keys that start with `spark.sql.` are passed on to their engine."""

from emberline.config.parsers import boolean
from emberline.config.setting import Setting

REMOTE: Setting[str | None] = Setting(
    "spark.remote",
    str,
    None,
    "`sc://HOST:PORT` of the Sail or Spark Connect server that runs DataFrames.",
    shown="`SPARK_REMOTE`, or else a Sail on the driver",
)
EXCHANGE_DIR: Setting[str | None] = Setting(
    "spark.emberline.sql.exchangeDir",
    str,
    None,
    "Folder or bucket for the data that crosses between RDDs and DataFrames. "
    "The driver, the executors and the server must all see it.",
    shown="the driver's scratch folder",
)
KEEP_ORDER = Setting(
    "spark.emberline.sql.keepOrder",
    boolean,
    True,
    "Have the driver's Sail use one core for a query whose result shows the order of its input.",
)
