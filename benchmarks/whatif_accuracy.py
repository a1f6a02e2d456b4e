"""What-if's prediction beside a real rerun, for several jobs and changes.

Each case is run once to get a log, predicted from that log alone, then really run with the change. Needs two idle
cores. Exits with 1 if a prediction is more than 15% off. Usage: python benchmarks/whatif_accuracy.py [CASE ...]
"""

import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from emberline import SparkConf, SparkContext, TaskContext
from emberline.insight import load
from emberline.insight.whatif import WhatIf

TOLERANCE = 0.15
EXECUTORS = "spark.executor.instances"


def count_words(sc):
    lines = sc.parallelize(range(8), 8).flatMap(lambda part: (f"w{i % 997} x{i % 89} y{part}" for i in range(600_000)))
    lines.flatMap(str.split).map(lambda word: (word, 1)).reduceByKey(lambda a, b: a + b, 4).collect()


def call_a_slow_service(sc):
    calls = sc.parallelize(range(24), 24).map(
        lambda i: time.sleep(1.2 if i == 17 else 0.05 + i % 5 * 0.08) or (i % 4, 1)
    )
    calls.groupByKey(4).foreach(lambda group: time.sleep(0.3))


def crowd_one_executor(sc):
    hot = sc.parallelize([0], 1).cache()
    hot.count()
    sc.union([hot] * 8).foreach(lambda _: time.sleep(0.5))


def reread_a_cache(sc):
    def load_partition(index, _):
        time.sleep(0.25)
        return [bytes([index, row]) * 2**19 for row in range(8)]

    data = sc.parallelize(range(12), 12).mapPartitionsWithIndex(load_partition).cache()
    for _ in range(4):
        data.map(lambda row: time.sleep(0.005) or len(row)).sum()


def meet_a_straggler(sc):
    def work(index):
        time.sleep(5 if index == 9 and TaskContext.get().attemptNumber() == 0 else 0.25)

    sc.parallelize(range(12), 12).foreach(work)


def query_beside_a_batch(sc):
    def queries():
        for _ in range(6):
            time.sleep(0.01)
            sc.parallelize([0], 1).foreach(lambda _: time.sleep(0.4))

    thread = threading.Thread(target=queries)
    threading.Timer(0.1, thread.start).start()
    sc.parallelize(range(60), 60).foreach(lambda _: time.sleep(0.15))
    thread.join()


class Case(NamedTuple):
    job: Callable
    master: str
    settings: dict
    change: dict
    rerun_master: str | None = None


CASES = {
    "second-core": Case(count_words, "local[1]", {}, {EXECUTORS: "2"}, "local[2]"),
    "more-executors": Case(call_a_slow_service, "local[2]", {}, {EXECUTORS: "6"}, "local[6]"),
    "no-wait": Case(crowd_one_executor, "local[2]", {"spark.locality.wait": "3s"}, {"spark.locality.wait": "0"}),
    "spark-wait": Case(crowd_one_executor, "local-cluster[2,1,512]", {}, {"spark.locality.wait": "1s"}),
    "more-memory": Case(
        reread_a_cache, "local[2]", {"spark.executor.memory": "48m"}, {"spark.executor.memory": "256m"}
    ),
    "less-memory": Case(
        reread_a_cache, "local[2]", {"spark.executor.memory": "256m"}, {"spark.executor.memory": "48m"}
    ),
    "speculation": Case(meet_a_straggler, "local-cluster[2,2,512]", {}, {"spark.speculation": "true"}),
    "fair-pools": Case(query_beside_a_batch, "local[3]", {}, {"spark.scheduler.mode": "FAIR"}),
}


def record(job, master, settings):
    with tempfile.TemporaryDirectory() as folder:
        logging = {"spark.eventLog.enabled": "true", "spark.eventLog.dir": folder, "spark.ui.enabled": "false"}
        with SparkContext(master, job.__name__, conf=SparkConf().setAll(list((settings | logging).items()))) as sc:
            job(sc)
        (log,) = Path(folder).iterdir()
        return WhatIf(load(str(log)))


def main(names):
    if unknown := set(names) - CASES.keys():
        raise SystemExit(f"No such case: {', '.join(sorted(unknown))}. Choose from {', '.join(CASES)}.")
    print(f"{'case':16}{'measured':>9}{'replayed':>10}{'predicted':>11}{'rerun':>8}{'error':>8}  change")
    worst = 0.0
    for name in names or CASES:
        case = CASES[name]
        found = record(case.job, case.master, case.settings).predict(case.change)
        changed = {key: value for key, value in case.change.items() if key != EXECUTORS}
        rerun_s = record(case.job, case.rerun_master or case.master, case.settings | changed).predict({}).measured_s
        error = found.predicted_s / rerun_s - 1
        worst = max(worst, abs(error))
        change = " ".join(f"{key}={value}" for key, value in case.change.items())
        times = f"{found.measured_s:9.2f}{found.replayed_s:10.2f}{found.predicted_s:11.2f}{rerun_s:8.2f}"
        print(f"{name:16}{times}{error:+8.1%}  {change}", flush=True)
    print(f"Times are seconds. The worst prediction is {worst:.1%} off.")
    return int(worst > TOLERANCE)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
