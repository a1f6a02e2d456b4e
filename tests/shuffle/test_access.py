import os
import pickle
import queue
import random
import socket
from types import SimpleNamespace

import pytest

from emberline.errors import DamagedDataError, FetchFailedError
from emberline.events.values import TaskMetrics
from emberline.shuffle.migration import copy_here
from emberline.shuffle.status import MapStatus, total_sizes
from emberline.storage.requests import ReadFiles
from emberline.storage.streams import Incoming
from tests.storage.nodes import DAMAGE, cluster_fixture, flip

cluster = pytest.fixture(cluster_fixture)


def write(executor, frames, reducers=4, metrics=None):
    """Runs the next map task of shuffle 0, which writes `frames`: pairs of a reducer and bytes."""
    outputs = executor.cluster.outputs.setdefault(0, [])
    access = executor.shuffles.for_task(100 + len(outputs), len(outputs), 0, metrics or TaskMetrics())
    writer = access.writer(0, reducers)
    for reducer, frame in frames:
        writer.write(reducer, frame, 1)
    outputs.append(writer.commit())
    access.close()


def task(executor, epoch=0, metrics=None):
    return executor.shuffles.for_task(1, 0, epoch, metrics or TaskMetrics())


@pytest.mark.parametrize("compress", ["false", "true"])
@pytest.mark.parametrize("in_flight", ["1b", "20k", "48m"])
def test_reducers_get_their_frames_in_map_order_then_written_order(cluster, compress, in_flight):
    settings = {"spark.shuffle.compress": compress, "spark.reducer.maxSizeInFlight": in_flight}
    executors = [cluster.add(host, host, settings=settings) for host in "abc"]
    rng = random.Random(1)
    written = []
    for _ in range(12):
        frames = [(rng.randrange(4), rng.randbytes(9) * rng.choice([1, 500, 40_000])) for _ in range(rng.randrange(6))]
        write(rng.choice(executors), frames)
        written += frames
    for reducer in range(4):
        expected = [frame for owner, frame in written if owner == reducer]
        access = task(executors[0])
        assert list(access.read(0, reducer)) == expected
        assert access.size(0, reducer) == pytest.approx(sum(map(len, expected)), rel=0.11)


def test_a_shuffle_of_many_nearly_empty_outputs_costs_only_what_it_holds(cluster, monkeypatch):
    executor, reducers, rng = cluster.add("1"), 100_000, random.Random(2)
    written = [[(rng.randrange(50) * 2000, bytes([n, k])) for k in range(4)] for n in range(50)]
    for frames in written:
        write(executor, frames, reducers)
    assert max(path.stat().st_size for path in executor.files) < 400
    assert len(pickle.dumps(cluster.outputs[0])) < 100 * len(written)
    looked_at, size = [], MapStatus.size
    monkeypatch.setattr(MapStatus, "size", lambda status, reducer: looked_at.append(1) or size(status, reducer))
    for reducer in range(0, reducers, 1000):
        expected = [frame for frames in written for owner, frame in frames if owner == reducer]
        assert list(task(executor).read(0, reducer)) == expected
    assert len(looked_at) <= 4 * len(written)


def test_sparse_and_full_outputs_are_read_in_map_order_and_summed_alike(cluster):
    executor = cluster.add("1")
    for frames in ([(5, b"a")], [(n, b"b") for n in range(40)], [], [(5, b"c")]):
        write(executor, frames, 40)
    assert list(task(executor).read(0, 5)) == [b"a", b"b", b"c"]
    assert total_sizes(cluster.outputs[0], 40) == [3 if n == 5 else 1 for n in range(40)]


