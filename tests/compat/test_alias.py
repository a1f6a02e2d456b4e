import subprocess
import sys

import pytest

from tests.cli.running import python, write


def test_pyspark_is_emberline_under_every_path():
    python("""
        import importlib.util, sys
        import emberline
        assert "pyspark" not in sys.modules
        emberline.install_as_pyspark()
        emberline.install_as_pyspark()
        import pyspark.core.rdd, pyspark.resource.profile, pyspark.sql.session
        from py4j.protocol import Py4JJavaError
        from pyspark.errors.exceptions.captured import PythonException
        from pyspark.sql.types import *
        from pyspark import *
        assert pyspark is emberline and pyspark.core.rdd is pyspark.rdd is sys.modules["emberline.rdd"]
        assert pyspark.rdd.__spec__.name == "emberline.rdd" and importlib.util.find_spec("pyspark")
        assert pyspark.rdd.RDD is RDD and pyspark.sql.Row is Row
        assert pyspark.sql.session.SparkSession is pyspark.sql.SparkSession
        assert Py4JJavaError is emberline.errors.Py4JJavaError
    """)


def test_what_is_absent_can_be_imported_and_using_it_is_the_error():
    uses = {
        "import pyspark.ml.feature": "pyspark.ml.feature.Tokenizer()",
        "from pyspark import mllib": "mllib.clustering.KMeans.train",
        "from pyspark.streaming import StreamingContext": "StreamingContext(None, 1)",
        "from pyspark.streaming.kafka import KafkaUtils": "KafkaUtils.createStream()",
        "from pyspark.mllib.recommendation import *": "ALS.train()",
        "import pyspark.pandas as ps": "ps.read_csv('x')",
        "from pyspark.ml import Transformer\nclass Mine(Transformer): pass": "Mine()",
        "from pyspark.streaming import DStream\ndef f(lines: DStream[str] | None): pass": "DStream()",
        "from py4j.java_gateway import JavaObject, java_import": "JavaObject()",
        "from pyspark.sql import functions as F": "F.col('x')",
        "from pyspark.sql.functions import *": "col('x')",
        "from pyspark.sql import Window": "Window.partitionBy",
        "from pyspark.sql.types import StructType": "StructType([])",
    }
    printed = python(f"""
        import emberline
        from emberline.api.sql import client
        client._folder = lambda: None  # as without the `sql` extra
        emberline.install_as_pyspark()
        for imports, use in {uses!r}.items():
            exec(imports, names := {{}})
            try:
                exec(use, names)
            except emberline.errors.UnsupportedError as error:
                print("Install it" in str(error))
    """)
    assert printed.split() == ["False"] * 9 + ["True"] * 4


def test_a_name_that_pyspark_lacks_too_is_an_import_error():
    printed = python("""
        import emberline
        emberline.install_as_pyspark()
        for typo in ("import pyspark.mlib", "from pyspark import SparkContxt", "from pyspark.sql import Rwo"):
            try:
                exec(typo)
            except ImportError:
                print("refused")
    """)
    assert printed.split() == ["refused"] * 3


def test_an_absent_name_travels_to_tasks_and_fails_only_where_it_is_used():
    printed = python("""
        import emberline
        emberline.install_as_pyspark()
        from pyspark.mllib.regression import LabeledPoint
        with emberline.SparkContext("local") as sc:
            points = sc.range(2, numSlices=2).map(lambda n: LabeledPoint(n) if n else "unused")
            print(points.first())
            try:
                points.collect()
            except emberline.errors.JobFailedError as error:
                print(type(error.__cause__).__name__)
    """)
    assert printed.split() == ["unused", "UnsupportedError"]


@pytest.mark.parametrize(("running", "outcome"), [("None", "warned True"), ("object()", "refused False")])
def test_real_pyspark_imported_earlier_is_set_aside_unless_running(tmp_path, running, outcome):
    write(tmp_path / "pyspark/__init__.py", f"class SparkContext: _active_spark_context = {running}")
    printed = python(f"""
        import sys, warnings
        sys.path.insert(0, {str(tmp_path)!r})
        import emberline, pyspark
        warnings.showwarning = lambda *_: print("warned", end=" ")
        try:
            emberline.install_as_pyspark()
        except RuntimeError:
            print("refused", end=" ")
        import pyspark
        print(pyspark is emberline)
    """)
    assert printed.strip() == outcome


@pytest.mark.parametrize(("flag", "in_process"), [("--emberline", False), ("--emberline-debug", True)])
def test_the_pytest_plugin_aliases_pyspark_and_can_run_tasks_in_process(tmp_path, flag, in_process):
    write(tmp_path / "conftest.py", "import pyspark")
    suite = f"""
        import os, pyspark
        def test_it(sc):
            assert isinstance(sc, pyspark.SparkContext)
            assert sc.range(1).map(lambda _: os.getpid()).first() {"==" if in_process else "!="} os.getpid()
    """
    write(tmp_path / "test_suite.py", suite)
    done = subprocess.run([sys.executable, "-m", "pytest", flag], cwd=tmp_path, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout + done.stderr
