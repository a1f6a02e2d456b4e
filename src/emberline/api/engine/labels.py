"""How a dataset is written in `repr` and `toDebugString`.

A label starts with the Spark class whose work the dataset does, because people and their tests look for those names.
"""

from collections.abc import Callable, Sized

from emberline.api.values.storage_level import StorageLevel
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


def lineage_text(last: Dataset, cached_partitions: Callable[[int], Sized]) -> str:
    lines, seen = [], set()
    stack = [(last, 0, f"({last.num_partitions}) ")]
    while stack:
        dataset, indent, lead = stack.pop()
        lines.append(" " * indent + lead + _with_storage(dataset, cached_partitions))
        if id(dataset) in seen:
            lines[-1] += " (see above)"
            continue
        seen.add(id(dataset))
        for parent in reversed(dataset.upstream()):
            if parent in dataset.parents:
                stack.append((parent, indent + max(0, len(lead) - 4), " |  "))
            else:
                stack.append((parent, indent + 1, f"+-({parent.num_partitions}) "))
    return "\n".join(lines)


def _with_storage(dataset: Dataset, cached_partitions: Callable[[int], Sized]) -> str:
    notes = []
    if dataset.level is not None:
        notes += [str(StorageLevel._of(dataset.level)), f"CachedPartitions: {len(cached_partitions(dataset.id))}"]
    if dataset.checkpoint_folder is not None or dataset.cut_locally:
        notes.append("LocalCheckpointRDD" if dataset.cut_locally else "ReliableCheckpointRDD")
    return f"{label(dataset)} [{'; '.join(notes)}]"
