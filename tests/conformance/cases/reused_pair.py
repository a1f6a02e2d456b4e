"""A by-key operation takes a pair apart before the next is made, so one list may serve for every pair."""

from operator import add

from pyspark import SparkContext

sc = SparkContext("local[2]", "reused_pair")


def pairs(records):
    pair = [None, None]
    for x in records:
        pair[0], pair[1] = x % 3, x
        yield pair


rdd = sc.range(12, numSlices=1).mapPartitions(pairs)
names = sc.parallelize([(0, "a"), (1, "b"), (2, "c")], 1)
print("reduceByKey:", sorted(rdd.reduceByKey(add).collect()))
print("groupByKey:", sorted(rdd.groupByKey().mapValues(sorted).collect()))
print("partitionBy:", sorted(rdd.partitionBy(2).values().collect()))
print("join:", sorted(rdd.join(names).values().collect()))
sc.stop()
