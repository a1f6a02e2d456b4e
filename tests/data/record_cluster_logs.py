"""Records `cluster_logs/` with real PySpark: python record_cluster_logs.py OUTPUT_FOLDER [NAME ...]

Most of the work is sleep, so that the logs are alike on any machine. Paths, class paths and Hadoop's settings are
taken out, and each log is gzipped.
"""

import getpass
import gzip
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import pyspark
from pyspark import StorageLevel, TaskContext
from pyspark.sql import SparkSession


def slowly(frame, millis):
    """Each row takes that long, inside the JVM."""
    return frame.where(f"length(java_method('java.lang.Thread', 'sleep', cast({millis} + 0 * id as long))) > 0")


def drain(frame):
    frame.write.format("noop").mode("overwrite").save()


def write_orders(spark, folder):
    orders = spark.range(0, 1_200_000, 1, 2).selectExpr("id", "id % 1000 as shop", "md5(cast(id as string)) as note")
    orders.write.csv(f"{folder}/orders", header=True)
    return spark.read.csv(f"{folder}/orders", header=True, schema="id long, shop int, note string")


def healthy(spark, folder):
    shops = spark.range(0, 50, 1, 2).selectExpr("id as shop", "id % 5 as region")
    sales = slowly(spark.range(0, 800, 1, 4), 20).selectExpr("id", "id % 50 as shop")
    spark.sparkContext.setJobDescription("sales by region")
    sales.join(shops, "shop").groupBy("region").count().collect()


def exploding_join(spark, folder):
    clicks = spark.range(0, 100_000, 1, 2).selectExpr("id as click", "id % 20 as day")
    views = spark.range(0, 100_000, 1, 2).selectExpr("id as view", "id % 20 as day")
    clicks.join(views, "day").selectExpr("max(xxhash64(click, view))").collect()


def repeated_scan(spark, folder, cache=False):
    orders = write_orders(spark, folder)
    if cache:
        orders.cache()
    for summary in ("max(note)", "min(note)", "sum(length(note))", "count(note)", "avg(length(note))"):
        orders.selectExpr(summary, "max(id)", "max(shop)").collect()


def few_tasks(spark, folder):
    drain(slowly(spark.range(0, 400, 1, 4).repartition(1), 40))


def by_key(spark, folder):
    """A shuffle whose reducers do nearly all the work."""
    drain(slowly(spark.range(0, 2400, 1, 4).repartition("id"), 25))


def small_groups(spark, folder):
    for _ in range(2):
        spark.range(0, 10_000, 1, 2).selectExpr("id % 50 as shop").groupBy("shop").count().collect()


def sort(spark, folder):
    rows = spark.range(0, 2_000_000, 1, 2).selectExpr("id % 1000 as shop", "md5(cast(id as string)) as note")
    drain(rows.repartition("shop").sortWithinPartitions("note"))


def driver_work(spark, folder):
    numbers = spark.sparkContext.parallelize(range(4), 4)
    numbers.foreach(lambda _: time.sleep(0.5))
    time.sleep(25)
    numbers.foreach(lambda _: time.sleep(0.5))


def dynamic(spark, folder):
    """It starts with no executor, and each is released once it is idle."""
    for _ in range(2):
        drain(slowly(spark.range(0, 40, 1, 4), 50))
        time.sleep(6)


def flaky(spark, folder):
    """One executor fails whatever it is given, until it is excluded."""

    def call_service(_):
        time.sleep(0.7)
        if os.getcwd().endswith("/0"):
            raise ConnectionError("the service refused the connection")

    numbers = spark.sparkContext.parallelize(range(8), 8)
    numbers.foreach(call_service)
    spark.sparkContext.parallelize(range(100), 2).persist(StorageLevel.OFF_HEAP).count()


def straggler(spark, folder):
    def call_service(number):
        time.sleep(14 if number == 5 and not TaskContext.get().attemptNumber() else 1)

    spark.sparkContext.parallelize(range(8), 8).foreach(call_service)


def waves(spark, folder):
    drain(slowly(spark.range(0, 1200, 1, 24), 100))


