"""Times rows crossing between RDDs and DataFrames, each way, beside PySpark. Run it with the `sql` extra installed.

Each run is a process of its own. The clock starts once the session exists, so it leaves out the start of PySpark's JVM
and includes that of Sail. A second run, with a tenth of the rows, shows whether the driver's memory grows with them.
"""

import argparse
import json
import re
import resource
import sys
import time
from operator import add
from pathlib import Path

from harness.measure import CORES

_PLACE = re.compile(r"(<!-- crossings -->\n).*?(?=<!-- end -->)", re.DOTALL)


def rdd_to_dataframe(spark, rows):
    sales = spark.sparkContext.range(rows, numSlices=4 * CORES).map(lambda n: (n, "shop" + str(n % 1000), n % 97 * 0.5))
    totals = spark.createDataFrame(sales, "id long, shop string, amount double").groupBy("shop").sum("amount", "id")
    return [(shop, amount + ids) for shop, amount, ids in totals.collect()]


def dataframe_to_rdd(spark, rows):
    sales = spark.range(rows).selectExpr("id", "concat('shop', id % 1000) as shop", "id % 97 * 0.5d as amount")
    return sales.rdd.map(lambda row: (row.shop, row.amount + row.id)).reduceByKey(add).collect()


WORKLOADS = {"RDD to DataFrame": rdd_to_dataframe, "DataFrame to RDD": dataframe_to_rdd}


def run_here(name, rows):
    from pyspark.sql import SparkSession

    with SparkSession.builder.master(f"local[{CORES}]").config("spark.ui.enabled", "false").getOrCreate() as spark:
        start = time.perf_counter()
        totals = sorted(WORKLOADS[name](spark, rows))
        seconds = time.perf_counter() - start
    driver_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    print(json.dumps({"name": name, "seconds": seconds, "answer": {"totals": totals, "driver_mb": driver_mb}}))


def compare(rows, spark_python):
    from harness.processes import run_workload

    emberline = [sys.executable, "-m", "emberline", "submit", __file__]
    on_loopback = {"PYSPARK_PYTHON": spark_python, "SPARK_LOCAL_IP": "127.0.0.1"}
    yield f"{rows:,} rows, {CORES} cores.\n"
    yield "| | PySpark, s | Emberline, s | Times as fast | Driver's peak, MB | With a tenth of the rows |"
    yield "|---|--:|--:|--:|--:|--:|"
    for name in WORKLOADS:
        sparks = run_workload([spark_python, __file__, "--run", name, "--rows", str(rows)], on_loopback, memory=False)
        ours, tenth = (
            run_workload([*emberline, "--run", name, "--rows", str(count)], {}, memory=False)
            for count in (rows, rows // 10)
        )
        if ours["answer"]["totals"] != sparks["answer"]["totals"]:
            sys.exit(f"{name}: Emberline's answer is not PySpark's.")
        times = f"{sparks['seconds']:.1f} | {ours['seconds']:.1f} | {sparks['seconds'] / ours['seconds']:.1f}"
        yield f"| {name} | {times} | {ours['answer']['driver_mb']} | {tenth['answer']['driver_mb']} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="default: 10 million")
    parser.add_argument("--spark-python", help="a Python that has real PySpark")
    parser.add_argument("--page", type=Path, help="put the table in this page, after <!-- crossings -->")
    parser.add_argument("--run", choices=WORKLOADS, help="run one workload in this process")
    arguments = parser.parse_args()
    if arguments.run:
        run_here(arguments.run, arguments.rows)
        return
    if not arguments.spark_python:
        parser.error("--spark-python is needed")
    if arguments.page and not _PLACE.search(arguments.page.read_text(encoding="utf-8")):
        parser.error(f"{arguments.page} has no place for the table, between <!-- crossings --> and <!-- end -->")
    print(table := "\n".join(compare(arguments.rows, str(Path(arguments.spark_python).absolute()))))
    if arguments.page:
        page = arguments.page.read_text(encoding="utf-8")
        arguments.page.write_text(_PLACE.sub(lambda found: f"{found[1]}\n{table}\n\n", page), encoding="utf-8")


if __name__ == "__main__":
    main()
