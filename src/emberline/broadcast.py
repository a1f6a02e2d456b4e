"""The names of `pyspark.broadcast`."""

from emberline.api.tasks.broadcast import Broadcast

__all__ = ["Broadcast"]