def test_metrics_count_what_was_written_and_where_it_was_read_from(cluster):
    near, far = cluster.add("1", "a"), cluster.add("2", "b")
    wrote, read = TaskMetrics(), TaskMetrics()
    write(near, [(0, b"12"), (0, b"3"), (1, b"other")], metrics=wrote)
    write(far, [(0, b"4567")])
    write(far, [(1, b"other")])
    list(task(near, metrics=read).read(0, 0))
    assert (wrote.shuffle_write_bytes, wrote.shuffle_write_records) == (8, 3)
    assert (read.shuffle_local_blocks, read.shuffle_local_bytes) == (1, 3)
    assert (read.shuffle_remote_blocks, read.shuffle_remote_bytes, read.shuffle_read_records) == (1, 4, 3)


@pytest.mark.parametrize(("master", "shrinks"), [("local[2]", False), ("ray", True)])
def test_output_is_compressed_by_default_only_on_a_real_cluster(cluster, master, shrinks):
    executor = cluster.add("1", settings={"spark.master": master})
    write(executor, [(0, bytes(10_000))])
    assert (executor.files[0].stat().st_size < 10_000) == shrinks


def test_each_host_gets_one_request_for_each_window(cluster, monkeypatch):
    reader = cluster.add("1", "a", settings={"spark.reducer.maxSizeInFlight": "5k"})
    for executor in [cluster.add("2", "b"), cluster.add("3", "c")] * 4:
        write(executor, [(0, bytes(1000))])
    requests = []
    exchange = reader.client.exchange
    monkeypatch.setattr(reader.client, "exchange", lambda *call: requests.append(len(call[1].files)) or exchange(*call))
    frames = task(reader).read(0, 0)
    next(frames)
    assert requests == [2, 2]
    assert len(list(frames)) == 7
    assert requests == [2, 2, 2, 2]


def test_empty_outputs_have_no_file_and_empty_buckets_are_not_fetched(cluster):
    writer, reader = cluster.add("1", "a"), cluster.add("2", "b")
    write(writer, [])
    write(writer, [(9_999, b"x")], reducers=10_000)
    assert [path.name for path in writer.files] == ["shuffle_0_1_101"]
    cluster.agents["a"].close()
    assert list(task(reader).read(0, 3)) == []


def test_finding_a_bucket_takes_a_few_small_reads_among_many_reducers(cluster, monkeypatch):
    executor = cluster.add("1")
    write(executor, [(reducer, b"%d" % reducer) for reducer in range(10_000)], reducers=10_000)
    lengths = []
    pread = os.pread
    monkeypatch.setattr(os, "pread", lambda *call: lengths.append(call[1]) or pread(*call))
    assert list(task(executor).read(0, 5_000)) == [b"5000"]
    assert len(lengths) == 5
    assert sum(lengths) < 100


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("reader_host", ["a", "b"])
def test_damage_is_a_fetch_failure_that_the_task_remembers(cluster, damage, reader_host):
    writer = cluster.add("1", "a")
    for _ in range(2):
        write(writer, [(1, b"some records"), (0, b"others")])
    DAMAGE[damage](writer.files[1])
    access = task(cluster.add("2", reader_host))
    with pytest.raises(FetchFailedError, match="shuffle_0_1_101") as raised:
        list(access.read(0, 1))
    assert access.fetch_failure is raised.value
    assert (raised.value.map_index, raised.value.reducer, raised.value.executor_id) == (1, 1, "1")


def test_no_flipped_bit_cut_or_swap_reads_as_other_records(cluster):
    executor = cluster.add("1")
    write(executor, [(0, b"aa"), (2, b"bb"), (0, b"cc"), (1, b"dd")])
    write(executor, [(3, b"ee"), (0, b"ff"), (1, b"gg"), (2, b"hh")])
    path, other = executor.files
    intact = path.read_bytes()
    expected = [list(task(executor).read(0, reducer)) for reducer in range(3)]

    def noticed():
        failures = 0
        for reducer in range(3):
            try:
                assert list(task(executor).read(0, reducer)) == expected[reducer]
            except FetchFailedError:
                failures += 1
        path.write_bytes(intact)
        return failures

    for offset in range(len(intact)):
        flip(path, offset)
        assert noticed()
        path.write_bytes(intact[:offset])
        assert noticed()
    path.write_bytes(other.read_bytes())
    assert noticed() == 3


