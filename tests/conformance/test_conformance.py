import json
import os

import pytest

from tests.conformance.engines import HERE, on_emberline, on_spark

# Where Emberline's signature is not PySpark's, or, with None, the name is missing.
GAPS = {
    "RDD": "jrdd, ctx, jrdd_deserializer=None",
    "SparkContext.textFile": "self, name, minPartitions=None, use_unicode=True, keyword encoding=None",
    "SparkContext.wholeTextFiles": "self, path, minPartitions=None, use_unicode=True, keyword encoding=None",
    "StatusTracker": "bus",
    "ResultIterable": "data=()",
    "TaskContext.from_json": None,
    "BarrierTaskContext.from_json": None,
    "ProfilerCollector.new_udf_profiler": None,
    "ProfilerCollector.new_memory_profiler": None,
}


def compiling(mode):
    return "--conf", f"spark.emberline.compile={mode}"


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["auto", "always"])
def test_the_cases_print_what_they_should(mode):
    count = len(list(HERE.glob("cases/*.py")))
    assert f"{count} of {count} cases pass" in on_emberline(*compiling(mode), HERE / "run_cases.py")


@pytest.mark.spark
def test_the_examples_in_pysparks_docstrings_pass(spark_home):
    passed, _, total, *_ = on_emberline(HERE / "docstring_examples.py", spark_home).splitlines()[-1].split()
    assert int(passed) == int(total) > 100


@pytest.mark.spark
def test_public_names_and_signatures_are_pysparks(spark_env, pytestconfig):
    theirs, ours = json.loads(on_spark(spark_env, HERE / "surface.py")), json.loads(on_emberline(HERE / "surface.py"))
    assert len(theirs) > 400
    assert {name: ours.get(name) for name in theirs if ours.get(name) != theirs[name]} == GAPS
    manual = (pytestconfig.rootpath / "docs/compatibility.md").read_text()
    assert [name for name in GAPS if f"`{name}`" not in manual] == []


@pytest.mark.spark
@pytest.mark.timeout(3600)
@pytest.mark.parametrize(("program", "seeds"), [("pipelines.py", "0:30"), ("stateful.py", "0:61")])
def test_random_pipelines_agree_with_pyspark(spark_env, program, seeds):
    """EMBERLINE_TEST_SEEDS=0:600 runs more of them. `stateful.py` needs a seed for each of its consumers."""
    first, end = os.environ.get("EMBERLINE_TEST_SEEDS", seeds).split(":")
    theirs = on_spark(spark_env, HERE / program, first, end).splitlines()
    assert len(theirs) == int(end) - int(first)
    for mode in ("auto", "always"):
        ours = on_emberline(*compiling(mode), HERE / program, first, end).splitlines()
        for our_line, their_line in zip(ours, theirs, strict=True):
            assert json.loads(our_line) == json.loads(their_line), mode
