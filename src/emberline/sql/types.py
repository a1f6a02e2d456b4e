"""The names of `pyspark.sql.types`. Without the `sql` extra, the schema classes can be imported but not used."""

from typing import Any

from emberline.api.placeholders import absent_classes
from emberline.api.sql import client
from emberline.api.values.row import Row
from emberline.api.values.row import _create_row as _create_row

_ABSENT = absent_classes(
    "ArrayType BinaryType BooleanType ByteType CharType DataType DateType DecimalType DoubleType FloatType IntegerType "
    "LongType MapType NullType ShortType StringType StructField StructType TimestampType VarcharType "
    "AtomicType CalendarIntervalType DayTimeIntervalType FractionalType IntegralType NumericType TimestampNTZType "
    "TimeType UserDefinedType VariantType YearMonthIntervalType",
    client.missing,
)

__all__ = ["Row"]
__all__.extend(_ABSENT)


def __getattr__(name: str) -> Any:
    if client.is_installed() and not name.startswith("__"):
        return getattr(client.load("sql.types"), name)
    if name in _ABSENT:
        return _ABSENT[name]
    raise AttributeError(f"module 'pyspark.sql.types' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_ABSENT})