NOT_ADAPTIVE = {"spark.sql.adaptive.enabled": "false"}
PARTITIONS = "spark.sql.shuffle.partitions"
WAIT_FOR_ALL = {"spark.scheduler.minRegisteredResourcesRatio": "1"}
RUNS = {
    "healthy": (healthy, "local[2]", {}),
    "exploding-join": (exploding_join, "local[2]", {}),
    "repeated-scan": (repeated_scan, "local[2]", {}),
    "cached-scan": (lambda spark, folder: repeated_scan(spark, folder, cache=True), "local[2]", {}),
    "few-tasks": (few_tasks, "local[4]", {}),
    "partitions-2": (by_key, "local[8]", NOT_ADAPTIVE | {PARTITIONS: "2"}),
    "partitions-16": (by_key, "local[8]", NOT_ADAPTIVE | {PARTITIONS: "16"}),
    "tiny-tasks": (small_groups, "local[2]", NOT_ADAPTIVE | {PARTITIONS: "400"}),
    "adaptive-spill": (sort, "local[2]", {"spark.memory.fraction": "0.08"}),
    "driver-work": (driver_work, "local[4]", {}),
    "cores-1": (waves, "local-cluster[2,3,1024]", WAIT_FOR_ALL | {"spark.executor.cores": "1", "spark.cores.max": "2"}),
    "cores-3": (waves, "local-cluster[2,3,1024]", WAIT_FOR_ALL | {"spark.executor.cores": "3", "spark.cores.max": "6"}),
    "dynamic": (
        dynamic,
        "local-cluster[1,2,1024]",
        {
            "spark.dynamicAllocation.enabled": "true",
            "spark.dynamicAllocation.executorIdleTimeout": "2s",
            "spark.dynamicAllocation.shuffleTracking.enabled": "true",
        },
    ),
    "flaky": (
        flaky,
        "local-cluster[2,2,1024]",
        WAIT_FOR_ALL
        | {
            "spark.cores.max": "4",
            "spark.excludeOnFailure.enabled": "true",
            "spark.excludeOnFailure.stage.maxFailedTasksPerExecutor": "4",
            "spark.memory.offHeap.enabled": "true",
            "spark.memory.offHeap.size": "64m",
            "spark.eventLog.logBlockUpdates.enabled": "true",
            "spark.eventLog.logStageExecutorMetrics": "true",
        },
    ),
    "straggler": (straggler, "local[4]", {}),
}


def record(name, output):
    program, master, settings = RUNS[name]
    with tempfile.TemporaryDirectory() as folder:
        logs = Path(folder, "logs")
        logs.mkdir()
        common = {
            "spark.eventLog.enabled": "true",
            "spark.eventLog.dir": str(logs),
            "spark.eventLog.compress": "false",
            "spark.eventLog.rolling.enabled": "false",
            "spark.executor.metrics.pollingInterval": "200ms",
            "spark.sql.warehouse.dir": f"{folder}/warehouse",
            "spark.ui.enabled": "false",
        }
        with SparkSession.builder.master(master).appName(name).config(map=common | settings).getOrCreate() as spark:
            spark.sparkContext.setLogLevel("ERROR")
            program(spark, folder)
        [log] = logs.glob("[!.]*")
        text = "".join(map(trimmed, log.read_text().splitlines()))
    home = Path(pyspark.__file__).parent
    for real, neutral in ((folder, "/data"), (__file__, "/app/job.py"), (home, "/opt/spark"), (sys.prefix, "/usr")):
        text = text.replace(str(real), neutral)
    text = text.replace(f'"{getpass.getuser()}"', '"spark"')
    (output / f"{name}.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def trimmed(line):
    event = json.loads(line)
    if event["Event"] == "SparkListenerEnvironmentUpdate":
        for section in ("JVM Information", "Hadoop Properties", "System Properties", "Classpath Entries"):
            event[section] = {}
    for properties in (event.get("Spark Properties", {}), event.get("Properties", {})):
        for key in [key for key in properties if key.endswith("extraJavaOptions")]:
            del properties[key]
    return json.dumps(event, separators=(",", ":")) + "\n"


if __name__ == "__main__":
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost", PYSPARK_PYTHON=sys.executable)
    for run in sys.argv[2:] or RUNS:
        record(run, Path(sys.argv[1]))
