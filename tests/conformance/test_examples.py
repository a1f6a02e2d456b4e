"""The RDD examples inside the pyspark package, unchanged, through an `emberline` installed as users install it."""

import ast
import json
import math
import random
import re
import shutil
import sys

import numpy as np
import pytest

from tests.conformance.engines import HERE, on_spark, output_of

pytestmark = [pytest.mark.spark, pytest.mark.slow, pytest.mark.timeout(900)]

# Without this, transitive_closure doubles its partitions on every round.
FLAGS = ["--master", "local[2]", "--conf", "spark.default.parallelism=4"]
REPEATABLE = ["wordcount", "sort", "pagerank", "transitive_closure", "kmeans", "als"]


@pytest.fixture(scope="module")
def points():
    """A label and ten features a row, all exact in the float32 that logistic_regression reads."""
    rng = random.Random(0)
    return np.array([[rng.choice([-1, 1]), *(rng.randrange(-8, 9) / 16 for _ in range(10))] for _ in range(40)])


@pytest.fixture(scope="module")
def commands(spark_home, tmp_path_factory, points):
    data, shipped = tmp_path_factory.mktemp("data"), spark_home / "data/mllib"
    (data / "numbers").write_text("\n".join(f"{n * 59 % 101} {n % 7}" for n in range(101)))
    np.savetxt(data / "points", points)
    arguments = {
        "pi": [2],
        "wordcount": [spark_home / "examples/src/main/python/pagerank.py"],
        "sort": [data / "numbers"],
        "pagerank": [shipped / "pagerank_data.txt", 3],
        "transitive_closure": [],
        "kmeans": [shipped / "kmeans_data.txt", 2, 0.01],
        "als": [20, 30, 4, 2, 2],
        "logistic_regression": [data / "points", 3],
        "status_api_demo": [],
    }
    folder = spark_home / "examples/src/main/python"
    return {name: [str(folder / f"{name}.py"), *map(str, words)] for name, words in arguments.items()}


@pytest.fixture(scope="module")
def printed_by_spark(spark_env, commands):
    environment = spark_env | {"PYSPARK_SUBMIT_ARGS": " ".join([*FLAGS, "pyspark-shell"])}
    printed = on_spark(environment, HERE / "run_examples.py", json.dumps([commands[name] for name in REPEATABLE]))
    return dict(zip(REPEATABLE, json.loads(printed), strict=True))


@pytest.fixture(scope="module")
def installer(tmp_path_factory):
    """Installs a requirement into a fresh environment that has no PySpark, and gives its `emberline` command."""
    environment = tmp_path_factory.mktemp("venv")
    output_of(sys.executable, "-m", "venv", environment)

    def install(requirement):
        output_of(environment / "bin/pip", "uninstall", "--yes", "emberline")
        output_of(environment / "bin/pip", "install", "--no-compile", requirement, "numpy")
        return environment / "bin/emberline"

    return install


@pytest.fixture(scope="module", params=["wheel", "git"])
def submit(request, installer, commands, tmp_path_factory, pytestconfig):
    outside = tmp_path_factory.mktemp(request.param)
    copy = outside / "project"
    shutil.copytree(pytestconfig.rootpath / "src", copy / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for file in filter(lambda path: path.is_file() and path.name != ".git", pytestconfig.rootpath.iterdir()):
        shutil.copy(file, copy)
    if request.param == "wheel":
        output_of(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", outside, copy)
        command = installer(*outside.glob("*.whl"))
    else:
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in (["init"], ["add", "."], ["commit", "--message", "Snapshot"]):
            output_of("git", *identity, *step, cwd=copy)
        command = installer(f"git+{copy.as_uri()}")
    shutil.rmtree(copy)
    without_java = {"PATH": str(command.parent)}
    return lambda name: output_of(command, "submit", *FLAGS, *commands[name], cwd=outside, env=without_java)


@pytest.mark.parametrize("name", REPEATABLE)
def test_prints_what_spark_prints(submit, printed_by_spark, name):
    assert submit(name) == printed_by_spark[name] != ""


def test_pi(submit):
    assert float(submit("pi").split()[-1]) == pytest.approx(math.pi, abs=0.03)  # eight standard deviations


def test_logistic_regression(submit, points):
    """It starts from unseeded weights, so the descent is repeated here from the ones it prints."""
    weights, final = (
        np.array(text.split(), float) for text in re.findall(r"w: \[([^]]*)]", submit("logistic_regression"))
    )
    labels, features = points[:, 0], points[:, 1:]
    for _ in range(3):
        weights -= features.T @ ((1 / (1 + np.exp(-labels * (features @ weights))) - 1) * labels)
    assert final == pytest.approx(weights, abs=1e-5)


def test_status_api_demo(submit):
    printed = submit("status_api_demo")
    assert "Job 0 status:  RUNNING" in printed
    assert re.search(r"Stage 0: 10 tasks total \(2 active, [2468] complete\)", printed)
    assert sorted(ast.literal_eval(printed.partition("Job results are: ")[2])) == [(n, 1) for n in range(10)]
