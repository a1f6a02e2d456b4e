"""Start, run one small job, stop. compare.py times this whole process, under the name `startup`."""

import sys
from operator import add

from pyspark import SparkContext

with SparkContext(f"local[{sys.argv[1]}]", "one job") as sc:
    print(sorted(sc.parallelize(range(100), 2).map(lambda x: (x % 5, x)).reduceByKey(add).collect()))
