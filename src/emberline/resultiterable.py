"""The names of `pyspark.resultiterable`."""

from emberline.api.result_iterable import ResultIterable

__all__ = ["ResultIterable"]
