"""Closures, laziness, deep lineage, checkpoints and clean-up."""

import gc
import os
import pickle
import threading
from operator import add
from pathlib import Path

import pytest

from emberline import StorageLevel
from emberline.errors import IllegalArgumentException, JobFailedError, Py4JJavaError
from emberline.events.types import TaskStart
from tests.waiting import wait_until


def counted(ctx, size=10):
    calls = ctx.accumulator(0)
    return ctx.parallelize(range(size), 2).map(lambda x: calls.add(1) or x), calls


def test_take_computes_only_what_it_returns(ctx):
    rdd, calls = counted(ctx)
    assert rdd.zipWithUniqueId().take(2) == [(0, 0), (1, 2)]
    assert calls.value == 2


def test_a_sort_computes_its_input_once(ctx):
    rdd, calls = counted(ctx)
    assert rdd.sortBy(lambda x: -x).zipWithIndex().collect() == [(9 - n, n) for n in range(10)]
    assert calls.value == 10


def test_a_cache_serves_rdds_that_were_derived_before_it(ctx):
    rdd, calls = counted(ctx)
    doubled = rdd.map(lambda x: 2 * x)
    assert (rdd.cache().sum(), doubled.sum(), calls.value) == (45, 90, 10)
    assert (rdd.unpersist(blocking=True).count(), calls.value) == (10, 20)


def test_every_task_has_its_own_copy_of_the_closure(ctx):
    seen = []
    assert ctx.parallelize(range(8), 8).map(lambda x: seen.append(x) or len(seen)).collect() == [1] * 8


def test_steps_under_a_union_see_their_own_partition_number(ctx):
    numbered = ctx.parallelize("ab", 2).mapPartitionsWithIndex(lambda index, _: [index])
    outer = (numbered + numbered).mapPartitionsWithIndex(lambda index, inner: [(index, *inner)])
    assert outer.collect() == [(0, 0), (1, 1), (2, 0), (3, 1)]


def test_a_zero_value_is_never_changed(ctx):
    zero = []
    assert ctx.parallelize([[1], [2]], 2).fold(zero, list.__iadd__) == [1, 2]
    assert zero == []


@pytest.mark.parametrize(
    ("step", "depth"),
    [
        (lambda rdd: rdd.map(lambda x: x + 1), 5000),
        (lambda rdd: rdd.flatMap(lambda x: [x + 1]), 5000),
        (lambda rdd: rdd.map(lambda x: x + 1).union(rdd.context.emptyRDD()), 5000),
        (lambda rdd: rdd.mapPartitions(lambda xs: [x + 1 for x in xs]), 5000),
        (lambda rdd: rdd.mapPartitions(lambda xs: (x + 1 for x in xs)), 2000),
        (lambda rdd: rdd.map(lambda x: x + 1).cache(), 300),
        (lambda rdd: rdd.map(lambda x: x + 1).repartition(1), 300),
    ],
)
def test_deep_lineage(ctx, step, depth):
    rdd = ctx.parallelize([0], 1)
    for _ in range(depth):
        rdd = step(rdd)
    assert rdd.collect() == [depth]


class Job:
    def __init__(self):
        self.options = {"lock": threading.Lock()}

    def apply(self, x):
        return x


def test_an_unpicklable_closure_names_the_way_to_the_culprit(ctx):
    with pytest.raises(pickle.PicklingError, match=r"`self.options\['lock'\]`, a lock .* Job.apply at .*test_lineage"):
        ctx.range(1).map(Job().apply).count()


def test_an_rdd_in_a_closure_is_named(ctx):
    inner = ctx.range(1)
    with pytest.raises(pickle.PicklingError, match=r"`inner`.*SPARK-5063"):
        inner.map(lambda _: inner.count()).count()


def test_a_checkpoint_cuts_the_lineage(ctx, tmp_path):
    ctx.setCheckpointDir(tmp_path)
    rdd, calls = counted(ctx)
    sums = rdd.map(lambda x: (x % 2, x)).reduceByKey(add)
    sums.checkpoint()
    assert not sums.isCheckpointed()
    assert sums.values().sum() == 45
    assert sums.isCheckpointed()
    assert len(sums.toDebugString().splitlines()) == 1
    assert (sums.collect(), calls.value) == ([(0, 20), (1, 25)], 10)

    part = Path(sums.getCheckpointFile().removeprefix("file:"), "part-00001")
    part.write_bytes(part.read_bytes()[:-3])
    with pytest.raises(JobFailedError, match="part-00001"):
        sums.collect()


def test_a_local_checkpoint_fills_in_what_the_job_skipped(ctx):
    rdd, calls = counted(ctx)
    rdd.localCheckpoint()
    assert rdd.first() == 0
    assert (rdd.isCheckpointed(), rdd.getStorageLevel(), calls.value) == (True, StorageLevel.MEMORY_AND_DISK, 10)
    assert (rdd.sum(), calls.value) == (45, 10)
    rdd.unpersist(blocking=True)
    with pytest.raises(JobFailedError, match="CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND"):
        rdd.count()


@pytest.mark.parametrize("every", [False, True])
def test_marked_ancestors_are_written_only_when_asked(ctx, tmp_path, every):
    ctx.setCheckpointDir(tmp_path)
    parent = ctx.range(4).map(str)
    child = parent.map(int)
    parent.checkpoint()
    child.checkpoint()
    ctx.setLocalProperty("spark.checkpoint.checkpointAllMarkedAncestors", str(every))
    assert child.sum() == 6
    assert (parent.isCheckpointed(), child.isCheckpointed()) == (every, True)


def test_a_partition_out_of_range_is_refused_before_the_job(ctx):
    with pytest.raises(IllegalArgumentException, match="no partition 2"):
        ctx.runJob(ctx.range(4, numSlices=2), list, [2])


def test_makeRDD_gives_each_record_its_hosts(ctx):
    starts = []
    ctx._bus.subscribe(starts.append)
    assert ctx.makeRDD([("a", ["localhost"]), ("b", [])]).glom().collect() == [["a"], ["b"]]
    ctx._bus.unsubscribe(starts.append)
    levels = {event.task.partition: event.task.locality.name for event in starts if isinstance(event, TaskStart)}
    assert levels == {0: "NODE_LOCAL", 1: "NO_PREF"}


def test_a_level_cannot_be_changed(ctx):
    with pytest.raises(Py4JJavaError, match="unpersist"):
        ctx.range(1).cache().persist(StorageLevel.DISK_ONLY)


def shuffle_files(ctx):
    return {name for _, _, names in os.walk(ctx._driver.scratch_dir) for name in names if name.startswith("shuffle_")}


def test_data_lives_as_long_as_something_can_reach_it(ctx):
    before = shuffle_files(ctx)
    rdd, calls = counted(ctx)
    cached = rdd.distinct().cache()
    rdd_id, child = cached.id(), cached.map(str)
    assert child.count() == 10
    files = shuffle_files(ctx) - before
    del rdd, cached
    gc.collect()
    assert (child.count(), calls.value, len(ctx._driver.cached_partitions(rdd_id))) == (10, 10, 2)
    assert files
    assert files <= shuffle_files(ctx)
    del child
    gc.collect()
    wait_until(lambda: not ctx._driver.cached_partitions(rdd_id) and not files & shuffle_files(ctx))


def test_a_cleaned_shuffle_is_rebuilt(ctx):
    rdd, calls = counted(ctx)
    unique = rdd.distinct()
    assert unique.count() == 10
    unique.cleanShuffleDependencies(blocking=True)
    assert (unique.count(), calls.value) == (10, 20)
