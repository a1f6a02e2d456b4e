"""Makes a large event log, then reads it in a fresh process and prints the time and the peak memory.

    python benchmarks/large_log.py [--megabytes 1000] [--log PATH]

The log is in Emberline's form, which packs about three times as many tasks into a gigabyte as Spark's does, and so is
the harder case. Every task has a placement, a cache read and metrics of its own. `--log` keeps it for the next run.
"""

import argparse
import itertools
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from emberline.events import types, values
from emberline.events.spark_json import encode_line, to_spark

EXECUTORS = 32
START = 1_800_000_000.0

READ = """
import resource, sys, time
from emberline.insight import load
began = time.perf_counter()
app = load(sys.argv[1])
seconds = time.perf_counter() - began
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(f"{len(app.tasks):,} tasks read in {seconds:.1f} s, with a peak of {peak / 1e6:.0f} MB", *app.notes)
"""


def cluster_events():
    yield types.ApplicationStart(START, "app-large", "large", "benchmark", {})
    for executor in range(EXECUTORS):
        yield types.ExecutorAdded(START, str(executor), f"host-{executor // 4}", 2**30)


def job_events(job_id, tasks):
    """A job of one stage. Jobs of equal size follow one another."""
    rng = random.Random(job_id)
    began = START + job_id * (tasks // EXECUTORS + 1)
    site = values.CallSite("count", "/app/job.py", 10)
    rdd = types.RddInfo(1, "rows", tasks, values.Level(use_disk=False, use_memory=True), (), site)
    stage = types.StageInfo(job_id, 0, site, tasks, (rdd,), (), submitted=began)
    yield types.JobStart(began, job_id, (stage,), {})
    yield types.StageSubmitted(began, stage, {})
    for index in range(tasks):
        executor, host, block = str(index % EXECUTORS), f"host-{index % EXECUTORS // 4}", f"rdd_1_{index}"
        launched, run_s, size = began + index // EXECUTORS, rng.uniform(0.3, 0.9), rng.randrange(10**6, 10**7)
        level = values.Locality.PROCESS_LOCAL
        task = types.TaskInfo(
            job_id * tasks + index, job_id, 0, index, index, 0, executor, host, level, launched, False
        )
        places = (values.Place(host, executor),)
        placement = values.Placement("preferred", level, places, "cache", block, size, launched - began)
        metrics = values.TaskMetrics(
            deserialize_s=run_s / 500,
            run_s=run_s,
            cpu_s=run_s * 0.9,
            result_bytes=rng.randrange(500, 5000),
            input_bytes=size,
            input_records=size // 50,
            block_reads=[values.BlockRead(block, "memory", size, run_s / 1000)],
        )
        yield types.TaskStart(launched, task, placement)
        yield types.TaskEnd(launched + run_s + 0.01, task, values.Success(), metrics)
    ended = began + tasks // EXECUTORS + 1
    yield types.StageCompleted(ended, stage)
    yield types.JobEnd(ended, job_id)


def write_events(file, events):
    file.writelines(encode_line(line) for event in events for line in to_spark(event))


def write_log(path, size_bytes):
    with path.open("wb") as file:
        write_events(file, cluster_events())
        for job_id in itertools.takewhile(lambda _: file.tell() < size_bytes, itertools.count()):
            write_events(file, job_events(job_id, 2000))
        write_events(file, [types.ApplicationEnd(START + 10**6)])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--log", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = options.log or Path(folder, "app-large")
        if not path.exists():
            write_log(path, options.megabytes * 10**6)
        print(f"{path.stat().st_size / 1e6:,.0f} MB:", end=" ", flush=True)
        subprocess.run([sys.executable, "-c", READ, path], check=True)


if __name__ == "__main__":
    main()
