"""Runs each by-key operation on far more data than an executor has memory, and prints the executors' peak.

    python benchmarks/beyond_memory.py [--data-mb 1500] [--executor-mb 256] [--record-bytes 200] [NAME...]

All the data goes to two reducers. Each answer is checked. The peak is the kernel's high-water mark of resident memory.
"""

import argparse
import os
import resource
import sys
from operator import add

from emberline import BarrierTaskContext, SparkConf, SparkContext, StorageLevel

REDUCERS = 2


def scramble(i):
    return i * 2654435761 % 4294967291


def is_ordered(keys):
    previous = next(keys)
    yield all(previous <= (previous := key) for key in keys)


def sort(data, n):
    keys = data.map(lambda kv: (scramble(kv[0]), kv[1])).sortByKey(numPartitions=REDUCERS).keys()
    return all(keys.mapPartitions(is_ordered).collect()) and keys.count() == n


def group(data, n):
    groups = data.map(lambda kv: (kv[0] // 10, kv[1])).groupByKey(REDUCERS)
    return groups.values().map(len).sum() == n


def group_unorderable_keys(data, n):
    keyed = data.map(lambda kv: ([None, frozenset({kv[0] % 999}), kv[0] % 999, str(kv[0] % 999)][kv[0] % 4], kv[1]))
    return keyed.groupByKey(REDUCERS).map(lambda kv: (1, len(kv[1]))).reduce(pair_sum) == (1 + 3 * 999, n)


def group_one_huge_key(data, n):
    groups = data.map(lambda kv: (0 if kv[0] % 10 else kv[0], kv[1])).groupByKey(REDUCERS)
    return groups.values().map(lambda values: sum(1 for _ in values)).sum() == n


def combine(data, n):
    return data.mapValues(lambda v: (1, v)).reduceByKey(max, REDUCERS).map(lambda kv: kv[1][0]).sum() == n


def distinct(data, n):
    return data.values().distinct(REDUCERS).count() == n


def join(data, n):
    halves = [data.filter(lambda kv, r=r: kv[0] % 2 == r).map(lambda kv: (kv[0] // 2, kv[1])) for r in (0, 1)]
    return halves[0].join(halves[1], REDUCERS).count() == n // 2


def join_one_huge_key(data, n):
    return data.map(lambda kv: (0, kv[1])).join(data.context.parallelize([(0, "x")]), REDUCERS).count() == n


def cache_then_group(data, n):
    return data.persist(StorageLevel.MEMORY_AND_DISK).count() == n and group(data, n)


def pair_sum(a, b):
    return tuple(map(add, a, b))


OPERATIONS = {
    operation.__name__: operation
    for operation in (
        sort,
        group,
        group_unorderable_keys,
        group_one_huge_key,
        combine,
        distinct,
        join,
        join_one_huge_key,
        cache_then_group,
    )
}


def own_peak_mb(_):
    BarrierTaskContext.get().barrier()  # one task on each executor
    yield resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def measure(name, data_mb, executor_mb, record_bytes=200):
    """The largest peak of any executor, in MB."""
    n = data_mb * (1 << 20) // record_bytes // 2 * 2
    with SparkContext("local[2]", name, conf=SparkConf().set("spark.executor.memory", f"{executor_mb}m")) as sc:
        data = sc.range(n, numSlices=4).map(lambda i: (i, os.urandom(record_bytes)))
        if not OPERATIONS[name](data, n):
            raise AssertionError(f"{name} gave a wrong answer")
        return max(sc.range(2, numSlices=2).barrier().mapPartitions(own_peak_mb).collect())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(OPERATIONS))
    parser.add_argument("--data-mb", type=int, default=1500)
    parser.add_argument("--executor-mb", type=int, default=256)
    parser.add_argument("--record-bytes", type=int, default=200)
    options = parser.parse_args()
    for name in options.names or OPERATIONS:
        peak = measure(name, options.data_mb, options.executor_mb, options.record_bytes)
        print(f"{name:24} {peak:5.0f} MB  {peak / options.executor_mb:.2f} times spark.executor.memory", flush=True)


if __name__ == "__main__":
    main()
