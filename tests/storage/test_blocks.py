import errno
import os
import socket

import pytest
from msgspec.structs import replace

from emberline.errors import DamagedDataError
from emberline.events.values import Level
from emberline.storage import disk_store
from tests.storage.nodes import BOTH, CHUNK, DAMAGE, DISK, MEMORY, cluster_fixture, partition, records

cluster = pytest.fixture(cluster_fixture)

DATA = partition(3)
LEVELS = [MEMORY, DISK, BOTH, Level(False, True), Level(True, True, use_off_heap=True)]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("chunks", [DATA, [], [[("a", [1]), ("b", {2: []})]]])
def test_a_partition_is_computed_once_and_then_read_locally_or_remotely(cluster, level, chunks):
    first = cluster.add("1")
    assert first.run("rdd_1_0", level, chunks) == records(chunks)
    assert first.source == "computed"
    assert first.run("rdd_1_0", level) == records(chunks)
    assert first.source == ("memory" if level.use_memory else "disk")
    assert first.metrics.input_records == len(records(chunks))
    for reader in cluster.add("2", "a"), cluster.add("3", "b"):
        assert reader.run("rdd_1_0", level) == records(chunks)
        assert (reader.source, reader.metrics.block_reads[0].from_executor) == ("remote", "1")
        assert reader.metrics.input_bytes == reader.metrics.block_reads[0].bytes
    assert cluster.holders("rdd_1_0") == ["1"]


def test_a_task_that_mutates_records_does_not_change_the_cache(cluster):
    executor = cluster.add("1")
    executor.run("rdd_1_0", MEMORY, [[[1], [2]]])[0].append("changed")
    assert executor.run("rdd_1_0", MEMORY) == [[1], [2]]


def test_holders_are_tried_by_host_then_rack_and_then_the_block_is_computed(cluster):
    holders = [
        cluster.add("near", "a", rack="r"),
        cluster.add("rack", "b", rack="r"),
        cluster.add("far", "c", rack="s"),
    ]
    for holder in holders:
        cluster.held.clear()
        holder.run("rdd_1_0", MEMORY, DATA)
    cluster.held["rdd_1_0"] = {"near", "rack", "far"}
    reader = cluster.add("reader", "a", rack="r")
    for holder in holders:
        reader.run("rdd_1_0", MEMORY)
        assert reader.metrics.block_reads[0].from_executor == holder.node.executor_id
        holder.server.close()
    assert reader.run("rdd_1_0", MEMORY, DATA) == records(DATA)
    assert reader.source == "computed"


def test_an_executor_asked_for_a_block_that_it_lacks_corrects_the_driver(cluster):
    cluster.add("1")
    cluster.held["rdd_1_0"] = {"1"}
    cluster.add("2").run("rdd_1_0", MEMORY, DATA)
    assert cluster.holders("rdd_1_0") == ["2"]


def test_a_silent_holder_is_a_miss_but_its_disk_blocks_are_still_served(cluster):
    holder = cluster.add("1")
    holder.run("rdd_1_0", MEMORY, DATA)
    holder.run("rdd_2_0", DISK, DATA)
    impatient = cluster.add("2", "b", settings={"spark.emberline.storage.fetchTimeout": "50ms"})
    with socket.create_server(("127.0.0.1", 0)) as silent:
        holder.node = replace(holder.node, address=silent.getsockname())
        assert impatient.run("rdd_1_0", MEMORY, DATA) == records(DATA)
        assert impatient.source == "computed"
        assert cluster.add("3", "b").run("rdd_2_0", DISK) == records(DATA)


def test_a_large_remote_block_passes_through_the_disk_and_leaves_nothing(cluster):
    cluster.add("1").run("rdd_1_0", MEMORY, DATA)
    reader = cluster.add("2", "b", settings={"spark.network.maxRemoteBlockSizeFetchToMem": "1"})
    assert reader.run("rdd_1_0", MEMORY) == records(DATA)
    assert reader.path.exists()
    assert reader.files == []


def test_a_block_is_safe_from_eviction_until_its_reader_finishes_or_the_task_ends(cluster):
    executor = cluster.add("1", pool=4 * CHUNK)
    executor.run("rdd_1_0", MEMORY, DATA)
    reading = executor.open("rdd_1_0", MEMORY)
    assert executor.pool.acquire_execution(2 * CHUNK) == CHUNK
    assert records(reading) == records(DATA)
    assert executor.pool.acquire_execution(CHUNK) == CHUNK
    executor.blocks.end_task(interrupted=False)

    next(executor.open("rdd_2_0", MEMORY, lambda: DATA))
    executor.blocks.end_task(interrupted=False)
    executor.run("rdd_3_0", MEMORY, DATA)
    assert executor.in_memory == ["rdd_3_0"]


