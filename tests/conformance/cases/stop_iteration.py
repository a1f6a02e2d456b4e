"""A StopIteration leaking from user code must fail the job, never shorten the data."""

from pyspark import SparkContext


def attempt(label, f, marker=None):
    try:
        print(label, "->", f())
    except Exception as e:
        named = marker and marker in type(e).__name__ + str(e)
        print(label, "-> FAILS" + (f" ({marker})" if named else ""))


sc = SparkContext("local[2]", "stop_iteration")


def head(x):
    return next(iter([] if x == 2 else [x]))


rdd = sc.parallelize(range(6), 1)
attempt("map", lambda: rdd.map(head).collect(), "StopIteration")
attempt("filter", lambda: rdd.filter(head).collect(), "StopIteration")
attempt("mapValues", lambda: rdd.keyBy(str).mapValues(head).values().collect(), "StopIteration")
attempt("reduceByKey", lambda: rdd.map(lambda x: (0, x)).reduceByKey(lambda a, b: head(b)).collect(), "StopIteration")
attempt("sortBy", lambda: rdd.sortBy(head).collect(), "StopIteration")
attempt("mapPartitions(map(f, it))", lambda: rdd.mapPartitions(lambda it: map(head, it)).collect(), "StopIteration")
attempt(
    "next(it) on an empty partition",
    lambda: sc.parallelize([7], 2).mapPartitions(lambda it: [next(it)]).collect(),
    "StopIteration",
)
sc.stop()
