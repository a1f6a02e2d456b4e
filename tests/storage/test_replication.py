import pytest
from msgspec.structs import replace

from tests.storage.nodes import DISK, MEMORY, cluster_fixture, partition, records

cluster = pytest.fixture(cluster_fixture)

DATA = partition(3)
TWICE = replace(MEMORY, replication=2)


@pytest.mark.parametrize("level", [TWICE, replace(DISK, replication=3)])
def test_a_put_makes_its_replicas_and_they_make_no_more(cluster, level):
    writer, *_ = [cluster.add(name, name) for name in "abcde"]
    writer.run("rdd_1_0", level, DATA)
    assert len(cluster.holders("rdd_1_0")) == level.replication
    replica = cluster.executors[cluster.holders("rdd_1_0")[-1]]
    assert replica.reports[0].cause == "replica"
    assert replica.run("rdd_1_0", level) == records(DATA)
    assert replica.source != "remote"


def test_the_block_id_chooses_the_peer_and_other_hosts_come_first(cluster):
    writer = cluster.add("a1", "a")
    for name in "a2", "a3", "b1", "c1":
        cluster.add(name, name[0])

    def placement():
        for executor in cluster.executors.values():
            executor.blocks.remove_owner("rdd_1")
        for index in range(12):
            writer.run(f"rdd_1_{index}", TWICE, DATA)
        return [cluster.holders(f"rdd_1_{index}")[1] for index in range(12)]

    first = placement()
    assert set(first) == {"b1", "c1"}
    assert placement() == first


def test_one_failed_upload_is_made_up_for(cluster):
    writer = cluster.add("1")
    cluster.add("dead", "b").server.close()
    cluster.add("2")
    writer.run("rdd_1_0", TWICE, DATA)
    assert cluster.holders("rdd_1_0") == ["1", "2"]


def test_a_second_failed_upload_ends_replication_with_a_warning(cluster, caplog):
    writer = cluster.add("1")
    cluster.add("dead", "b").server.close()
    full = cluster.add("full", "c", pool=1)
    cluster.add("2")
    assert writer.run("rdd_1_0", TWICE, DATA) == records(DATA)
    assert (cluster.holders("rdd_1_0"), full.pool.storage_bytes) == (["1"], 0)
    assert "rdd_1_0 was copied to 0 of the 1" in caplog.text


def test_a_survivor_copies_a_block_again(cluster):
    writer, *_ = [cluster.add(name, name) for name in "abcd"]
    writer.run("rdd_1_0", TWICE, DATA)
    survivor = cluster.executors[cluster.holders("rdd_1_0")[1]]
    cluster.held["rdd_1_0"].remove("a")
    del cluster.executors["a"]
    for _ in range(2):
        survivor.blocks.replicate("rdd_1_0", 2)
        assert len(cluster.holders("rdd_1_0")) == 2
