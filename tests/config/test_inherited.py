"""PYSPARK_SUBMIT_ARGS and spark-defaults.conf."""

import os
import subprocess
import sys

import pytest

from emberline.config import inherited
from tests.cli.running import emberline, python, write


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.delenv("SPARK_CONF_DIR", raising=False)
    monkeypatch.setenv("SPARK_HOME", str(tmp_path))
    return tmp_path


def values(submit_args=""):
    return {key: setting.value for key, setting in inherited.read(submit_args, True).items()}


def test_the_conf_folder_wins_over_the_home_and_a_properties_file_replaces_both(home, monkeypatch):
    write(home / "conf/spark-defaults.conf", "spark.a home")
    write(home / "other/spark-defaults.conf", "spark.b other")
    assert values() == {"spark.a": "home"}
    assert values(f"--properties-file {write(home / 'p', 'spark.c p')} pyspark-shell") == {"spark.c": "p"}
    monkeypatch.setenv("SPARK_CONF_DIR", str(home / "other"))
    assert values() == {"spark.b": "other"}


@pytest.mark.parametrize(
    ("text", "submit_args", "warning"),
    [
        ("spark.master yarn", "", "not on 'yarn'"),
        ("spark.executor.memory lots", "", "cannot be 'lots'"),
        ("executor.memory 1g", "", "does not start with `spark.`"),
        (r"spark.local.dir C:\users", "", "line 1"),
        ("", "--master k8s://cluster pyspark-shell", "spark.master in PYSPARK_SUBMIT_ARGS"),
        ("", "--name 'open", "No closing quotation"),
        ("", "--mastr local", "Did you mean --master"),
    ],
)
def test_what_cannot_be_used_is_left_out_with_a_warning(home, caplog, text, submit_args, warning):
    write(home / "conf/spark-defaults.conf", text)
    assert values(submit_args) == {}
    assert warning in caplog.text


def test_a_stores_security_is_never_dropped_to_get_going():
    given = {"spark.hadoop.fs.s3a.encryption.algorithm": "CSE-KMS", "spark.checkpoint.dir": "s3a://bucket/points"}
    error = OSError("s3a://bucket/points refuses spark.hadoop.fs.s3a.encryption.algorithm")
    in_effect = {key: inherited.Inherited(value, "a file") for key, value in given.items()}
    assert inherited.blamed(error, in_effect) == ["spark.checkpoint.dir"]


def test_a_plain_python_program_runs_on_a_clusters_defaults_in_sparks_order(home):
    defaults = f"""
        spark.master yarn
        spark.driver.extraJavaOptions -Xss4m
        spark.eventLog.enabled true
        spark.eventLog.dir {write(home / "a-file", "")}/history
        spark.files {home}/hive-site.xml
        spark.archives env.tar.gz#env
        spark.pyspark.python false
        spark.scheduler.mode FAIR
        spark.scheduler.allocation.file {home}/pools.xml
        spark.a file
        spark.b file
        spark.c file
    """
    write(home / "conf/spark-defaults.conf", defaults)
    source = """
        import os
        from emberline import SparkConf, SparkContext
        conf = SparkConf().set("spark.a", "program")
        os.environ["PYSPARK_SUBMIT_ARGS"] = "--name 'my job' -c spark.a=args -c spark.b=args pyspark-shell"
        sc = SparkContext(conf=conf)
        print(sc.master, sc.appName, sc.range(4).sum(), *(sc.getConf().get(f"spark.{key}") for key in "abc"))
        print(sc.getConf().get("spark.driver.host"), SparkConf().get("spark.c"))
    """
    done = subprocess.run([sys.executable, write(home / "app.py", source)], capture_output=True, text=True, cwd=home)
    assert done.stdout == "local[*] my job 6 program args file\nlocalhost file\n", done.stderr
    for key in ("master", "driver.extraJavaOptions", "eventLog.dir", "files", "archives", "scheduler.allocation.file"):
        assert f"Ignoring spark.{key} in {home}/conf/spark-defaults.conf: " in done.stderr


def test_submit_reads_the_defaults_under_its_flags_and_still_refuses_the_programs_own_mistake(home):
    write(home / "conf/spark-defaults.conf", "spark.a file\nspark.b file\nspark.app.name shared\nspark.master yarn")
    source = "import pyspark; print(sorted(pyspark.SparkConf().getAll())); pyspark.SparkContext('yarn')"
    environment = os.environ | {"PYSPARK_SUBMIT_ARGS": "-c spark.b=args"}
    done = emberline("submit", "-c", "spark.a=flag", write(home / "app.py", source), env=environment)
    assert done.stdout == "[('spark.a', 'flag'), ('spark.app.name', 'shared'), ('spark.b', 'file')]\n"
    assert "Could not parse Master URL: 'yarn'" in done.stderr


def test_a_driver_host_that_was_filled_in_is_not_carried_to_another_master():
    printed = python("""
        from emberline import SparkConf, SparkContext
        conf = SparkConf()
        for master in ("local", "local-cluster[1,1,256]"):
            with SparkContext(master, conf=conf) as sc:
                conf = sc.getConf()
                print(conf.get("spark.driver.host"))
    """)
    assert printed.split() == ["localhost", "127.0.0.1"]
