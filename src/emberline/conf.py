"""The names of `pyspark.conf`."""

from emberline.api.conf import SparkConf

__all__ = ["SparkConf"]
