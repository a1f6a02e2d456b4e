"""The names of `pyspark.resultiterable`."""

from emberline.records.result_iterable import ResultIterable

__all__ = ["ResultIterable"]
