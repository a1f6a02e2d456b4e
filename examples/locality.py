"""Where the data is, and where the tasks go.

    emberline submit examples/locality.py             # cache 10 million pairs, then group them by key
    emberline submit examples/locality.py --levels    # a job whose tasks have to spread out from one block

Both read what happened from the application's event log.
"""

import argparse
import tempfile
from pathlib import Path

from emberline import SparkConf, SparkContext
from emberline.insight import load


def cache_then_group(conf, pairs):
    """The first job has no preference, the second follows the blocks, and its reducers follow the map outputs."""
    with SparkContext("local-cluster[2,2,2048]", "locality", conf=conf) as sc:
        cached = sc.range(pairs, numSlices=8).map(lambda n: (n % 1000, n)).cache()
        print(f"{cached.count():,} pairs cached")
        print(f"{cached.groupByKey().count():,} groups")


def spread_from_one_block(conf):
    """Eight tasks want one executor and none may wait, so each takes the nearest that is free."""
    conf.set("spark.emberline.racks", "rack-a,rack-a,rack-b,rack-b").set("spark.locality.wait", "0")
    with SparkContext("local-cluster[4,2,512]", "locality", conf=conf) as sc:
        block = sc.range(1000, numSlices=1).cache()
        block.count()
        sc.union([block] * 8).count()


def report(app):
    print("\nBlock      Executor  Host    MiB")
    for _, _, block in sorted(app.rdd_blocks(), key=lambda found: found[:2]):
        for event in block.history:
            if event.cause == "stored":
                host = app.executors[event.executor_id].host
                print(f"{block.name:<10} {event.executor_id:<9} {host:<7} {event.size / 2**20:.1f}")
    for stage in app.stages.values():
        if stage.tasks:
            print(f"\nStage {stage.id}: {stage.name.split()[0]}\nPartition  Executor  Host    Level          Wanted")
        for task in sorted(stage.tasks, key=lambda task: task.partition):
            wanted = task.placement.origin_detail or "-"
            print(f"{task.partition:<10} {task.executor_id:<9} {task.host:<7} {task.locality.name:<14} {wanted}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pairs", type=int, default=10_000_000, help="how many pairs to cache")
    parser.add_argument("--levels", action="store_true", help="show all five locality levels")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as logs:
        conf = SparkConf().set("spark.eventLog.enabled", "true").set("spark.eventLog.dir", logs)
        conf.set("spark.eventLog.logBlockUpdates.enabled", "true")
        if options.levels:
            spread_from_one_block(conf)
        else:
            cache_then_group(conf, options.pairs)
        [log] = Path(logs).iterdir()
        report(load(log))


if __name__ == "__main__":
    main()
