"""The names of `pyspark.sql`. The session and Row are Emberline's, and the rest is the `sql` extra's, loaded on use.

Without the extra, the DataFrame classes can be imported but not used.
"""

from typing import Any

from emberline.api.placeholders import absent_classes
from emberline.api.sql import client
from emberline.api.sql.session import SparkSession
from emberline.api.sql.sql_context import HiveContext, SQLContext
from emberline.api.values.row import Row

_NAMES_BY_MODULE = {
    "catalog": "Catalog",
    "column": "Column",
    "dataframe": "DataFrame DataFrameNaFunctions DataFrameStatFunctions",
    "group": "GroupedData",
    "merge": "MergeIntoWriter",
    "observation": "Observation",
    "pandas.group_ops": "PandasCogroupedOps",
    "readwriter": "DataFrameReader DataFrameWriter DataFrameWriterV2",
    "types": "Geography Geometry VariantVal",
    "udf": "UDFRegistration",
    "udtf": "UDTFRegistration",
    "window": "Window WindowSpec",
}
_HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}

__all__ = ["HiveContext", "Row", "SQLContext", "SparkSession", "is_remote"]
__all__.extend(_HOMES)


def is_remote() -> bool:
    """Whether the session is only a Spark Connect client, with no `sparkContext`. It never is."""
    return False


def __getattr__(name: str) -> Any:
    if name in _HOMES and client.is_installed():
        value = getattr(client.load(f"sql.{_HOMES[name]}"), name)
    elif name in _HOMES:
        value = absent_classes(name, client.missing)[name]
    elif name == "classproperty":  # the client takes it from `pyspark.sql.session`
        value = client.borrow("sql.session", name)
    elif not name.startswith("_") and client.find_spec(f"pyspark.sql.{name}"):
        value = client.load(f"sql.{name}")
    else:
        raise AttributeError(f"module 'pyspark.sql' has no attribute {name!r}")
    return globals().setdefault(name, value)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
