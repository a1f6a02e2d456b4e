"""When is a closure's variable read: at definition, at cache()/shuffle, or at the action?"""

from pyspark import SparkContext

sc = SparkContext("local[2]", "closure_capture_time")


def build(step):
    rdd = sc.parallelize(range(6), 2)
    for bad in (1, 2, 3):
        rdd = step(rdd.filter(lambda x: x != bad))
    return sorted(rdd.collect())


print("loop:", build(lambda r: r))
print("loop + cache:", build(lambda r: r.cache()))
print("loop + distinct:", build(lambda r: r.distinct()))
factor = 2
scaled = sc.parallelize([1, 2], 1).map(lambda x: x * factor)
first = scaled.collect()
factor = 10
print("collect, rebind, collect, sum:", first, scaled.collect(), scaled.sum())
sc.stop()
