"""Long chains built in a loop must not overflow a stack."""

from pyspark import SparkContext


def attempt(label, f, marker=None):
    try:
        print(label, "->", f())
    except Exception as e:
        named = marker and marker in type(e).__name__ + str(e)
        print(label, "-> FAILS" + (f" ({marker})" if named else ""))


sc = SparkContext("local[2]", "deep_lineage")


def chain(n, step):
    rdd = sc.parallelize([0], 1)
    for _ in range(n):
        rdd = step(rdd)
    return rdd.collect()


inc = lambda r: r.map(lambda x: x + 1)
attempt("50 maps", lambda: chain(50, inc))
attempt("200 maps", lambda: chain(200, inc), "recursion")
attempt("1000 maps", lambda: chain(1000, inc), "recursion")
nothing = sc.emptyRDD()
attempt("600 unions", lambda: chain(600, lambda r: r.union(nothing)), "StackOverflow")
sc.stop()
