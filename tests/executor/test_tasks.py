"""What a task sees, and what its failure looks like on the driver."""

import gc
import os
import random
import signal
import subprocess
import sys
import threading

import pytest

from emberline import BarrierTaskContext, StorageLevel, TaskContext
from emberline.errors import JobFailedError, PySparkRuntimeError
from emberline.events.types import ExecutorRemoved, TaskEnd
from tests.cluster.harness import context, first_time, in_background, on_every_executor, recorded
from tests.waiting import wait_until


@pytest.fixture(scope="module")
def sc():
    with context("local[2,2]") as started:
        yield started


def failure_of(sc, function):
    with pytest.raises(JobFailedError) as caught:
        sc.parallelize([1], 1).map(function).collect()
    return caught.value


def test_an_error_shows_only_the_users_frames_and_keeps_its_cause(sc):
    def look_up(_):
        try:
            return {}["colour"]
        except KeyError as error:
            raise ValueError("no colour") from error

    error = failure_of(sc, look_up)
    assert "ValueError: no colour" in str(error)
    assert 'in look_up\n    raise ValueError("no colour") from error' in str(error)
    assert str(error).endswith('in look_up\n    return {}["colour"]')
    assert (str(error).count('File "'), str(error).count("Caused by: KeyError: 'colour'")) == (2, 1)
    assert (repr(error.__cause__), repr(error.__cause__.__cause__)) == ("ValueError('no colour')", "KeyError('colour')")


def test_exceptions_that_resist_pickling_keep_their_class_and_text(sc):
    class Picky(Exception):
        def __init__(self, code, detail):
            super().__init__(f"{code}: {detail}")
            self.code = code

    def throw(make):
        def task(_):
            raise make()

        return failure_of(sc, task).__cause__

    picky = throw(lambda: Picky(7, "late"))
    assert (type(picky), str(picky), picky.code) == (Picky, "7: late", 7)
    locked = throw(lambda: ValueError(threading.Lock()))
    assert type(locked) is ValueError
    assert "lock" in str(locked)


def test_a_huge_message_and_a_deep_stack_are_cut(sc):
    def descend(depth):
        return descend(depth + 1) if depth < 200 else {}["k" * 100_000]

    text = str(failure_of(sc, descend))
    assert len(text) < 10_000
    assert "outer frames" in text


@pytest.mark.parametrize(("function", "kind"), [(sys.exit, SystemExit), (lambda _: next(iter(())), StopIteration)])
def test_exit_and_stop_iteration_fail_only_the_task(sc, function, kind):
    with recorded(sc) as events:
        error = failure_of(sc, function)
    assert kind.__name__ in str(error)
    assert kind in (type(error.__cause__), type(error.__cause__.__cause__))
    assert (len(events(TaskEnd)), events(ExecutorRemoved)) == (2, [])


def test_an_unpicklable_result_is_not_retried(sc):
    with recorded(sc) as events:
        assert "pickle" in str(failure_of(sc, lambda _: threading.Lock()))
    assert len(events(TaskEnd)) == 1


@pytest.mark.parametrize(
    ("die", "words"),
    [
        (lambda _: os.kill(os.getpid(), signal.SIGKILL), ["SIGKILL", "memory"]),
        (lambda _: os.kill(os.getpid(), signal.SIGTERM), ["SIGTERM"]),
        (lambda _: os._exit(5), ["exited with code 5"]),
    ],
)
def test_a_dead_executor_is_explained_and_replaced(sc, die, words):
    text = str(failure_of(sc, die))
    assert all(word in text for word in words)
    assert ("memory" in text) == ("memory" in words)
    assert len(set(on_every_executor(sc, os.getpid))) == 2


def test_the_task_context(sc, tmp_path):
    def facts(_):
        task = in_background(TaskContext.get).result()  # a thread of the task's sees it too
        assert task is TaskContext.get() is TaskContext()
        assert task.partitionId() == 0 or not first_time(tmp_path)
        return task.partitionId(), task.attemptNumber(), task.getLocalProperty("who"), task.getLocalProperty("x")

    sc.setLocalProperty("who", "me")
    assert sc.range(2, numSlices=2).map(facts).collect() == [(0, 0, "me", None), (1, 1, "me", None)]
    assert TaskContext.get() is None
    assert isinstance(failure_of(sc, lambda _: BarrierTaskContext.get()).__cause__, PySparkRuntimeError)


