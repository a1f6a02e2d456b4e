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


def test_what_is_not_spark_core_gives_one_error():
    touches = [
        "import pyspark.ml.feature",
        "from pyspark import mllib",
        "from pyspark.streaming import StreamingContext",
        "import pyspark.pandas",
        "from pyspark.sql import functions",
        "from pyspark.sql.functions import col",
        "import pyspark.sql.streaming",
        "from py4j.java_gateway import java_import",
        "from pyspark.sql import Window; Window.partitionBy",
        "from pyspark.sql.types import StructType; StructType([])",
    ]
    printed = python(f"""
        import emberline
        emberline.install_as_pyspark()
        for touch in {touches}:
            try:
                exec(touch)
            except NotImplementedError as error:
                print(isinstance(error, ImportError), "`sql` extra" in str(error))
    """)
    assert printed.splitlines() == ["True True"] * 8 + ["False True"] * 2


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