def test_reports_say_where_the_block_really_is(cluster):
    executor = cluster.add("1", pool=4 * CHUNK)
    executor.run("rdd_1_0", BOTH, DATA)
    executor.run("rdd_2_0", BOTH, DATA)
    executor.blocks.remove("rdd_1_0")
    assert [(s.block, s.cause, s.memory_bytes, s.disk_bytes > 0, s.evicted_by) for s in executor.reports] == [
        ("rdd_1_0", "stored", 3 * CHUNK, False, None),
        ("rdd_1_0", "evicted", 0, True, "rdd_2_0"),
        ("rdd_2_0", "stored", 3 * CHUNK, False, None),
        ("rdd_1_0", "removed", 0, False, None),
    ]


@pytest.mark.parametrize("level", [MEMORY, DISK])
def test_a_put_that_raises_leaves_nothing(cluster, level):
    def failing():
        yield [os.urandom(400_000)]
        raise ZeroDivisionError

    executor = cluster.add("1")
    with pytest.raises(ZeroDivisionError):
        executor.open("rdd_1_0", level, failing)
    assert (executor.files, executor.reports, executor.pool.storage_bytes) == ([], [], 0)


def test_unpersisting_removes_one_rdd_from_memory_and_disk(cluster):
    executor = cluster.add("1")
    for block, level in ("rdd_1_0", MEMORY), ("rdd_1_1", DISK), ("rdd_11_0", MEMORY):
        executor.run(block, level, DATA)
    executor.blocks.remove_owner("rdd_1")
    assert (executor.in_memory, executor.files, executor.pool.storage_bytes) == (["rdd_11_0"], [], 3 * CHUNK)
    assert cluster.holders("rdd_1_0") == cluster.holders("rdd_1_1") == []


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("reader_host", [None, "a", "b"])
def test_a_damaged_disk_block_is_dropped_and_recomputed(cluster, damage, reader_host):
    holder = cluster.add("1")
    holder.run("rdd_1_0", DISK, DATA)
    DAMAGE[damage](*holder.files)
    reader = cluster.add("2", reader_host) if reader_host else holder
    assert reader.run("rdd_1_0", DISK, DATA) == records(DATA)
    assert reader.source == "computed"
    assert holder.reports[1].cause == "damaged"
    assert cluster.holders("rdd_1_0") == [reader.node.executor_id]


def test_damage_during_a_read_fails_the_attempt_and_names_the_block(cluster, monkeypatch):
    monkeypatch.setattr(disk_store, "_KEPT_WHILE_CHECKING_BYTES", 0)
    executor = cluster.add("1")
    executor.run("rdd_1_0", DISK, DATA)
    reading = executor.open("rdd_1_0", DISK)
    DAMAGE["emptied"](*executor.files)
    with pytest.raises(DamagedDataError, match="rdd_1_0"):
        records(reading)
    assert cluster.holders("rdd_1_0") == []


def test_a_full_disk_names_the_setting_and_leaves_nothing(cluster, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    executor = cluster.add("1", pool=4 * CHUNK)
    executor.run("rdd_1_0", BOTH, DATA)
    monkeypatch.setattr(os, "write", full)
    with pytest.raises(OSError, match=r"disk is full.*rdd_2_0.*spark\.local\.dir"):
        executor.run("rdd_2_0", DISK, DATA)
    executor.run("rdd_3_0", MEMORY, DATA)  # the block it evicts is lost, which is no reason to fail
    assert (executor.files, executor.in_memory, cluster.holders("rdd_1_0")) == ([], ["rdd_3_0"], [])


@pytest.mark.parametrize("driver_host", ["a", "elsewhere"])
def test_a_large_result_is_a_block_that_the_driver_fetches_and_deletes(cluster, driver_host):
    executor, driver = cluster.add("1"), cluster.add("driver", driver_host)
    frames = [os.urandom(300_000), b"tail"]
    assert executor.blocks.put_bytes("taskresult_7", iter(frames), 7) == 300_004
    assert driver.blocks.fetch_bytes("taskresult_7", executor.node) == frames
    executor.blocks.remove("taskresult_7")
    assert driver.blocks.fetch_bytes("taskresult_7", executor.node) is None
    assert (executor.files, executor.reports) == ([], [])


def test_a_task_outlives_the_removal_of_the_block_that_it_has_just_written(cluster, monkeypatch):
    executor = cluster.add("1")
    monkeypatch.setattr(executor, "report", lambda _: executor.blocks.local.disk.remove("rdd_1_0"))
    assert executor.run("rdd_1_0", DISK, DATA) == records(DATA)
