"""Runs one program on either engine."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def output_of(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def on_emberline(*arguments):
    return output_of(sys.executable, "-m", "emberline", "submit", *arguments)


def on_spark(spark_env, *arguments):
    """PySpark's driver hashes keys itself, in `lookup`, so it needs the seed that spark-submit would give it."""
    return output_of(spark_env["PYSPARK_PYTHON"], *arguments, env=spark_env | {"PYTHONHASHSEED": "0"})
