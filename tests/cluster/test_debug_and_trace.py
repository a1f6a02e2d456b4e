import os
import subprocess
import sys
from operator import add
from pathlib import Path

import pytest

import emberline
from emberline import BarrierTaskContext, TaskContext
from emberline.errors import JobFailedError
from emberline.events.types import TraceStep
from tests.cluster.harness import context, recorded

PROGRAM = """
from emberline import SparkConf, SparkContext

def double(number):
    if number == 21:
        breakpoint()
    return 2 * number

with SparkContext("local[2]", conf=SparkConf().set("spark.emberline.debug", "true")) as sc:
    print(sc.parallelize([1, 21], 2).map(double).collect())
"""


def test_a_breakpoint_inside_a_map_stops_and_reads_commands(tmp_path):
    (tmp_path / "app.py").write_text(PROGRAM)
    environment = os.environ | {"PYTHONBREAKPOINT": "pdb.set_trace"}
    typed = "p 'stopped at', number\ncontinue\n"
    shown = subprocess.check_output([sys.executable, tmp_path / "app.py"], input=typed, text=True, env=environment)
    assert "double()" in shown
    assert "('stopped at', 21)" in shown
    assert shown.endswith("[2, 42]\n")


@pytest.mark.parametrize("master", ["local[2]", "local-cluster[2,1,256]"])
def test_debug_mode_runs_here_and_still_serializes(master):
    path, touched = list(sys.path), []
    with context(master, {"spark.emberline.debug": "true"}) as sc:
        seen, shared = sc.accumulator(0), sc.broadcast(10)

        def step(n):
            touched.append(n)
            seen.add(1)
            return os.getpid(), n * shared.value

        assert sc.range(5, numSlices=3).map(step).reduceByKey(add).collect() == [(os.getpid(), 100)]
        assert (seen.value, touched, TaskContext.get()) == (5, [], None)
        gather = sc.range(2, numSlices=2).barrier().mapPartitions(lambda _: BarrierTaskContext.get().allGather("x"))
        assert gather.collect() == ["x"] * 4
        with pytest.raises(JobFailedError, match="SystemExit"):
            sc.parallelize([1]).foreach(sys.exit)
    assert sys.path == path


def test_a_trace_has_every_step_with_a_true_place():
    settings = {"spark.emberline.trace": "true", "spark.task.maxDirectResultSize": "1k"}
    with context("local[2]", settings) as sc, recorded(sc) as events:
        pairs = sc.parallelize([(0, 1), (1, 5000)], 2).cache()
        pairs.reduceByKey(add).mapValues(bytes).collect()
    steps = sorted(events(TraceStep), key=lambda step: step.time)
    first = {}
    for step in steps:
        first.setdefault(step.step, step)
    path = "submit event-loop create-stage locate offer launch receive-task compute cache-check map-status completion"
    path = [*path.split(), "indirect-result", "fetch-result", "finish-job", "wake"]
    assert [name for name in first if name in path] == path
    assert {"wait", "serialize-plan", "send-plan", "load-plan", "block-report", "direct-result", "merge"} <= set(first)
    assert (first["launch"].process, first["launch"].thread) == ("driver", "emberline-scheduler")
    assert first["compute"].process.startswith("executor ")
    assert first["fetch-result"].thread.startswith("emberline-result")
    for name in ("submit", "launch", "compute", "wake"):
        file, line = first[name].where.split(":")
        assert f'"{name}"' in (Path(emberline.__file__).parent / file).read_text().splitlines()[int(line) - 1]


def test_no_step_is_published_unless_asked_for():
    with context("local") as sc, recorded(sc) as events:
        assert sc.range(3).cache().count() == 3
    assert not events(TraceStep)