@pytest.mark.parametrize("fate", ["closed", "silent", "unknown"])
def test_a_host_that_does_not_answer_is_a_fetch_failure(cluster, fate):
    write(cluster.add("1", "a"), [(0, b"x")])
    reader = cluster.add("2", "b", settings={"spark.shuffle.io.connectionTimeout": "50ms"})
    cluster.agents["a"].close()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        if fate == "silent":
            cluster.agents["a"] = SimpleNamespace(address=silent.getsockname())
        elif fate == "unknown":
            del cluster.agents["a"]
        with pytest.raises(FetchFailedError, match="does not answer"):
            list(task(reader).read(0, 0))


def test_statuses_are_kept_until_the_epoch_rises_or_the_shuffle_is_dropped(cluster):
    executor = cluster.add("1")
    write(executor, [(0, b"x")])
    asked = []
    for epoch in 0, 0, 1, 0:
        task(executor, epoch).size(0, 0)
        asked.append(cluster.status_requests)
    executor.shuffles.forget(0)
    task(executor).size(0, 0)
    assert [*asked, cluster.status_requests] == [1, 1, 2, 2, 3]


def test_a_missing_status_is_a_fetch_failure_that_blames_nobody(cluster):
    cluster.outputs[0] = [None]
    access = task(cluster.add("1"))
    with pytest.raises(FetchFailedError):
        access.size(0, 0)
    assert (access.fetch_failure.map_index, access.fetch_failure.executor_id) == (-1, None)


def test_an_unfinished_task_leaves_no_file_and_spoils_no_connection(cluster):
    writer, reader = cluster.add("1", "a"), cluster.add("2", "b")
    write(writer, [(0, bytes(300_000))] * 3 + [(1, b"one")])
    access = task(reader)
    next(access.read(0, 0))
    access.writer(1, 1).write(0, bytes(300_000), 1)
    access.close()
    assert reader.files == []
    assert list(task(reader).read(0, 1)) == [b"one"]
    writer.folder.remove_shuffle(0)
    assert list(writer.path.iterdir()) == []


@pytest.mark.parametrize("file", [("..", "b/maps-0/x"), ("maps-0", "../../x"), ("maps-0", ".."), ("files", "x")])
def test_the_file_server_refuses_names_that_are_not_its_own(cluster, file):
    executor = cluster.add("1")
    with (
        executor.client.exchange(executor.node.agent_address, ReadFiles([file]), 30) as connection,
        pytest.raises(DamagedDataError, match="not the name of a block"),
    ):
        list(Incoming(connection).next_file())


@pytest.mark.parametrize("reducers", [2, 3000])
def test_map_outputs_can_be_read_after_moving_to_another_host(cluster, reducers):
    leaving, staying = cluster.add("1", "a"), cluster.add("2", "b")
    frame = os.urandom(600_000)
    write(leaving, [(1, frame)], reducers)
    write(leaving, [], reducers)
    moved = queue.Queue()
    for index, status in enumerate(cluster.outputs[0]):
        staying.shuffles.adopt(0, index, status, moved.put)
        cluster.outputs[0][index] = moved.get(timeout=30)
    cluster.agents["a"].close()
    assert {(status.executor_id, status.host) for status in cluster.outputs[0]} == {("2", "b")}
    assert list(task(cluster.add("3", "c")).read(0, 1)) == [frame]


def test_a_move_that_fails_leaves_nothing(cluster):
    leaving, staying = cluster.add("1", "a"), cluster.add("2", "b")
    write(leaving, [(0, b"x")])
    leaving.folder.remove_shuffle(0)
    assert copy_here(staying.shuffles, 0, 0, cluster.outputs[0][0]) is None
    assert staying.files == []