def test_random_streams_differ_even_after_a_job_has_seeded_them(sc):
    def seed():
        import numpy

        random.seed(1)
        numpy.random.seed(1)

    bound = random.random
    on_every_executor(sc, seed)
    draws = on_every_executor(sc, lambda: (random.random(), bound(), sys.modules["numpy"].random.rand()))
    assert len({number for drawn in draws for number in drawn}) == 6


def test_the_collector_rests_until_there_is_garbage(sc):
    def collections_while_building(_):
        before = sum(generation["collections"] for generation in gc.get_stats())
        kept = [[n] for n in range(300_000)]
        return sum(generation["collections"] for generation in gc.get_stats()) - before, len(kept)

    def most_cycles_alive(_):
        class Cycle:
            alive = 0

            def __init__(self):
                self.me = self
                Cycle.alive += 1

            def __del__(self):
                Cycle.alive -= 1

        return max(Cycle().alive for _ in range(100_000))

    assert sc.parallelize([0], 1).map(collections_while_building).first()[0] < 10
    assert max(on_every_executor(sc, lambda: most_cycles_alive(0))) < 50_000


def test_metrics_are_real(sc):
    with recorded(sc) as events:
        sc.range(1000, numSlices=1).map(lambda n: (n, n)).partitionBy(1).collect()
    wrote, read = (end.metrics for end in events(TaskEnd))
    assert wrote.shuffle_write_records == read.shuffle_read_records == 1000
    assert min(wrote.run_s, wrote.deserialize_s, read.result_bytes, read.shuffle_local_bytes) > 0


def test_a_dropped_shuffle_and_its_plans_leave_the_executors(sc):
    def plans_held():
        from emberline.executor.current import running_task

        return len(running_task().executor._stages)

    sc.range(100).keyBy(int).groupByKey().count()
    gc.collect()
    assert on_every_executor(sc, plans_held) == [1, 1]
    wait_until(lambda: not any(name.startswith("maps-") for name in os.listdir(f"{sc._driver.scratch_dir}/localhost")))


def test_print_arrives_before_the_job_ends():
    program = (
        "from emberline import SparkContext; sc = SparkContext('local');"
        "sc.parallelize('a').foreach(lambda text: print(text, end='')); print('b')"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "ab\n"


def test_lines_stay_whole_when_python_is_unbuffered():
    program = """
import sys
from emberline import SparkContext, BarrierTaskContext

def chatter(_):
    task = BarrierTaskContext.get()
    for stream in sys.stdout, sys.stderr:
        print("first\\nsecond", end=" ", file=stream)
        task.barrier()
        print("line", task.partitionId(), file=stream)
    return []

SparkContext("local[2]").range(2, numSlices=2).barrier().mapPartitions(chatter).count()
"""
    environment = os.environ | {"PYTHONUNBUFFERED": "1"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=True)
    for printed in done.stdout, done.stderr:
        assert sorted(printed.splitlines()) == ["first", "first", "second line 0", "second line 1"]


def test_a_change_of_folder_ends_with_its_task(sc, tmp_path):
    def wander(_):
        found = os.getcwd()
        os.chdir(tmp_path)
        return found

    for _ in range(2):
        assert sc.range(6, numSlices=6).map(wander).collect() == [os.getcwd()] * 6


@pytest.mark.parametrize(
    ("leave", "status"),
    [(sys.exit, 0), (lambda: sys.exit(3), 3), (lambda: sys.exit("why"), 1), (lambda: 1 / 0, 1), (lambda: (0, 0), 0)],
)
def test_a_forked_child_ends_as_in_plain_python_and_leaves_the_task_alone(sc, tmp_path, leave, status):
    def fork_late(n):
        if n % 5000 != 4999:
            return n, status
        if (child := os.fork()) == 0:
            return leave()
        return n, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    rdd, wanted = sc.range(10_000, numSlices=1).map(fork_late), [(n, status) for n in range(10_000)]
    with recorded(sc) as events:
        assert rdd.partitionBy(1).collect() == wanted
        rdd.persist(StorageLevel.DISK_ONLY).saveAsTextFile(str(tmp_path / "out"))
    assert len(events(TaskEnd)) == 3
    assert (tmp_path / "out/part-00000").read_text().splitlines() == list(map(str, wanted))
    assert rdd.collect() == wanted
