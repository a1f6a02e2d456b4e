"""Real processes are killed and frozen, and their files spoiled. Every job must still give exactly its answer."""

import os
import resource
import signal
import subprocess
import sys
from operator import add

import pytest

from emberline import BarrierTaskContext, StorageLevel
from emberline.errors import JobFailedError
from emberline.events.types import ExecutorRemoved, TaskEnd
from emberline.events.values import FetchFailed
from tests.cluster.harness import context, first_time, on_every_executor, recorded, scratch_files
from tests.waiting import wait_until

pytestmark = pytest.mark.slow

RECORDS = 4000
KEYS = 50
SUMS = [(key, sum(range(key, RECORDS, KEYS))) for key in range(KEYS)]


@pytest.fixture(scope="module")
def sc():
    with context("local-cluster[2,2,512]", {"spark.network.timeout": "1500ms"}) as started:
        yield started


@pytest.fixture
def events(sc):
    on_every_executor(sc, int)
    with recorded(sc) as of_kind:
        yield of_kind


def pairs(sc):
    return sc.range(RECORDS, numSlices=6).map(lambda n: (n % KEYS, n))


# Each puts `step` in one kind of stage, and gives the answer and how many records pass through `step`.


def map_stage(sc, step, _):
    return pairs(sc).map(step).reduceByKey(add).collect(), RECORDS


def middle_stage(sc, step, _):
    return pairs(sc).groupByKey(5).flatMapValues(list).map(step).reduceByKey(add, 3).collect(), RECORDS


def result_stage(sc, step, _):
    return pairs(sc).reduceByKey(add).map(step).collect(), KEYS


def after_repartition(sc, step, _):
    return pairs(sc).partitionBy(4).repartition(5).map(step).reduceByKey(add).collect(), RECORDS


def join_stage(sc, step, _):
    return pairs(sc).join(sc.range(KEYS).keyBy(int)).mapValues(lambda v: v[0]).map(step).reduceByKey(
        add
    ).collect(), RECORDS


def cached_stage(sc, step, _):
    cached = pairs(sc).cache()
    cached.count()
    return cached.map(step).reduceByKey(add).collect(), RECORDS


def barrier_stage(sc, step, _):
    def together(records):
        yield from map(step, records)
        BarrierTaskContext.get().barrier()

    numbers = sc.range(RECORDS, numSlices=4).map(lambda n: (n % KEYS, n))
    return numbers.barrier().mapPartitions(together).reduceByKey(add).collect(), RECORDS


def saving_stage(sc, step, folder):
    pairs(sc).reduceByKey(add).map(step).map("%d %d".__mod__).saveAsTextFile(str(folder / "out"))
    visible = [path for path in (folder / "out").iterdir() if not path.name.startswith(".")]
    assert sorted(path.name for path in visible) == ["_SUCCESS", *(f"part-{n:05}" for n in range(6))]
    return [tuple(map(int, line.split())) for path in visible for line in path.read_text().splitlines()], KEYS


STAGES = [
    map_stage,
    middle_stage,
    result_stage,
    after_repartition,
    join_stage,
    cached_stage,
    barrier_stage,
    saving_stage,
]


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("victim", ["executor", "agent"])
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_a_process_is_struck_in_mid_task(sc, events, tmp_path, stage, victim, blow):
    seen = sc.accumulator(0)

    def step(record):
        seen.add(1)
        if record[0] == KEYS - 1 and first_time(tmp_path):
            if victim == "executor":
                os.kill(os.getpid(), blow)
            elif blow == signal.SIGKILL:
                os.kill(os.getppid(), blow)
            else:
                os.killpg(os.getppid(), blow)  # the whole host freezes
            signal.pause()
        return record

    answer, records = stage(sc, step, tmp_path)
    assert sorted(answer) == SUMS
    assert seen.value == records
    assert len(events(ExecutorRemoved)) >= (1 if victim == "executor" else 2)


def test_a_stopped_agent_is_replaced_though_its_executors_run(sc, events):
    agent = on_every_executor(sc, os.getppid)[0]
    os.kill(agent, signal.SIGSTOP)
    assert sorted(pairs(sc).reduceByKey(add).collect()) == SUMS
    wait_until(lambda: len(events(ExecutorRemoved)) >= 2)
    assert agent not in on_every_executor(sc, os.getppid)


