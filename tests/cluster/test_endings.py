"""However a program ends, it leaves no process and no file."""

import os
import signal
import subprocess
import sys
import threading

import psutil
import pytest

from emberline.errors import JobCancelledError, JobFailedError
from tests.cluster.harness import Gate, context, in_background, is_running, on_every_executor
from tests.waiting import wait_until

PROGRAM = """
import os, subprocess, sys
from emberline import SparkConf, SparkContext

master, scratch, ending = sys.argv[1:]
sc = SparkContext(master, conf=SparkConf().set("spark.local.dir", scratch).set("spark.ui.enabled", "false"))
pairs = sc.parallelize(range(1000), 4).map(lambda n: (n % 7, n)).groupByKey()
pairs.count()
sc.parallelize([0], 1).foreach(lambda _: subprocess.Popen(["sleep", "600"]))

def hog(_):
    print("ready", flush=True)
    return sum(range(10**15))  # one C call, which holds the GIL

if ending == "signal":
    sc.parallelize([0], 1).map(hog).collect()
print("ready", flush=True)
sys.stdin.readline()
if ending == "stop":
    sc.stop()
    os._exit(0)
if ending == "exception":
    raise KeyError
"""


@pytest.mark.parametrize(
    ("master", "ending"),
    [
        ("local[2]", "stop"),
        ("local[2]", "exception"),
        ("local[2]", signal.SIGINT),
        ("local[2]", signal.SIGTERM),
        ("local-cluster[2,1,256]", signal.SIGKILL),
    ],
)
def test_nothing_is_left(master, ending, tmp_path):
    by_signal = isinstance(ending, signal.Signals)
    command = [sys.executable, "-c", PROGRAM, master, tmp_path, "signal" if by_signal else ending]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, preexec_fn=_default_sigint, **pipes) as driver:
        assert driver.stdout.readline() == "ready\n"
        family = psutil.Process(driver.pid).children(recursive=True)
        assert "sleep" in [process.name() for process in family]
        assert list(tmp_path.rglob("shuffle_*"))
        if by_signal:
            driver.send_signal(ending)
        _, errors = driver.communicate("\n")
    wait_until(lambda: not any(is_running(process.pid) for process in family))
    assert not list(tmp_path.iterdir())
    assert errors.count("Traceback") == (ending in ("exception", signal.SIGINT))


STUBBORN = """
import multiprocessing, os, signal, sys, threading
from emberline import SparkConf, SparkContext
from emberline.cluster.driver import Driver

folder, moment = sys.argv[1:]
terminate = lambda: os.kill(os.getpid(), signal.SIGTERM)
if moment == "handled":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
if name := {"start": "_await_start", "stop": "_stop_scheduling"}.get(moment):
    method = getattr(Driver, name)
    setattr(Driver, name, lambda driver: (terminate(), method(driver)))
conf = SparkConf().set("spark.local.dir", f"{folder}/scratch").set("spark.ui.enabled", "false")
sc = SparkContext("local", conf=conf.set("spark.eventLog.enabled", "true").set("spark.eventLog.dir", f"{folder}/log"))
if moment == "stop":
    sc.stop()
if moment == "handled":
    terminate()
with multiprocessing.get_context("fork").Pool(1) as pool:  # which ends its worker by SIGTERM
    pool.apply(int)
print(sc.range(3).count(), end="")
threading.Thread(target=threading.Event().wait).start()
driver = os.getpid()
while True:
    try:
        sc.range(1, numSlices=1).foreach(lambda _: (os.kill(driver, signal.SIGTERM), signal.pause()))
    except BaseException:
        pass
"""


@pytest.mark.parametrize(("moment", "status"), [("start", 143), ("job", 143), ("stop", 143), ("handled", 7)])
def test_sigterm_finishes_the_event_log_and_sets_the_status(tmp_path, moment, status):
    (tmp_path / "log").mkdir()
    done = subprocess.run([sys.executable, "-c", STUBBORN, tmp_path, moment], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (status, "3" * (moment == "job"), "")
    assert list((tmp_path / "log").iterdir())
    assert not list(tmp_path.rglob("*.inprogress"))
    assert not list((tmp_path / "scratch").iterdir())


def _default_sigint():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_a_driver_killed_while_its_agent_starts_leaves_nothing(tmp_path):
    slow_python = tmp_path / "python"
    slow_python.write_text(
        f'#!/bin/sh\nuntil [ -e "{tmp_path}/go" ]; do sleep 0.01; done\nexec "{sys.executable}" "$@"\n'
    )
    slow_python.chmod(0o755)
    program = """
import os, signal
from emberline import SparkContext
from emberline.cluster.agent.process import AgentProcess
begin = AgentProcess.begin
AgentProcess.begin = lambda *arguments: (begin(*arguments), os.kill(os.getpid(), signal.SIGKILL))
SparkContext("local")
"""
    scratch = tmp_path / "scratch"
    environment = os.environ | {"PYSPARK_PYTHON": str(slow_python), "SPARK_LOCAL_DIRS": str(scratch)}
    with subprocess.Popen([sys.executable, "-c", program], env=environment, stderr=subprocess.PIPE) as driver:
        driver.wait()
        left = list(scratch.iterdir())
        (tmp_path / "go").touch()
        assert driver.stderr.read() == b""  # which ends when the agent does
    assert left
    assert not list(scratch.iterdir())


def test_stop_fails_running_jobs_and_gives_everything_back(tmp_path):
    threads, descriptors = set(threading.enumerate()), psutil.Process().num_fds()
    gate = Gate(tmp_path)
    with context("local[2]") as sc:
        pids = on_every_executor(sc, os.getpid)
        shared = sc.broadcast([1, 2])
        assert len(sc.parallelize([1], 1).map(lambda _: bytes(2 << 20) * len(shared.value)).first()) == 4 << 20
        rdd = sc.parallelize([1], 1).map(gate.hold)
        job = in_background(rdd.collect)
        gate.await_tasks()
        driver = sc._driver
    assert not any(map(is_running, pids))
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    assert not os.path.exists(driver.scratch_dir)
    with pytest.raises(JobCancelledError, match="has been stopped"):
        job.result()
    assert shared.value == [1, 2]
    driver.unpersist(0, blocking=True)
    assert driver.cached_partitions(0) == set()
    wait_until(lambda: set(threading.enumerate()) <= threads)
    wait_until(lambda: psutil.Process().num_fds() <= descriptors)


def test_a_killed_agent_takes_its_executors_and_is_replaced(tmp_path):
    gate = Gate(tmp_path)

    def hog(_):
        gate.arrive()
        return sum(range(10**15))

    with context("local[2]") as sc:
        before = on_every_executor(sc, os.getpid)
        job = in_background(sc.parallelize([1], 1).map(hog).collect)
        os.kill(psutil.Process(gate.await_tasks()[0]).ppid(), signal.SIGKILL)
        wait_until(lambda: not any(map(is_running, before)))
        sc.cancelAllJobs()
        with pytest.raises(JobFailedError):
            job.result()
        assert len(set(on_every_executor(sc, os.getpid)) - set(before)) == 2


def test_a_fork_of_the_driver_neither_uses_nor_stops_the_context():
    program = """
import os, sys
from emberline import SparkContext
sc = SparkContext("local")
if os.fork() == 0:
    try:
        sc.parallelize([1]).count()
    except Exception as error:
        print(error, flush=True)
    sys.exit()
os.wait()
print(sc.parallelize([1, 2]).count())
"""
    lines = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert "forked" in lines[0]
    assert lines[1] == "2"
