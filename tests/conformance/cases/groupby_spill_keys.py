"""groupByKey (and so join/cogroup) must give the same groups whether or not it spills."""

import random, sys
from pyspark import SparkConf, SparkContext


def attempt(label, f, marker=None):
    try:
        print(label, "->", f())
    except Exception as e:
        named = marker and marker in type(e).__name__ + str(e)
        print(label, "-> FAILS" + (f" ({marker})" if named else ""))


def basket(i):  # sets are only partly ordered, so sorting does not bring equal keys together
    r = random.Random(i)
    return frozenset({r.randrange(200)}), r.randbytes(1500)


for memory in ("512m", "1m"):  # the default, then small enough to force spills
    sc = SparkContext("local[2]", "groupby_spill_keys", conf=SparkConf().set("spark.python.worker.memory", memory))
    mixed = sc.parallelize([(None, 0), ("a", 0), (1, 0)], 1)
    attempt(f"{memory}: None, str, int keys", lambda: mixed.groupByKey(1).count(), "not supported between")
    rows = sc.parallelize(range(24000), 8).map(basket)
    attempt(
        f"{memory}: only None keys", lambda: rows.map(lambda kv: (None, kv[1])).groupByKey(1).count(), "AssertionError"
    )
    groups = rows.groupByKey(1).count()
    print("frozenset groups:", groups, file=sys.stderr)  # varies with spill timing when wrong
    print(f"{memory}: 200 frozenset keys give 200 groups ->", groups == 200)
    sc.stop()
