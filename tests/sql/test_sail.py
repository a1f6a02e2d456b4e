"""When Sail runs, who can reach it, and servers other than the driver's own."""

import os
import pwd
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import boto3
import psutil
import pytest
from moto.server import ThreadedMotoServer
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from emberline.errors import PySparkRuntimeError, SettingError
from tests.cli.running import emberline, python, write
from tests.waiting import wait_until

CONFORMANCE = Path(__file__).parents[1] / "conformance"
EXCHANGE_DIR = "spark.emberline.sql.exchangeDir"


def sails(parent):
    return [child for child in parent.children() if is_alive(child) and "sail_process" in " ".join(child.cmdline())]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_mixed_programs_run_with_no_java(tmp_path):
    bare = {key: value for key, value in os.environ.items() if key != "JAVA_HOME"} | {"PATH": str(tmp_path)}
    done = emberline("submit", CONFORMANCE / "run_cases.py", CONFORMANCE / "mixed", env=bare, cwd=tmp_path)
    assert "4 of 4 cases pass" in done.stdout, done.stdout + done.stderr


def test_an_rdd_program_loads_and_starts_nothing():
    python("""
        import emberline, psutil, sys
        emberline.install_as_pyspark()
        from pyspark.sql import Row, SparkSession, SQLContext
        spark = SparkSession.builder.master("local").config("spark.sql.ansi.enabled", False).getOrCreate()
        SQLContext(spark.sparkContext)
        assert spark.conf.get("spark.sql.shuffle.partitions") == "200"
        assert spark.sparkContext.range(2).map(lambda n: Row(n=n)).collect()[1].n == 1
        assert not {"pyarrow", "pandas", "grpc", "pyspark.sql.types"} & set(sys.modules)
        assert not any("sail" in " ".join(child.cmdline()[1:]) for child in psutil.Process().children())
    """)


def connects(family, address, source=None, user=None):
    """Whether a process of that user can. A sealed port never answers, so there the timeout is the refusal."""
    if not (child := os.fork()):
        status = 2
        try:
            if user is not None:
                os.setgroups([])
                os.setgid(user.pw_gid)
                os.setuid(user.pw_uid)
            with socket.socket(family) as endpoint:
                endpoint.settimeout(1)
                if source:
                    endpoint.bind((source, 0))
                status = int(endpoint.connect_ex(address) != 0)
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status != 2, "Becoming another user takes root."
    return status == 0


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_another_user_cannot_reach_sail_and_udfs_can_reach_out():
    with SparkSession.builder.master("local").getOrCreate() as spark, socket.create_server(("127.0.0.1", 0)) as plain:
        address = plain.getsockname()
        reach = F.udf(lambda _: socket.create_connection(address).close() is None, "boolean")
        assert spark.range(1).select(reach("id")).first()[0]
        (sail,) = sails(psutil.Process())
        (port,) = [each.laddr for each in sail.net_connections("inet") if each.status == psutil.CONN_LISTEN]
        (path,) = {each.laddr for each in sail.net_connections("unix") if each.laddr}
        nobody, scratch = pwd.getpwnam("nobody"), spark.sparkContext._temp_dir
        assert connects(socket.AF_INET, address, user=nobody)
        assert connects(socket.AF_UNIX, path)
        assert not connects(socket.AF_UNIX, path, user=nobody)
        for source in ("127.0.0.1", "127.0.0.2"):
            assert not connects(socket.AF_INET, tuple(port), source, nobody)

        frame = spark.sparkContext.range(2).toDF("long")
        sail.kill()
        with pytest.raises(PySparkRuntimeError, match=r"Sail.* has ended with status -9"):
            frame.count()
    assert not os.path.exists(scratch)