def test_a_suspended_driver_blames_nobody():
    program = """
import os, signal, time
from emberline import SparkConf, SparkContext

def suspend_driver(pid):
    os.kill(pid, signal.SIGSTOP)
    time.sleep(3)
    os.kill(pid, signal.SIGCONT)

with SparkContext("local-cluster[2,1,256]", conf=SparkConf().set("spark.network.timeout", "2s")) as sc:
    pids = sc.range(2, numSlices=2).barrier().mapPartitions(lambda _: [os.getpid()])
    before = set(pids.collect())
    sc.parallelize([os.getpid()], 1).foreach(suspend_driver)
    assert set(pids.collect()) == before
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_an_executor_that_holds_the_gil_is_not_lost(sc, events):
    def hold_the_gil(_):
        import ctypes

        return ctypes.PyDLL(None).sleep(3)

    assert sc.parallelize([0], 1).map(hold_the_gil).collect() == [0]
    assert not events(ExecutorRemoved)


def test_map_outputs_outlive_their_executors_and_the_file_server(sc, events):
    import psutil

    sums = pairs(sc).reduceByKey(add)
    sums.count()
    for agent in set(on_every_executor(sc, os.getppid)):
        for child in psutil.Process(agent).children():
            child.kill()
    wait_until(lambda: len(events(ExecutorRemoved)) >= 4)
    with recorded(sc) as later:
        assert sorted(sums.collect()) == SUMS
    assert not any(end.task.is_map for end in later(TaskEnd))


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[20] ^= 1
    path.write_bytes(data)


DAMAGE = {"deleted": os.unlink, "cut": lambda path: os.truncate(path, path.stat().st_size // 2), "altered": flip_a_byte}


@pytest.mark.parametrize("damage", DAMAGE)
def test_spoiled_shuffle_files_are_rebuilt(sc, events, damage):
    earlier = set(scratch_files(sc, "shuffle_*"))
    sums = pairs(sc).reduceByKey(add)
    sums.count()
    for path in set(scratch_files(sc, "shuffle_*")) - earlier:
        DAMAGE[damage](path)
    assert sorted(sums.collect()) == SUMS
    assert any(isinstance(end.reason, FetchFailed) for end in events(TaskEnd))


@pytest.mark.parametrize("damage", DAMAGE)
def test_spoiled_disk_blocks_are_recomputed(sc, damage):
    stored = pairs(sc).persist(StorageLevel.DISK_ONLY)
    records = stored.collect()
    files = scratch_files(sc, f"rdd_{stored.id()}_*")
    assert len(files) == 6
    for path in files:
        DAMAGE[damage](path)
    assert stored.collect() == records


@pytest.mark.parametrize("reaction", ["replaces", "swallows"])
def test_user_code_cannot_hide_a_fetch_failure(sc, reaction):
    def hide(records):
        try:
            yield from records
        except Exception as error:
            if reaction == "replaces":
                raise ValueError from error

    earlier = set(scratch_files(sc, "shuffle_*"))
    shuffled = pairs(sc).partitionBy(2)
    shuffled.count()
    max(set(scratch_files(sc, "shuffle_*")) - earlier, key=lambda path: path.name).unlink()
    assert shuffled.mapPartitions(hide).count() == RECORDS


@pytest.mark.parametrize("job", ["shuffle", "save", "collect"])
def test_a_full_disk_gives_a_clear_error_and_no_partial_output(sc, tmp_path, job):
    def limit_files_to(size):
        hard = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
        on_every_executor(sc, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size or hard, hard)))

    noise = sc.range(4000, numSlices=2).map(lambda n: (n, os.urandom(1000).hex()))
    actions = {
        "shuffle": noise.partitionBy(2).count,
        "save": lambda: noise.saveAsTextFile(str(tmp_path / "out")),
        "collect": noise.collect,
    }
    limit_files_to(1 << 20)
    try:
        with pytest.raises(JobFailedError, match=r"(?i)disk is full|no room|too large"):
            actions[job]()
    finally:
        limit_files_to(None)
    assert not list(tmp_path.rglob("*part-*"))
    actions[job]()
