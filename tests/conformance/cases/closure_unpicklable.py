"""What the user is told when a closure cannot be shipped."""

import threading
from pyspark import SparkContext


def attempt(label, f, marker=None):
    try:
        print(label, "->", f())
    except Exception as e:
        named = marker and marker in type(e).__name__ + str(e)
        print(label, "-> FAILS" + (f" ({marker})" if named else ""))


sc = SparkContext("local[2]", "closure_unpicklable")


class Job:
    def __init__(self, ctx):
        self.ctx, self.offset = ctx, 1

    def run(self):
        return self.ctx.parallelize([1]).map(lambda x: x + self.offset).collect()


attempt("self holds the context", Job(sc).run, "SPARK-5063")
inner = sc.parallelize([1])
attempt("RDD inside a task", lambda: inner.map(lambda x: inner.count()).collect(), "SPARK-5063")
guard_lock = threading.Lock()
try:
    inner.map(lambda x: guard_lock.locked()).collect()
except Exception as e:
    print("lock:", type(e).__name__, "names the variable:", "guard_lock" in str(e))
attempt("generator as a record", lambda: inner.map(lambda x: (i for i in [x])).collect(), "pickle")
sc.stop()
