"""Real PySpark as the oracle, and then as a Spark Connect server. One JVM serves both."""

import datetime
import json
import os
import socket
import subprocess
from decimal import Decimal

import pytest
from pyspark.sql import Row, SparkSession
from pyspark.sql import functions as F

from tests.cli.running import emberline
from tests.sql import random_frames

pytestmark = pytest.mark.timeout(900)

ZONE = {"TZ": "America/New_York"}


@pytest.fixture(scope="module")
def real_spark(tmp_path_factory, spark_python, spark_env):
    """What it saw, and its port."""
    root = tmp_path_factory.mktemp("spark")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [spark_python, random_frames.__file__, root / "seen.json", str(port)]
    with subprocess.Popen(
        command, env=spark_env | ZONE, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as job:
        assert b"done\n" in job.stdout
        yield json.loads((root / "seen.json").read_text()), port


def test_random_schemas_cross_both_ways_as_in_spark(real_spark, tmp_path):
    done = emberline("submit", random_frames.__file__, tmp_path / "seen.json", env=os.environ | ZONE)
    assert done.returncode == 0, done.stderr
    ours, sparks = json.loads((tmp_path / "seen.json").read_text()), real_spark[0]
    assert len(sparks) > len(random_frames.SEEDS)
    for name in sparks:
        assert (name, ours[name]) == (name, sparks[name])


def test_data_crosses_to_and_from_spark_connect(real_spark, tmp_path):
    builder = SparkSession.builder.master("local[2]").remote(f"sc://127.0.0.1:{real_spark[1]}")
    with builder.config("spark.emberline.sql.exchangeDir", tmp_path).getOrCreate() as spark:
        rows = [
            Row(n=n, fee=Decimal(n), at=datetime.datetime(2020, 1, n + 1, 2, 3), tags={"k": [Row(x=1.5)]})
            for n in range(5)
        ]
        spark.sparkContext.parallelize(rows, 2).toDF().createOrReplaceTempView("fees")
        assert spark.table("fees").orderBy(F.desc("n")).rdd.collect() == rows[::-1]
        assert spark.table("fees").repartition(3).rdd.getNumPartitions() == 3
