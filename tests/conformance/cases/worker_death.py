"""A killed worker (as the OOM killer would do) and ordinary task errors."""

import os, signal, sys
from pyspark import SparkContext


def attempt(label, f, marker=None):
    try:
        print(label, "->", f())
    except Exception as e:
        named = marker and marker in type(e).__name__ + str(e)
        print(label, "-> FAILS" + (f" ({marker})" if named else ""))


sc = SparkContext("local[2]", "worker_death")


def die(x):
    os.kill(os.getpid(), signal.SIGKILL)  # only this task's own process


try:
    sc.parallelize([1], 1).map(die).collect()
except Exception as e:
    print("killed:", type(e).__name__, "names the signal:", any(w in str(e) for w in ("SIGKILL", "signal 9", "137")))
attempt("sys.exit in a task", lambda: sc.parallelize([1], 1).map(sys.exit).collect())
print("context still works:", sc.parallelize(range(4), 2).sum())
try:
    sc.parallelize([0], 1).map(lambda x: {}["colour"]).collect()
except Exception as e:
    print(
        "user error:",
        type(e).__name__,
        "caused by KeyError:",
        isinstance(e.__cause__, KeyError),
        "over 40 lines:",
        str(e).count("\n") > 40,
    )
sc.stop()
