"""Caches some pairs and then groups them. The second job's tasks go to the executors that hold the blocks.

emberline submit examples/cache_then_group.py [RECORDS]
"""

import sys

from pyspark import SparkContext

records = int(sys.argv[1]) if len(sys.argv) > 1 else 2_000_000

with SparkContext(appName="cache then group") as sc:
    pairs = sc.parallelize(range(records), 8).map(lambda n: (n % 5, n)).setName("pairs").cache()
    print(f"{pairs.count()} pairs cached")
    sizes = pairs.groupByKey().mapValues(len)
    print(sorted(sizes.collect()))
    print(sizes.toDebugString().decode())
