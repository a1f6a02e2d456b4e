import errno
import os
import pickle
import random
import tracemalloc

import numpy
import pytest

from emberline.errors import DamagedDataError
from emberline.storage.broadcast import Publication, load
from tests.storage.nodes import DAMAGE, cluster_fixture

cluster = pytest.fixture(cluster_fixture)

VALUE = random.Random(0).randbytes(6000) + bytes(14_000)


def publish(blocks, broadcast_id, value):
    publication = Publication(blocks)
    pickle.dump(value, publication.file, 5, buffer_callback=publication.buffer_callback)
    return publication.publish(broadcast_id)


def assemble(blocks, manifest):
    return load(blocks, manifest, shared=True)


@pytest.fixture
def large(cluster):
    """Arrays that are worth sharing, of odd sizes and layouts, and their manifest."""
    arrays = [numpy.arange(1_500_001.0), numpy.arange(1027, dtype="i1"), numpy.eye(30, order="F"), numpy.arange(3)]
    arrays[1].flags.writeable = False
    return arrays, publish(cluster.add("driver", "front").blocks, 7, arrays)


@pytest.fixture(params=["false", "true"])
def driver(cluster, request):
    settings = {"spark.broadcast.blockSize": "4k", "spark.broadcast.compress": request.param}
    return cluster.add("driver", "front", settings=settings)


def test_an_executor_that_has_the_pieces_serves_them(cluster, driver):
    manifest = publish(driver.blocks, 7, VALUE)
    first = cluster.add("1", "a")
    assert assemble(driver.blocks, manifest) == assemble(first.blocks, manifest) == VALUE
    assert sorted(status.block for status in first.reports) == [f"broadcast_7_piece{n}" for n in range(5)]
    driver.server.close()
    first.server.close()
    assert assemble(cluster.add("2", "a").blocks, manifest) == assemble(cluster.add("3", "b").blocks, manifest) == VALUE
    assert cluster.holders("broadcast_7_piece0") == ["1", "3"]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_piece_is_fetched_from_another_holder(cluster, driver, damage):
    manifest = publish(driver.blocks, 7, VALUE)
    first = cluster.add("1", "a")
    assemble(first.blocks, manifest)
    DAMAGE[damage](first.files[0])
    DAMAGE[damage](first.files[1])
    assert assemble(cluster.add("2", "b").blocks, manifest) == assemble(first.blocks, manifest) == VALUE


def test_pieces_are_checked_against_the_manifest(cluster, driver):
    manifest = publish(driver.blocks, 7, VALUE)
    publish(driver.blocks, 7, VALUE[::-1])
    with pytest.raises(DamagedDataError, match="broadcast_7_piece"):
        assemble(cluster.add("1").blocks, manifest)


def test_unpersisted_pieces_are_fetched_again_and_destroyed_ones_are_an_error(cluster, driver):
    manifest = publish(driver.blocks, 7, VALUE)
    executor = cluster.add("1")
    for _ in range(2):
        assert assemble(executor.blocks, manifest) == VALUE
        executor.blocks.remove_owner("broadcast_7")
        assert executor.files == []
    driver.blocks.remove_owner("broadcast_7")
    with pytest.raises(DamagedDataError, match="destroyed"):
        assemble(executor.blocks, manifest)


def test_a_hosts_executors_map_one_copy_of_an_array_and_write_only_to_their_own(cluster, large):
    arrays, manifest = large
    first, second, third = (cluster.add(name, "a") for name in "123")
    written = assemble(first.blocks, manifest)
    tracemalloc.start()
    read = assemble(second.blocks, manifest)
    allocated = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert allocated < arrays[0].nbytes / 10
    written[0][:] = -1
    for copy in (read, assemble(third.blocks, manifest)):
        for array, original in zip(copy, arrays, strict=True):
            assert numpy.array_equal(array, original)
            assert (array.strides, array.flags.writeable) == (original.strides, original.flags.writeable)
            assert array.flags.aligned
    first.blocks.remove_owner("broadcast_7")
    assert first.files == []
    assert numpy.array_equal(read[0], arrays[0])


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_host_copy_is_not_used(cluster, large, damage):
    arrays, manifest = large
    first = cluster.add("1", "a")
    assemble(first.blocks, manifest)
    DAMAGE[damage](first.path / "blocks-shared/broadcast_7")
    assert numpy.array_equal(assemble(cluster.add("2", "a").blocks, manifest)[0], arrays[0])


def test_a_full_disk_only_costs_memory(cluster, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "pwrite", no_room)
    array = numpy.arange(2_000_000.0)
    manifest = publish(cluster.add("driver", "front").blocks, 7, array)
    assert numpy.array_equal(assemble(cluster.add("1", "a").blocks, manifest), array)