def test_sail_ends_with_its_session_or_a_killed_driver(tmp_path):
    program = """
        import sys
        from pyspark.sql import SparkSession
        for _ in range(2):
            with SparkSession.builder.master("local").getOrCreate() as spark:
                print(spark.range(3).rdd.count(), spark.sparkContext._temp_dir, flush=True)
                sys.stdin.readline()
    """
    command = [sys.executable, "-m", "emberline", "submit", write(tmp_path / "job.py", program)]
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as driver:
        assert driver.stdout.readline().startswith("3 ")
        (first,) = sails(driver)
        print(file=driver.stdin, flush=True)
        count, scratch = driver.stdout.readline().split()
        (second,) = sails(driver)
        assert (count, is_alive(first)) == ("3", False)
        driver.kill()
        wait_until(lambda: not is_alive(second) and not os.path.exists(scratch))


@pytest.fixture
def remote_sail():
    serve = """if True:
        import sys
        from pysail.spark import SparkConnectServer
        sys.modules["emberline"] = sys.modules["cloudpickle"] = None  # a server need not have them
        server = SparkConnectServer()
        server.start()
        print(server.listening_address[1], flush=True)
        sys.stdin.read()
    """
    with subprocess.Popen([sys.executable, "-c", serve], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        yield f"sc://127.0.0.1:{int(server.stdout.readline())}"
        server.kill()


def test_a_remote_server_takes_a_shared_folder(remote_sail, tmp_path):
    with SparkSession.builder.master("local-cluster[2,1,512]").remote(remote_sail).getOrCreate() as spark:
        sc = spark.sparkContext
        assert spark.range(3).count() == 3
        with pytest.raises(SettingError, match=EXCHANGE_DIR):
            sc.range(3).toDF("long")
        spark.conf.set(EXCHANGE_DIR, str(tmp_path / "shared folder"))
        offset = sc.broadcast(1)
        frame = sc.range(30_000).toDF("long").orderBy(F.desc("value"))
        assert frame.rdd.keys().collect() == list(range(30_000))[::-1]
        assert frame.limit(1).select(F.udf(lambda n: n + offset.value, "long")("value")).first()[0] == 30_000
        assert list(tmp_path.rglob("*.arrow"))
        assert not sails(psutil.Process())
    assert not list((tmp_path / "shared folder").iterdir())


def test_data_can_cross_through_a_bucket(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ExitStack() as started:
        (server := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
        started.callback(server.stop)
        endpoint = "http://{}:{}".format(*server.get_host_and_port())
        s3 = boto3.client("s3", "us-east-1", endpoint_url=endpoint, aws_access_key_id="k", aws_secret_access_key="s")
        s3.create_bucket(Bucket="shared")
        keys = {"endpoint": endpoint, "endpoint.region": "us-east-1", "access.key": "k", "secret.key": "s"}
        settings = {f"spark.hadoop.fs.s3a.{key}": value for key, value in keys.items()}
        builder = SparkSession.builder.master("local[2]").config(map=settings).config(EXCHANGE_DIR, "s3a://shared/x")
        with builder.getOrCreate() as spark:
            rows = spark.sparkContext.range(20_000).toDF("long").rdd
            assert rows.keys().collect() == list(range(20_000))
            assert s3.list_objects_v2(Bucket="shared")["KeyCount"]
        assert not s3.list_objects_v2(Bucket="shared")["KeyCount"]


def test_on_ray_the_error_says_what_is_needed():
    with SparkSession.builder.master("local").getOrCreate() as spark:
        spark.sparkContext.engine.settings._parsed["spark.master"] = "ray"
        with pytest.raises(SettingError, match=f"On Ray.*{EXCHANGE_DIR}.*spark.remote"):
            spark.sparkContext.range(1).toDF("long")


def test_a_pyspark_that_sail_refuses_is_named(tmp_path):
    write(tmp_path / "pyspark/version.py", '__version__: str = "4.3.0"')
    (tmp_path / "pyspark/sql/connect").mkdir(parents=True)
    printed = python(f"""
        import sys
        sys.path.insert(0, {str(tmp_path)!r})
        from emberline.sql import SparkSession
        spark = SparkSession.builder.master("local").getOrCreate()
        try:
            spark.sparkContext.range(1).toDF()
        except NotImplementedError as error:
            print(error)
    """)
    assert "has PySpark 4.3.0" in printed
    assert "works with pyspark-client or pyspark 4.2.x" in printed
