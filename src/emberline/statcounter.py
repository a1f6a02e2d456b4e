"""The names of `pyspark.statcounter`."""

from emberline.api.values.stat_counter import StatCounter

__all__ = ["StatCounter"]
