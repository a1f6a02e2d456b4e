"""Accumulators and broadcasts."""

import gc
import io
import os
import pickle
import tracemalloc

import numpy
import pytest

from emberline import AccumulatorParam, Broadcast
from emberline.errors import JobFailedError, PySparkRuntimeError
from emberline.events.types import BlockUpdated
from tests.cluster.harness import context, first_time, on_every_executor, recorded, scratch_files
from tests.waiting import wait_until


@pytest.fixture(scope="module")
def sc():
    with context("local-cluster[2,1,256]", {"spark.broadcast.blockSize": "64k"}) as started:
        yield started


def test_each_task_starts_from_a_fresh_zero(sc):
    class Lists(AccumulatorParam):
        def zero(self, value):
            return []

        def addInPlace(self, left, right):
            left.extend(right)
            return left

    seen = sc.accumulator([-1], Lists())
    sc.range(20, numSlices=10).foreach(lambda n: seen.add([n]))
    assert sorted(seen.value) == list(range(-1, 20))


def test_an_accumulator_on_the_driver(sc):
    total = sc.accumulator(1.5)
    total += 1
    total.value *= 2
    assert (str(total), repr(total)) == ("5.0", f"Accumulator<id={total.aid}, value=5.0>")
    with pytest.raises(JobFailedError, match="VALUE_NOT_ACCESSIBLE"):
        sc.range(1).foreach(lambda _: total.value)


@pytest.mark.parametrize("cached", [False, True])
def test_a_failed_attempt_neither_adds_nor_loses(sc, tmp_path, cached):
    seen = sc.accumulator(0)
    counted = sc.range(10, numSlices=2).map(lambda n: seen.add(1) or n)
    if cached:
        counted.cache()
    assert counted.map(lambda n: 1 / (n != 9 or not first_time(tmp_path))).count() == 10
    assert seen.value == 10


def test_an_error_while_merging_fails_nothing(sc, caplog):
    driver = os.getpid()

    class Fussy(AccumulatorParam):
        def zero(self, value):
            return 0

        def addInPlace(self, left, right):
            return left + right / (os.getpid() - driver)

    fussy, plain = sc.accumulator(0, Fussy()), sc.accumulator(0)
    sc.range(1).foreach(lambda _: (fussy.add(1), plain.add(1)))
    assert plain.value == 1
    assert "could not be updated" in caplog.text


def test_a_broadcast_is_captured_and_loaded_once_per_executor(sc):
    class Local:
        size = 3

    value = [Local()]
    shared = sc.broadcast(value)
    value.clear()
    assert sc.range(8, numSlices=8).map(lambda _: shared.value[0].size).collect() == [3] * 8
    first, second = (sorted(on_every_executor(sc, lambda: (os.getpid(), id(shared.value)))) for _ in range(2))
    assert first == second
    assert type(shared.value[0]) is Local
    assert sc.range(1).map(lambda _: shared).first() is shared


@pytest.mark.parametrize("make", [bytes, bytearray, lambda size: numpy.zeros(size, "u1")])
def test_the_driver_holds_no_copy_of_a_large_broadcast(sc, make):
    value = make(48 << 20)
    tracemalloc.start()
    shared = sc.broadcast(value)
    publishing = tracemalloc.get_traced_memory()[1]
    assert len(shared.value) == len(value)
    reading = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert publishing < len(value) / 4
    assert reading < len(value) * 1.25


def test_a_task_may_write_to_a_broadcast_array(sc):
    shared = sc.broadcast(numpy.ones(1_100_000))

    def double():
        shared.value[:] *= 2
        return shared.value.sum()

    assert on_every_executor(sc, double) == [2_200_000] * 2
    assert shared.value.sum() == 1_100_000


def test_peers_serve_pieces_without_the_driver(sc):
    data = os.urandom(300_000)
    shared = sc.broadcast(data)
    with recorded(sc) as events:
        assert sc.range(1, numSlices=1).map(lambda _: shared.value == data).first()
    assert sum(event.status.block.startswith(f"broadcast_{shared.id}_") for event in events(BlockUpdated)) == 5
    sc._driver.data.destroy_broadcast(shared.id)
    assert on_every_executor(sc, lambda: shared.value == data) == [True, True]


def test_unpersist_then_destroy(sc):
    shared = sc.broadcast("text")
    read = sc.range(2, numSlices=2).map(lambda _: shared.value)
    pieces = f"broadcast_{shared.id}_*"
    for release in (shared.unpersist, shared.destroy):
        assert read.collect() == ["text", "text"]
        assert scratch_files(sc, pieces)
        release(blocking=True)
        assert not scratch_files(sc, pieces)
    with pytest.raises(Exception, match="after it was destroyed"):
        sc.range(1).foreach(lambda _: shared.value)


def test_a_broadcast_lives_as_long_as_a_closure_that_holds_it(sc):
    shared = sc.broadcast("first")
    pieces = f"broadcast_{shared.id}_*"
    rdd = sc.range(1).map(lambda _: shared.value).cache()
    shared = sc.broadcast("second")
    gc.collect()
    assert rdd.collect() == ["first"]
    assert scratch_files(sc, pieces)
    del rdd
    wait_until(lambda: gc.collect() is None or not scratch_files(sc, pieces))


def test_only_the_driver_frees_a_broadcast(sc):
    shared = sc.broadcast(None)
    with pytest.raises(JobFailedError) as caught:
        sc.range(1).foreach(lambda _: shared.unpersist())
    assert isinstance(caught.value.__cause__, PySparkRuntimeError)


def test_dump_and_load(sc, tmp_path):
    shared, path = sc.broadcast(0), tmp_path / "value"
    shared.dump({"a": 1}, path.open("wb"))
    assert shared.load_from_path(str(path)) == Broadcast(path=str(path)).value == {"a": 1}
    assert Broadcast(sock_file=io.BytesIO(path.read_bytes())).value == {"a": 1}
    with pytest.raises(pickle.PicklingError):
        sc.broadcast(n for n in range(3))
