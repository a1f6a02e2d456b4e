"""Random streams in forked workers, and seeded sampling."""

import random
from pyspark import SparkContext

sc = SparkContext("local[2]", "random_in_tasks")
for name, draw in [
    ("random.random()", lambda _: random.random()),
    ("np.random.rand()", lambda _: __import__("numpy").random.rand()),
]:
    print(name, "distinct of 4:", len(set(sc.parallelize(range(4), 4).map(draw).collect())))
from random import random as rnd

print("from random import random, distinct of 4:", len(set(sc.parallelize(range(4), 4).map(lambda _: rnd()).collect())))
rdd = sc.parallelize(range(20), 2)
print("sample:", rdd.sample(False, 0.3, 7).collect(), "takeSample:", rdd.takeSample(False, 3, 7))
print("randomSplit:", [p.count() for p in rdd.randomSplit([3, 1], 7)])
sc.stop()
