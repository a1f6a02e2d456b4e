"""How a dataset is written in `repr` and `toDebugString`.

A label starts with the Spark class whose work the dataset does, because people and their tests look for those names.
"""

from emberline.lineage.dataset import Dataset

_SPARK_CLASSES = {
    "ListDataset": "ParallelCollectionRDD",
    "RangeDataset": "PythonRDD+ParallelCollectionRDD",  # PySpark has an empty collection, and a step that fills it
    "FileDataset": "HadoopRDD",
    "Pipeline": "PythonRDD",
    "Shuffled": "ShuffledRDD",
    "Union": "UnionRDD",
    "AlignedUnion": "PartitionerAwareUnionRDD",
    "Coalesced": "CoalescedRDD",
    "Zipped": "ZippedPartitionsRDD2",
    "Cartesian": "CartesianRDD",
}


def label(dataset: Dataset) -> str:
    """Such as `PythonRDD[3] (map > filter) at filter at app.py:7`."""
    kind = _SPARK_CLASSES.get(type(dataset).__name__, "RDD") if dataset.num_partitions else "EmptyRDD"
    return f"{kind}[{dataset.id}] ({dataset.node.name}) at {dataset.node.call_site}"
