"""Changing records in a task must not change the cache, the source or a broadcast."""

from pyspark import SparkContext

sc = SparkContext("local[2]", "mutate_records")


def bump(rec):
    rec["n"] += 1
    return rec["n"]


source = [{"n": 0} for _ in range(4)]
cached = sc.parallelize(source, 2).map(lambda r: r).cache()
print("cached, three passes:", [cached.map(bump).sum() for _ in range(3)])
source.append({"n": 9})
print("source changed after parallelize:", cached.count(), source[0])
shared = sc.broadcast({"n": 0})
passes = [sc.parallelize([0, 0], 2).map(lambda _: bump(shared.value)).collect() for _ in range(4)]
print("broadcast is pristine in each task:", all(n == 1 for p in passes for n in p), "driver:", shared.value)
sc.stop()
