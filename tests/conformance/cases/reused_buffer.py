"""An action takes each record before the next is made, so a function may fill and return one buffer again and again."""

from operator import add

import numpy as np

from pyspark import SparkContext

sc = SparkContext("local[2]", "reused_buffer")
buffer = np.zeros(2)


def gradient(x):
    np.multiply([1.0, 2.0], x, out=buffer)
    return buffer


def running(records):
    total = np.zeros(1)
    for x in records:
        total += x
        yield total


for size in (100, 10000):
    rdd = sc.range(size, numSlices=2)
    print(size, "sum:", rdd.map(gradient).sum().tolist())
    print(size, "sum after mapPartitions:", rdd.mapPartitions(running).sum().tolist())
    print(size, "fold:", rdd.map(gradient).fold(0, add).tolist())
    print(size, "mean:", rdd.map(gradient).mean().tolist())
sc.stop()
