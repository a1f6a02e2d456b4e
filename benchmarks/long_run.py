"""Does a long-lived application stay flat?

    python benchmarks/long_run.py [--jobs 10000] [--tasks 100000]

Each round of jobs makes and drops a broadcast, an accumulator, a cached RDD and a shuffle. The table shows what is held
as the jobs go by. Then one stage runs very many tasks. The exit status is 1 if anything kept growing.
"""

from __future__ import annotations

import argparse
import gc
import os
import sys
import tempfile
import time
from operator import add
from typing import NamedTuple

import psutil
from emberline import SparkConf, SparkContext

JOBS_PER_ROUND = 2
SAMPLES = 10
MEMORY_SLACK = 1.1


class Held(NamedTuple):
    driver_mib: float
    others_mib: float  # the agent and its children
    open_files: int
    scratch_entries: int


def one_round(sc: SparkContext, number: int) -> None:
    offset, seen = sc.broadcast(number), sc.accumulator(0)
    cached = sc.range(100, numSlices=2).map(lambda n: seen.add(1) or n + offset.value).cache()
    assert cached.count() == seen.value == 100
    assert cached.map(lambda n: (n % 2, 1)).reduceByKey(add).collectAsMap() == {0: 50, 1: 50}


def measure(scratch: str) -> Held:
    gc.collect()
    time.sleep(0.5)  # removals are asynchronous
    driver = psutil.Process()
    others = driver.children(recursive=True)
    return Held(
        driver.memory_info().rss / 2**20,
        sum(process.memory_info().rss for process in others) / 2**20,
        sum(process.num_fds() for process in (driver, *others)),
        sum(len(folders) + len(files) for _, folders, files in os.walk(scratch)),
    )


def is_flat(middle: Held, last: Held) -> bool:
    """Bounded histories fill up at first, so the second half is what counts."""
    memory = last.driver_mib <= middle.driver_mib * MEMORY_SLACK and last.others_mib <= middle.others_mib * MEMORY_SLACK
    return memory and last.open_files <= middle.open_files and last.scratch_entries <= middle.scratch_entries


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=10_000)
    parser.add_argument("--tasks", type=int, default=100_000)
    options = parser.parse_args()
    rounds = max(1, options.jobs // JOBS_PER_ROUND // SAMPLES)
    with (
        tempfile.TemporaryDirectory() as scratch,
        SparkContext("local[2]", "long run", conf=SparkConf().set("spark.local.dir", scratch)) as sc,
    ):
        print("  Jobs  Driver MiB  Others MiB  Open files  Scratch entries")
        samples = []
        for sample in range(1, SAMPLES + 1):
            for number in range(rounds):
                one_round(sc, number)
            samples.append(measure(scratch))
            print("{:6}  {:10.1f}  {:10.1f}  {:10}  {:15}".format(sample * rounds * JOBS_PER_ROUND, *samples[-1]))
        started = time.perf_counter()
        assert sc.range(options.tasks, numSlices=options.tasks).sum() == sum(range(options.tasks))
        seconds = time.perf_counter() - started
        print(f"A stage of {options.tasks:,} tasks: {seconds:.1f} s, driver at {measure(scratch).driver_mib:.0f} MiB")
    if not is_flat(samples[SAMPLES // 2 - 1], samples[-1]):
        sys.exit("Something grew during the second half of the jobs.")


if __name__ == "__main__":
    main()
