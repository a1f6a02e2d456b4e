"""The names of `pyspark.storagelevel`."""

from emberline.api.storage_level import StorageLevel

__all__ = ["StorageLevel"]
