"""The part that runs inside a workload's process. It needs only the standard library.

It prints one JSON line per workload: the best time of REPEAT runs (default 2), and the answer.
SCALE (default 1) multiplies the sizes.
"""

import json
import os
import sys
import time
from functools import partial
from operator import add

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
SCALE = float(os.environ.get("SCALE", "1"))
REPEAT = int(os.environ.get("REPEAT", "2"))


def scaled(size):
    return max(8, round(size * SCALE))


def measure(name, run, repeat=REPEAT):
    """A workload may return a function in place of its answer, to work that out once the clock has stopped."""
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        answer = run()
        times.append(time.perf_counter() - start)
        answer = answer() if callable(answer) else answer
    print(json.dumps({"name": name, "seconds": round(min(times), 5), "answer": answer}), flush=True)


def main(workloads, namespace, write_inputs=None, repeat=REPEAT):
    """Runs the workloads named on the command line. The plain twin of `x` is `x_plain` in `namespace`."""
    mode, *names = sys.argv[1:] or [None]
    known = [workload.__name__ for workload in workloads]
    if mode not in ("spark", "plain", "inputs") or not set(names) <= set(known):
        sys.exit(f"usage: {sys.argv[0]} spark|plain|inputs [NAME...]\nnames: {' '.join(known)}")
    if write_inputs:
        write_inputs()
    if mode == "plain":
        for name in names or known:
            if twin := namespace.get(f"{name}_plain"):
                measure(name, twin, repeat)
    if mode != "spark":
        return
    from pyspark import SparkConf, SparkContext

    conf = SparkConf().set("spark.ui.showConsoleProgress", "false")
    with SparkContext(f"local[{CORES}]", "workloads", conf=conf) as sc:
        sc.parallelize(range(CORES), CORES).map(lambda x: (x, x)).reduceByKey(add).collect()  # starts the workers
        for name in names or known:
            measure(name, partial(namespace[name], sc), repeat)
