"""The names of `pyspark.broadcast`."""

from emberline.api.broadcast import Broadcast

__all__ = ["Broadcast"]
