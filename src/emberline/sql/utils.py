"""The names of `pyspark.sql.utils`, where older programs find the exceptions."""

from emberline.errors import AnalysisException, IllegalArgumentException, ParseException, PythonException
from emberline.sql import is_remote

__all__ = ["AnalysisException", "IllegalArgumentException", "ParseException", "PythonException", "is_remote"]
