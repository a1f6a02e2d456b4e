"""The names of `pyspark.files`."""

from emberline.api.tasks.spark_files import SparkFiles

__all__ = ["SparkFiles"]
