import resource
import sys

import pytest

from emberline import SparkConf, SparkContext, StorageLevel


def peak_mib(_):
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


@pytest.mark.slow
def test_caching_far_beyond_memory_keeps_an_executor_within_half_as_much_again():
    with SparkContext("local[1]", conf=SparkConf().set("spark.executor.memory", "256m")) as sc:
        for level, count, partitions, record in [
            (StorageLevel.MEMORY_ONLY, 3_000_000, 6, lambda n: (f"key{n}", f"{n:0100}")),
            (StorageLevel.MEMORY_AND_DISK, 500_000, 1, lambda n: {"id": n, "tags": [f"{n:01000}"]}),
            (StorageLevel.MEMORY_AND_DISK_DESER, 5_000, 8, lambda n: bytes([n % 256]) * 100_000),
        ]:
            cached = sc.range(count, numSlices=partitions).map(record).persist(level)
            assert [cached.count(), cached.count()] == [count, count]
            assert sc.range(1).map(peak_mib).first() < 384, level
