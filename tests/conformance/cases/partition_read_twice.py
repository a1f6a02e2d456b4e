"""A list that one mapPartitions returns reaches the next as that list, which may be read twice."""

import numpy as np

from pyspark import SparkContext


def attempt(label, f, marker=None):
    try:
        print(label, "->", f())
    except Exception as e:
        named = marker and marker in type(e).__name__ + str(e)
        print(label, "-> FAILS" + (f" ({marker})" if named else ""))


sc = SparkContext("local[2]", "partition_read_twice")


def shares(part):
    total = sum(part)
    return [x / total for x in part]


def centred(part):
    low = min(part)
    for x in part:
        yield x - low


rdd = sc.parallelize([3, 1, 4, 2, 2, 4], 2)
attempt("after list", lambda: rdd.mapPartitions(list).mapPartitions(shares).collect())
attempt("after sorted", lambda: rdd.mapPartitions(sorted).mapPartitions(centred).collect())
attempt("over a range", lambda: sc.parallelize(range(1, 7), 2).mapPartitions(centred).collect())
attempt("len", lambda: rdd.mapPartitions(lambda p: [x + 1 for x in p]).mapPartitions(lambda p: [len(p)]).collect())
attempt(
    "an array's method",
    lambda: rdd.mapPartitions(lambda p: np.array(list(p))).mapPartitions(lambda a: [int(a.sum())]).collect(),
)
sc.stop()
