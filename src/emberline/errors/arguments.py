"""PySpark raises these once a SparkSession exists, and a Py4JJavaError before. So here they are both."""

from emberline.errors.engine import Py4JJavaError
from emberline.errors.pyspark import PySparkException


class IllegalArgumentException(PySparkException, Py4JJavaError):
    """An argument has a value that the engine cannot use."""


class NumberFormatException(IllegalArgumentException):
    """A text is not a number."""
