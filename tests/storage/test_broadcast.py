import random

import pytest

from emberline.errors import DamagedDataError
from emberline.storage.broadcast import assemble, publish
from tests.storage.nodes import DAMAGE, cluster_fixture

cluster = pytest.fixture(cluster_fixture)

VALUE = random.Random(0).randbytes(6000) + bytes(14_000)


@pytest.fixture(params=["false", "true"])
def driver(cluster, request):
    settings = {"spark.broadcast.blockSize": "4k", "spark.broadcast.compress": request.param}
    return cluster.add("driver", "front", settings=settings)


def test_bc_2_an_executor_that_has_the_pieces_serves_them(cluster, driver):
    manifest = publish(driver.blocks, 7, VALUE)
    first = cluster.add("1", "a")
    assert assemble(driver.blocks, manifest) == assemble(first.blocks, manifest) == VALUE
    assert sorted(status.block for status in first.reports) == [f"broadcast_7_piece{n}" for n in range(5)]
    driver.server.close()
    first.server.close()
    assert assemble(cluster.add("2", "a").blocks, manifest) == assemble(cluster.add("3", "b").blocks, manifest) == VALUE
    assert cluster.holders("broadcast_7_piece0") == ["1", "3"]


@pytest.mark.parametrize("damage", DAMAGE)
def test_bc_2_a_damaged_piece_is_fetched_from_another_holder(cluster, driver, damage):
    manifest = publish(driver.blocks, 7, VALUE)
    first = cluster.add("1", "a")
    assemble(first.blocks, manifest)
    DAMAGE[damage](first.files[0])
    DAMAGE[damage](first.files[1])
    assert assemble(cluster.add("2", "b").blocks, manifest) == assemble(first.blocks, manifest) == VALUE


def test_bc_2_pieces_are_checked_against_the_manifest(cluster, driver):
    manifest = publish(driver.blocks, 7, VALUE)
    publish(driver.blocks, 7, VALUE[::-1])
    with pytest.raises(DamagedDataError, match="broadcast_7_piece"):
        assemble(cluster.add("1").blocks, manifest)


def test_bc_3_unpersisted_pieces_are_fetched_again_and_destroyed_ones_are_an_error(cluster, driver):
    manifest = publish(driver.blocks, 7, VALUE)
    executor = cluster.add("1")
    for _ in range(2):
        assert assemble(executor.blocks, manifest) == VALUE
        executor.blocks.remove_owner("broadcast_7")
        assert executor.files == []
    driver.blocks.remove_owner("broadcast_7")
    with pytest.raises(DamagedDataError, match="destroyed"):
        assemble(executor.blocks, manifest)
