"""What does waiting for a preferred executor cost?

    python benchmarks/locality_wait.py

Eight half-second tasks all want one small block, which is on one of two executors. Spread evenly they take two seconds.
Then eight short tasks want one large block, which is dearer to move than to wait for.
"""

from __future__ import annotations

import os
import time

from emberline import SparkConf, SparkContext

TASKS = 8
EXECUTORS = 2
CASES = (("small block", 10, 0.5), ("large block", 5_000_000, 0.01))
POLICIES = (("by cost (the default)", {}), ("spark.locality.wait=3s", {"spark.locality.wait": "3s"}))


def run(sc: SparkContext, records: int, task_s: float) -> tuple[float, int]:
    """The job's duration, and how many of its tasks ran with the block."""
    block = sc.range(records, numSlices=1).map(lambda n: (n, str(n))).cache()
    [holder] = block.mapPartitions(lambda _: [os.getpid()]).collect()
    job = sc.union([block] * TASKS).mapPartitions(lambda _: time.sleep(task_s) or [os.getpid()])
    started = time.perf_counter()
    pids = job.collect()
    return time.perf_counter() - started, pids.count(holder)


def main() -> None:
    print(f"{'Waiting':<24}{'Case':<13}{'Seconds':>8}{'Of an even spread':>19}{'With the block':>16}")
    for policy, settings in POLICIES:
        conf = SparkConf().setAll(list(settings.items()))
        with SparkContext(f"local-cluster[{EXECUTORS},1,4096]", "locality wait", conf=conf) as sc:
            for case, records, task_s in CASES:
                seconds, local = run(sc, records, task_s)
                ratio = seconds / (TASKS * task_s / EXECUTORS)
                print(f"{policy:<24}{case:<13}{seconds:8.2f}{ratio:18.2f}x{local:11} of {TASKS}")


if __name__ == "__main__":
    main()
