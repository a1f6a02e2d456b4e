"""The names of `pyspark.context`."""

from emberline.api.conf import SparkConf
from emberline.api.context import SparkContext

__all__ = ["SparkConf", "SparkContext"]
