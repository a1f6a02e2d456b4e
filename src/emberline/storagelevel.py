"""The names of `pyspark.storagelevel`."""

from emberline.api.values.storage_level import StorageLevel

__all__ = ["StorageLevel"]
