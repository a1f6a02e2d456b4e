"""The names of `pyspark.rdd`."""

from emberline.api.rdd import RDD, PipelinedRDD, RDDBarrier
from emberline.api.values.approximate import BoundedFloat
from emberline.api.values.partitioner import Partitioner
from emberline.shuffle.hashing import portable_hash

__all__ = ["RDD", "BoundedFloat", "Partitioner", "PipelinedRDD", "RDDBarrier", "portable_hash"]
