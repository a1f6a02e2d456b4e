"""Jobs on real executors: results, cancellation, barriers and sharing."""

import logging
import os
import signal
import time

import pytest

from emberline import BarrierTaskContext, StorageLevel, TaskContext
from emberline.errors import JobCancelledError, JobFailedError
from emberline.events.types import ExecutorRemoved, TaskEnd, TaskGettingResult, TaskStart
from emberline.events.values import ResultLost, TaskKilled
from tests.cluster.harness import (
    Gate,
    context,
    first_time,
    in_background,
    on_every_executor,
    recorded,
    scratch_files,
)
from tests.waiting import wait_until

SETTINGS = {
    "spark.task.maxDirectResultSize": "10k",
    "spark.driver.maxResultSize": "8m",
    "spark.scheduler.mode": "FAIR",
    "spark.python.task.killTimeout": "1500ms",
}


@pytest.fixture(scope="module")
def sc():
    with context("local-cluster[2,1,512]", SETTINGS) as started:
        yield started


@pytest.fixture
def events(sc):
    on_every_executor(sc, int)
    with recorded(sc) as of_kind:
        yield of_kind


def test_a_large_result_is_fetched_as_a_block_and_removed(sc, events):
    sizes = [10, 3 << 20, 20_000]
    assert sc.parallelize(sizes, 3).map(lambda size: b"x" * size).collect() == [b"x" * size for size in sizes]
    assert sorted(event.task.partition for event in events(TaskGettingResult)) == [1, 2]
    wait_until(lambda: not scratch_files(sc, "taskresult_*"))


def test_a_lost_result_is_computed_again(sc, events, tmp_path):
    def lose_result(_):
        from emberline.executor.current import running_task

        if first_time(tmp_path):
            task = running_task()
            task.on_completion(lambda: task.blocks.remove(f"taskresult_{task.info.id}"))
        return bytes(20_000)

    assert sc.parallelize([0], 1).map(lose_result).collect() == [bytes(20_000)]
    assert isinstance(events(TaskEnd)[0].reason, ResultLost)


@pytest.mark.parametrize("sizes", [[9 << 20], [3 << 20] * 3])
def test_results_over_the_limit_fail_the_job(sc, sizes):
    with pytest.raises(JobFailedError, match=r"spark\.driver\.maxResultSize"):
        sc.parallelize(sizes, len(sizes)).map(bytes).collect()
    wait_until(lambda: not scratch_files(sc, "taskresult_*"))


def test_a_large_closure_and_a_large_collection_reach_tasks(sc):
    ballast = os.urandom(5 << 20)
    records = [os.urandom(1 << 20) for _ in range(4)]
    found = sc.parallelize(records, 4).map(lambda record: record[-8:] + ballast[-8:]).collect()
    assert found == [record[-8:] + ballast[-8:] for record in records]


@pytest.mark.parametrize("work", [lambda: [None for _ in iter(int, 1) if False], lambda: time.sleep(600)])
def test_cancelling_stops_tasks_and_keeps_their_executors(sc, events, tmp_path, work):
    gate = Gate(tmp_path)

    def task(_):
        try:
            gate.arrive()
            work()
        except Exception:
            work()

    job = in_background(sc.parallelize(range(4), 4).map(task).collect)
    pids = gate.await_tasks(2)
    sc.cancelAllJobs()
    with pytest.raises(JobCancelledError):
        job.result()
    assert sorted(on_every_executor(sc, os.getpid)) == sorted(pids)
    assert [type(event.reason) for event in events(TaskEnd)[:2]] == [TaskKilled, TaskKilled]


def test_a_task_that_will_not_stop_loses_its_executor(sc, events, tmp_path):
    gate = Gate(tmp_path)

    def deaf(_):
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        gate.hold()

    job = in_background(sc.parallelize([0], 1).map(deaf).collect)
    [pid] = gate.await_tasks()
    sc._driver.cancel_stage(events(TaskStart)[0].task.stage_id)
    with pytest.raises(JobCancelledError, match="from the web UI"):
        job.result()
    assert pid not in on_every_executor(sc, os.getpid)
    [removed] = events(ExecutorRemoved)
    assert "spark.python.task.killTimeout" in removed.reason


