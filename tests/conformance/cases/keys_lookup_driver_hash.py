"""lookup() hashes the key on the driver, whose hash seed is not the workers'."""

import os
from pyspark import SparkContext


def attempt(label, f, marker=None):
    try:
        print(label, "->", f())
    except Exception as e:
        named = marker and marker in type(e).__name__ + str(e)
        print(label, "-> FAILS" + (f" ({marker})" if named else ""))


sc = SparkContext("local[2]", "keys_lookup_driver_hash")
names = [f"k{i}" for i in range(12)]
rdd = sc.parallelize([(k, 1) for k in names], 2).partitionBy(8).cache()
before = os.environ.pop("PYTHONHASHSEED", None)
attempt("lookup str, no seed in env", lambda: rdd.lookup("k3"), "PYTHONHASHSEED")
attempt("lookup int after sortByKey", lambda: sc.parallelize([(1, "a"), (2, "b")], 2).sortByKey().lookup(2))
attempt(
    "lookup int after reduceByKey", lambda: sc.parallelize([(1, 5)], 2).reduceByKey(max).lookup(1), "PYTHONHASHSEED"
)
os.environ["PYTHONHASHSEED"] = "0"  # the usual advice; too late for this interpreter
print("seed set in-process, all 12 keys found:", all(rdd.lookup(k) == [1] for k in names))
os.environ.pop("PYTHONHASHSEED")
if before is not None:
    os.environ["PYTHONHASHSEED"] = before
sc.stop()
