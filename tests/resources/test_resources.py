import json
import subprocess

import pytest

from emberline import SparkConf, SparkContext
from emberline.cluster.discovery import host_resources
from emberline.config.setting import Settings
from emberline.errors import JobFailedError, SettingError
from emberline.executor.threads import thread_limits
from emberline.resource import ResourceProfileBuilder, TaskResourceRequests
from tests.resources import both_engines
from tests.resources.both_engines import discovery_script, observe

SCRIPT, AMOUNT = "spark.executor.resource.gpu.discoveryScript", "spark.executor.resource.gpu.amount"


@pytest.mark.spark
@pytest.mark.timeout(900)
def test_tasks_are_given_what_pyspark_gives_them(tmp_path, spark_python, spark_env, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    quick_jvms = {"SPARK_SCALA_VERSION": "2.13", "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
    quick_jvms["SPARK_WORKER_DIR"] = str(tmp_path / "work")
    subprocess.run(
        [spark_python, both_engines.__file__, tmp_path], env=spark_env | quick_jvms, cwd=tmp_path, check=True
    )
    ours = observe("emberline", tmp_path)
    assert ours == json.loads((tmp_path / "seen.json").read_text())
    assert ours["profile"] == [[3, "Decimal('3')", {"gpu": ["gpu", ["0", "1"]]}, "3"]]
    assert ours["refused"] == [True] * 4


def cpus(count):
    return ResourceProfileBuilder().require(TaskResourceRequests().cpus(count)).build


def test_a_loaded_blas_follows_each_tasks_cpus(monkeypatch):
    for name in thread_limits({}, 1):
        monkeypatch.delenv(name, raising=False)

    def threads(_):
        import numpy  # noqa: F401
        from threadpoolctl import threadpool_info

        return {library["num_threads"] for library in threadpool_info()}

    with SparkContext("local[2]") as sc:
        rdd = sc.range(4, numSlices=4)
        assert rdd.map(threads).collect() == [{1}] * 4
        assert rdd.map(threads).withResources(cpus(2)).collect() == [{2}] * 4
        assert rdd.map(threads).collect() == [{1}] * 4
        cached = rdd.map(abs).cache()
        with pytest.raises(JobFailedError, match="asks for 3 CPUs, and no host has more than 2"):
            cached.withResources(cpus(3)).count()
        assert cached.withResources(cpus(1)).count() == 4


def test_a_users_own_thread_count_is_kept():
    assert set(thread_limits({"OMP_NUM_THREADS": "7"}, 2).values()) == {"7"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"spark.task.cpus": "3"}, r"local\[2\]: each task asks for 3 CPUs"),
        ({"spark.task.cpus": "0"}, "spark.task.cpus cannot be '0'"),
        ({"spark.task.resource.gpu.amount": "1"}, "asks for 1 gpu, and no host has any"),
        ({"spark.task.resource.gpu.amount": "1.5"}, "spark.task.resource.gpu.amount cannot be '1.5'"),
        ({AMOUNT: "1"}, f"{SCRIPT} names no script"),
        ({"spark.driver.resource.gpu.amount": "1"}, "spark.driver.resource.gpu.discoveryScript names no script"),
    ],
)
def test_settings_that_no_host_can_meet_are_refused_at_the_start(settings, message):
    with pytest.raises(SettingError, match=message):
        SparkContext("local[2]", conf=SparkConf().setAll(settings.items()))


@pytest.mark.parametrize(
    ("printed", "message"),
    [
        ('{"name": "gpu", "addresses": ["0", "0"]}', "finds 1 gpu, and 2 are asked for"),
        ('{"name": "fpga", "addresses": ["0", "1"]}', "describes the resource fpga"),
        ("nvidia-smi: not found", "must print only JSON"),
        ("no driver' >&2; exit 3; echo '", "exited with code 3: no driver"),
    ],
)
def test_a_bad_discovery_script_is_named(tmp_path, printed, message):
    with pytest.raises(SettingError, match=f"find-gpus.sh, of {SCRIPT}, {message}"):
        host_resources(Settings({SCRIPT: discovery_script(tmp_path, printed), AMOUNT: "2"}), 2)


def test_a_script_needs_no_first_line_but_must_be_executable(tmp_path):
    script = tmp_path / "find $it.sh"
    script.write_text("""echo '{"name": "gpu", "addresses": ["7"]}'""")
    with pytest.raises(SettingError, match="must be an executable file"):
        host_resources(Settings({SCRIPT: str(script)}), 1)
    script.chmod(0o755)
    assert host_resources(Settings({SCRIPT: str(script)}), 1) == {"gpu": ("7",)}


def test_a_host_takes_the_share_of_as_many_executors_as_it_stands_for(tmp_path):
    settings = {SCRIPT: discovery_script(tmp_path)}
    assert host_resources(Settings(settings), 4) == {"gpu": ("0", "1", "2")}
    assert host_resources(Settings(settings | {AMOUNT: "1"}), 4) == {"gpu": ("0",)}
    assert host_resources(Settings(settings | {AMOUNT: "1", "spark.executor.cores": "2"}), 4) == {"gpu": ("0", "1")}
