"""The names that a prompt or a notebook starts with. As with `pyspark.shell`, importing this starts a context."""

from typing import Any

from emberline.compat import install_as_pyspark

install_as_pyspark()

from emberline.api.conf import inherit  # noqa: E402
from emberline.sql import SparkSession, SQLContext  # noqa: E402

__all__ = ["SparkSession", "sc", "spark", "sql", "sqlContext"]

inherit().setdefault("spark.app.name", "PySparkShell")
spark = SparkSession.builder.getOrCreate()
sc = spark.sparkContext
sqlContext = SQLContext(sc, spark)


def sql(*args: Any, **kwargs: Any) -> Any:
    """Short for `spark.sql`."""
    return spark.sql(*args, **kwargs)
