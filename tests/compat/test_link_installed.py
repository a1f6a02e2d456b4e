"""Each way in, in a fresh environment with Emberline installed from its wheel."""

import shutil
import subprocess
import sys

import pytest

from tests.cli.running import write
from tests.compat.environments import Environment

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

NOTEBOOK = """
    from jupyter_client.manager import start_new_kernel

    manager, client = start_new_kernel(kernel_name="emberline", startup_timeout=200)
    try:
        for cell in ("def twice(n): return 2 * n", "print(spark.sparkContext is sc, sc.range(4).map(twice).sum())"):
            assert client.execute_interactive(cell, timeout=200)["content"]["status"] == "ok"
    finally:
        manager.shutdown_kernel()
"""
SUITE = """
    def test_context(spark_context):
        assert spark_context.getConf().get("spark.app.name") == "suite"
        assert spark_context.parallelize("aba").countByValue() == {"a": 2, "b": 1}

    def test_session(spark_session):
        assert type(spark_session).__module__.startswith("emberline")
"""
WHO = ("python", "-c", "import pyspark, importlib.metadata as m; print(pyspark.__name__, m.version('pyspark'))")


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, arguments)], check=True)


@pytest.fixture(scope="module")
def installed(tmp_path_factory, pytestconfig):
    """Makes an environment with Emberline, some of its extras, and other packages."""
    wheels = tmp_path_factory.mktemp("wheel")
    uv("build", "--wheel", "--out-dir", wheels, pytestconfig.rootpath)
    (wheel,) = wheels.glob("*.whl")

    def install(*packages, extras=""):
        environment = Environment(tmp_path_factory.mktemp("installed") / "env")
        pinned = ["--constraint", pytestconfig.rootpath / "constraints.txt"]
        uv("pip", "install", "--python", environment.root, *pinned, f"{wheel}{extras}", *packages)
        return environment

    return install


@pytest.fixture(scope="module")
def linked(installed):
    environment = installed("ipykernel", "pytest-spark")
    assert "Note" not in environment.run("emberline", "link")
    return environment


def test_a_jupyter_kernel_has_sc_and_spark(linked):
    assert linked.run("python", write(linked.work / "notebook.py", NOTEBOOK)).endswith("True 12\n")


def test_the_pyspark_program_hands_over_to_ipython(linked):
    options, typed = "--simple-prompt --no-confirm-exit", "print(sc.master, sc.appName, greeting, get_ipython())\n"
    own = write(linked.work / "startup.py", "greeting = sc.range(4).sum()")
    variables = {"PYSPARK_DRIVER_PYTHON": "ipython", "PYSPARK_DRIVER_PYTHON_OPTS": options, "PYTHONSTARTUP": str(own)}
    printed = linked.run("pyspark", "--master", "local[1]", "--name", "a b", input=typed, **variables)
    assert "local[1] a b 6 <IPython" in printed


def test_the_fixtures_of_pytest_spark(linked):
    write(linked.work / "suite/pytest.ini", "[pytest]\nspark_options =\n    spark.app.name: suite")
    write(linked.work / "suite/test_it.py", SUITE)
    assert "2 passed" in linked.run("pytest", "suite", SPARK_HOME=str(linked.work))


def test_findspark_finds_a_home_with_spark_submit(linked):
    source = "import findspark, os; findspark.init(); os.system('$SPARK_HOME/bin/spark-submit --version 2>&1')"
    assert "by Emberline" in linked.run("python", "-c", source)


def test_with_the_sql_extra(installed):
    environment = installed(extras="[sql]")
    environment.run("emberline", "link")
    source = """
        from pyspark.ml import feature, linalg
        from pyspark.sql import SparkSession, functions as F
        assert linalg.Vectors.dense([3, 4]).norm(2) == 5
        spark = SparkSession.builder.master("local[1]").getOrCreate()
        frame = spark.sparkContext.parallelize([(1,), (2,)]).toDF(["n"])
        print(frame.select(F.udf(lambda n: 2 * n, "long")("n")).rdd.map(lambda row: row[0]).collect())
    """
    assert environment.run("python", write(environment.work / "job.py", source)) == "[2, 4]\n"
    assert environment.run(*WHO) == "emberline 4.3.0\n"
    environment.run("emberline", "unlink")
    assert environment.run("python", "-c", "import pyspark; print(pyspark.__name__)") == "pyspark\n"


@pytest.mark.spark
def test_real_pysparks_own_programs_lead_to_emberline_until_it_is_uninstalled(installed, spark_python, spark_home):
    environment = installed().borrow(spark_home.parent)
    programs = environment.root / "bin"
    for name in ("spark-submit", "pyspark", "find-spark-home", "find_spark_home.py"):
        shutil.copy(spark_python.rpartition("/")[0] + "/" + name, programs)
    theirs = {path: path.read_bytes() for path in programs.glob("*spark*")}
    assert environment.run("emberline", "link").count("left ") == 2
    job = write(environment.work / "job.py", "import pyspark; print(pyspark.__name__, pyspark.SparkConf().getAll())")
    assert environment.run("spark-submit", "--name", "N", job) == "emberline [('spark.app.name', 'N')]\n"
    assert "Emberline on local[1]" in environment.attempt("pyspark", "--master", "local[1]").stderr
    assert environment.run(*WHO, EMBERLINE_LINK="0") == "pyspark 4.3.0\n"
    uv("pip", "uninstall", "--python", environment.root, "emberline")
    done = environment.attempt(*WHO)
    assert (done.stdout, done.stderr) == ("pyspark 4.3.0\n", "")
    assert {path: path.read_bytes() for path in theirs} == theirs
