"""What is known of how an RDD's keys are placed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from emberline.shuffle.placement import reducer_of


class Partitioner:
    """Two RDDs with equal partitioners keep equal keys in the same partition, so they join without a shuffle."""

    def __init__(self, numPartitions: int, partitionFunc: Callable[[Any], int]) -> None:
        self.numPartitions = numPartitions
        self.partitionFunc = partitionFunc

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Partitioner) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return self.numPartitions

    def __call__(self, k: Any) -> int:
        return reducer_of(self.partitionFunc, self.numPartitions, k)


def partition_count(value: Any, name: str = "numPartitions") -> int:
    """`value` as a number of partitions."""
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if value < 1:
        raise ValueError(f"{name} must be positive, not {value}.")
    return int(value)
