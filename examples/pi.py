"""SparkPi: estimates pi from the share of random points that fall inside a circle.

emberline submit examples/pi.py [PARTITIONS]
"""

import sys
from operator import add
from random import random

from pyspark import SparkContext


def inside(_):
    x, y = random() * 2 - 1, random() * 2 - 1
    return 1 if x * x + y * y <= 1 else 0


partitions = int(sys.argv[1]) if len(sys.argv) > 1 else 8
points = 500_000 * partitions

with SparkContext(appName="SparkPi") as sc:
    hits = sc.parallelize(range(points), partitions).map(inside).reduce(add)
    print(f"Pi is roughly {4 * hits / points:.4f}")