def test_controls_explain_a_running_job(sc, events, tmp_path):
    gate = Gate(tmp_path)
    job = in_background(sc.parallelize(range(3), 3).map(gate.hold).collect)
    gate.await_tasks(2)
    task = events(TaskStart)[0].task
    assert "in hold" in sc._driver.thread_dump(task.executor_id)
    assert "emberline-scheduler" in sc._driver.thread_dump("driver")
    assert "not running" in sc._driver.thread_dump("nobody")
    assert sc._driver.pending_reason(task.stage_id, 2)
    assert sc._driver.pending_reason(task.stage_id, task.partition) is None
    gate.open()
    assert job.result() == [0, 1, 2]


def test_barrier_tasks_meet(sc):
    def meet(records):
        task = BarrierTaskContext.get()
        task.barrier()
        yield task.allGather(str(list(records))), sorted(info.address for info in task.getTaskInfos())

    assert sc.parallelize([1, 2], 2).barrier().mapPartitions(meet).collect() == 2 * [
        (["[1]", "[2]"], ["host-1", "host-2"])
    ]


def test_a_failure_frees_the_tasks_at_a_barrier(sc, events):
    def meet(_):
        task = BarrierTaskContext.get()
        yield task.barrier() if task.partitionId() else 1 / 0

    with pytest.raises(JobFailedError, match="ZeroDivisionError"):
        sc.parallelize([1, 2], 2).barrier().mapPartitions(meet).collect()
    on_every_executor(sc, int)
    assert not events(ExecutorRemoved)


def test_a_replica_outlives_its_writer(sc, events):
    computed = sc.accumulator(0)
    rdd = sc.parallelize([0], 1).map(lambda _: computed.add(1) or os.getpid()).persist(StorageLevel.MEMORY_ONLY_2)
    [writer] = rdd.collect()
    os.kill(writer, signal.SIGKILL)
    wait_until(lambda: events(ExecutorRemoved))
    assert (rdd.collect(), computed.value) == ([writer], 1)
    assert sc._driver.cached_partitions(rdd.id()) == {0}
    rdd.unpersist(blocking=True)
    assert sc._driver.cached_partitions(rdd.id()) == set()


def test_a_second_pool_is_served_before_the_first_is_done(sc, events, tmp_path):
    gate = Gate(tmp_path)

    def run_in(pool, tasks):
        sc.setLocalProperty("spark.scheduler.pool", pool)
        return sc.range(tasks, numSlices=tasks).map(lambda _: gate.hold(TaskContext.get().taskAttemptId())).collect()

    long = in_background(lambda: run_in("long", 40))
    gate.await_tasks(2)
    short = in_background(lambda: run_in("short", 1))
    wait_until(lambda: sc._driver.pending_reason(events(TaskStart)[0].task.stage_id + 1, 0))
    gate.open()
    assert short.result()[0] <= sorted(long.result())[3]


def test_jobs_from_many_threads_get_their_own_results(sc):
    def job(n):
        return lambda: sc.range(100, numSlices=3).map(lambda x: (x % 2, n)).reduceByKey(int.__add__).collectAsMap()

    running = [in_background(job(n)) for n in range(16)]
    assert [future.result() for future in running] == [{0: 50 * n, 1: 50 * n} for n in range(16)]


def test_debug_lines_come_from_the_driver_and_executors(sc, caplog):
    sc.setLogLevel("DEBUG")
    try:
        assert on_every_executor(sc, lambda: logging.getLogger("emberline.storage").getEffectiveLevel()) == [10, 10]
        sc.parallelize([20_000], 1).map(bytes).collect()
    finally:
        sc.setLogLevel("WARN")
    assert "Starting task" in caplog.text
    assert "Fetching the indirect result" in caplog.text
