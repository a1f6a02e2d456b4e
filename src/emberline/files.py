"""The names of `pyspark.files`."""

from emberline.api.spark_files import SparkFiles

__all__ = ["SparkFiles"]
