"""The names of `pyspark.sql`. The session and Row work; the DataFrame classes can be imported but not used."""

from emberline.api.placeholders import absent_classes
from emberline.api.sql.session import HiveContext, SparkSession, SQLContext
from emberline.api.values.row import Row

_ABSENT = absent_classes(
    "Catalog Column DataFrame DataFrameNaFunctions DataFrameReader DataFrameStatFunctions DataFrameWriter "
    "DataFrameWriterV2 GroupedData Observation UDFRegistration Window WindowSpec"
)
globals().update(_ABSENT)

__all__ = ["HiveContext", "Row", "SQLContext", "SparkSession", "is_remote"]
__all__.extend(_ABSENT)


def is_remote() -> bool:
    """Whether the session is a Spark Connect client. It never is."""
    return False
