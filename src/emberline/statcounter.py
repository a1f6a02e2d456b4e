"""The names of `pyspark.statcounter`."""

from emberline.api.stat_counter import StatCounter

__all__ = ["StatCounter"]
