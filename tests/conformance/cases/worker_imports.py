"""A module that only the driver's sys.path can find."""

import os, sys, tempfile
from pyspark import SparkContext


def attempt(label, f, marker=None):
    try:
        print(label, "->", f())
    except Exception as e:
        named = marker and marker in type(e).__name__ + str(e)
        print(label, "-> FAILS" + (f" ({marker})" if named else ""))


sc = SparkContext("local[2]", "worker_imports")
with tempfile.TemporaryDirectory() as d:
    with open(os.path.join(d, "helper_for_case.py"), "w") as f:
        f.write("def triple(x):\n    return 3 * x\n")
    sys.path.insert(0, d)
    import helper_for_case

    attempt("sys.path only", lambda: sc.parallelize([1]).map(helper_for_case.triple).collect(), "ModuleNotFoundError")
    sc.addPyFile(helper_for_case.__file__)
    attempt("after addPyFile", lambda: sc.parallelize([1]).map(helper_for_case.triple).collect())
    sys.path.remove(d)
sc.stop()
