import os

import pytest

from emberline.config.setting import Settings
from emberline.events.values import Level
from emberline.records.frozen import freeze
from emberline.storage.memory import MemoryPool
from tests.storage.nodes import BOTH, CHUNK, MEMORY, cluster_fixture, partition, records

cluster = pytest.fixture(cluster_fixture)


def test_the_pool_is_a_fraction_of_the_executors_memory():
    pool = MemoryPool(1000, Settings())
    assert [pool.acquire_execution(400) for _ in range(3)] == [400, 200, 0]
    pool.release_execution(100)
    assert pool.acquire_execution(400) == 100


def test_execution_evicts_storage_down_to_its_protected_share(cluster):
    executor = cluster.add("1", pool=10 * CHUNK)
    for index in range(10):
        executor.run(f"rdd_1_{index}", MEMORY, partition(1))
    assert len(executor.in_memory) == 10
    assert executor.pool.acquire_execution(10 * CHUNK) == 5 * CHUNK
    assert executor.in_memory == [f"rdd_1_{index}" for index in range(5, 10)]
    assert executor.reports[-1].evicted_by == "execution"


def test_storage_never_evicts_execution(cluster):
    executor = cluster.add("1", pool=4 * CHUNK)
    executor.pool.acquire_execution(3 * CHUNK)
    executor.open("rdd_1_0", MEMORY, lambda: partition(2))
    assert (executor.in_memory, executor.pool.execution_bytes) == ([], 3 * CHUNK)


def test_unrolling_reserves_as_it_goes_and_ends_at_the_exact_size(cluster):
    executor = cluster.add("1")
    reserved = []

    def compute():
        for chunk in partition(3):
            yield chunk
            reserved.append(executor.pool.storage_bytes)

    executor.run("rdd_1_0", MEMORY, compute())
    assert reserved == [CHUNK, 2 * CHUNK, 3 * CHUNK]
    assert executor.pool.storage_bytes == 3 * CHUNK


def test_a_block_that_does_not_fit_streams_through_uncached(cluster):
    executor = cluster.add("1", pool=3 * CHUNK)
    source = iter(partition(10))
    chunks = executor.open("rdd_1_0", MEMORY, lambda: source)
    assert source.__length_hint__() == 6
    assert records(chunks) == records(partition(10))
    assert (executor.pool.storage_bytes, [status.cause for status in executor.reports]) == (0, ["did-not-fit"])


def test_a_block_that_does_not_fit_goes_whole_to_disk_if_it_may(cluster):
    executor = cluster.add("1", pool=3 * CHUNK)
    assert executor.run("rdd_1_0", BOTH, iter(partition(10))) == records(partition(10))
    assert executor.run("rdd_1_0", BOTH) == records(partition(10))
    assert (executor.source, executor.pool.storage_bytes) == ("disk", 0)


def test_the_least_recently_used_block_goes_first(cluster):
    executor = cluster.add("1", pool=3 * CHUNK)
    for block in "rdd_1_0", "rdd_1_1", "rdd_1_2", "rdd_1_0", "rdd_2_0":
        executor.run(block, MEMORY, partition(1))
    assert executor.in_memory == ["rdd_1_0", "rdd_1_2", "rdd_2_0"]


def test_an_rdd_does_not_evict_itself(cluster):
    executor = cluster.add("1", pool=2 * CHUNK)
    for index in range(4):
        executor.run(f"rdd_1_{index}", MEMORY, partition(1))
    assert executor.in_memory == ["rdd_1_0", "rdd_1_1"]


@pytest.mark.parametrize("wanted", [20_000, 10**6])
def test_nothing_is_evicted_unless_that_makes_enough_room(cluster, wanted):
    executor = cluster.add("1", pool=25_000)
    executor.run("rdd_1_0", MEMORY, partition(1))
    executor.run("rdd_2_0", MEMORY, [[os.urandom(10_000)]])
    executor.run("rdd_2_1", MEMORY, [[os.urandom(wanted)]])
    assert executor.in_memory == ["rdd_1_0", "rdd_2_0"]


def test_an_evicted_block_drops_to_disk_and_comes_back_when_read(cluster):
    executor = cluster.add("1", pool=15_000)
    data = [[os.urandom(10_000)]]
    executor.run("rdd_1_0", BOTH, data)
    executor.run("rdd_2_0", MEMORY, data)
    assert executor.run("rdd_1_0", BOTH) == records(data)
    assert (executor.source, executor.in_memory, cluster.holders("rdd_2_0")) == ("disk", ["rdd_1_0"], [])
    promoted = executor.reports[-1]
    assert promoted.cause == "promoted"
    assert min(promoted.memory_bytes, promoted.disk_bytes) > 0


@pytest.mark.parametrize(("deserialized", "kept"), [(False, 3), (True, 1)])
def test_live_blocks_are_packed_before_any_is_given_up(cluster, deserialized, kept):
    words = [[f"word{n}" for n in range(1000)]]
    level = Level(use_disk=False, use_memory=True, deserialized=deserialized)
    executor = cluster.add("1", pool=freeze(words[0]).size + 100)
    for index in range(3):
        assert executor.run(f"rdd_1_{index}", level, words) == words[0]
    assert len(executor.in_memory) == kept
    assert executor.run("rdd_1_0", level) == words[0]
    assert sum({s.block: s.memory_bytes for s in executor.reports}.values()) == executor.pool.storage_bytes
