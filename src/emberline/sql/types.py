"""The names of `pyspark.sql.types`. Row works; the schema classes can be imported but not used."""

from emberline.api.placeholders import absent_classes
from emberline.api.values.row import Row
from emberline.api.values.row import _create_row as _create_row

_ABSENT = absent_classes(
    "ArrayType BinaryType BooleanType ByteType CharType DataType DateType DecimalType DoubleType FloatType IntegerType "
    "LongType MapType NullType ShortType StringType StructField StructType TimestampType VarcharType"
)
globals().update(_ABSENT)

__all__ = ["Row"]
__all__.extend(_ABSENT)
