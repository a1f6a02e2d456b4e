import os
import subprocess
import tempfile
from pathlib import Path

import pytest

collect_ignore = ["sql"]  # unless it is named, as by `make test-sql`


def pytest_configure(config):
    """Kernels are cached in a folder of the run's own, which its workers and their children share."""
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory(prefix="emberline-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ["XDG_CACHE_HOME"] = folder.name


@pytest.fixture(scope="session")
def spark_python():
    """The interpreter of an environment that has real PySpark."""
    python = os.environ.get("EMBERLINE_TEST_SPARK_PYTHON")
    if not python:
        pytest.fail("Set EMBERLINE_TEST_SPARK_PYTHON to a Python that has PySpark 4.3, or use `make test-all`.")
    return python


@pytest.fixture(scope="session")
def spark_home(spark_python):
    """The folder of the real `pyspark` package."""
    find = "import importlib.util as u; print(u.find_spec('pyspark').submodule_search_locations[0])"
    return Path(subprocess.check_output([spark_python, "-c", find], text=True).strip())


@pytest.fixture(scope="session")
def spark_env(spark_python):
    """Environment variables that run real Spark on loopback."""
    return os.environ | {
        "PYSPARK_PYTHON": spark_python,
        "PYSPARK_DRIVER_PYTHON": spark_python,
        "SPARK_LOCAL_IP": "127.0.0.1",
    }


@pytest.fixture(scope="module")
def ctx():
    """A context with two executors, shared by the tests of one module."""
    from emberline import SparkContext

    with SparkContext("local[2]", "tests") as context:
        yield context
