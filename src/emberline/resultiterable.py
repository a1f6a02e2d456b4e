"""The names of `pyspark.resultiterable`."""

from emberline.records.groups import ResultIterable

__all__ = ["ResultIterable"]
