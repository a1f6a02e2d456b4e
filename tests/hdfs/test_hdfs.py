"""Against a real NameNode and three DataNodes. `make test-hdfs` starts them."""

import logging
import os
from collections import Counter

import pytest

from emberline import SparkConf, SparkContext, SparkFiles
from emberline.config.setting import Settings
from emberline.errors import InputError, JobFailedError, OutputExistsError
from emberline.events.types import TaskStart
from emberline.events.values import Locality
from emberline.filesystems import locate
from emberline.formats.commit import Output
from emberline.formats.output import OutputError
from emberline.insight.logs.reader import load
from tests.cli.running import emberline
from tests.waiting import wait_until

pytestmark = pytest.mark.hdfs

HDFS, WEB = "hdfs://namenode:8020", "webhdfs://namenode:50070"
BLOCK = 4096
LINES = [f"{number:063d}" for number in range(12 * BLOCK // 64)]
RACKS = {"host-1": "r1", "host-2": "r1", "host-3": "r2"}
both_protocols = pytest.mark.parametrize("root", [HDFS, WEB], ids=["hdfs", "webhdfs"])


@pytest.fixture(scope="module", autouse=True)
def servers():
    if not os.environ.get("EMBERLINE_TEST_HDFS"):
        pytest.fail("These tests need the servers that `make test-hdfs` starts.")


def hadoop(**keys):
    return {"spark.hadoop." + key.replace("_", "."): str(value) for key, value in keys.items()}


def put(path, data, **keys):
    fs, path = locate(path, Settings(hadoop(fs_defaultFS=HDFS, dfs_replication=1, **keys)))
    fs.make_folder(path.rpartition("/")[0])
    with fs.create(path) as file:
        file.write(data)


def contents(folder):
    fs, folder = locate(folder)
    return {
        entry.path.removeprefix(folder + "/"): None if entry.is_folder else fs.open(entry.path).read()
        for entry in fs.walk(folder)
    }


@pytest.fixture(scope="module")
def holders():
    """The host of each of the 12 blocks of /twelve.txt."""
    put("/twelve.txt", "".join(line + "\n" for line in LINES).encode(), dfs_blocksize=BLOCK)
    fs, path = locate("/twelve.txt")
    blocks = fs.blocks(fs.stat(path))
    assert [(block.start, block.end) for block in blocks] == [(n * BLOCK, (n + 1) * BLOCK) for n in range(12)]
    assert all(host.rack == RACKS[host.name] for block in blocks for host in block.hosts)
    return [host.name for block in blocks for host in block.hosts]


@pytest.fixture(scope="class")
def sc():
    settings = {"spark.locality.wait": "3s", "spark.eventLog.enabled": "true", "spark.eventLog.dir": "hdfs:///logs"}
    with SparkContext("local-cluster[3,1,256]", conf=SparkConf().setAll(settings.items())) as context:
        # Each executor loads the libraries now, which on a busy machine can take longer than a locality wait.
        context.range(3, numSlices=3).barrier().mapPartitions(
            lambda _: [locate(root)[0].is_folder(root) for root in (HDFS, WEB)]
        ).collect()
        yield context


def launches(sc, action):
    """What `action` returns, and the starts of its tasks by partition."""
    events = []
    sc._bus.subscribe(events.append)
    try:
        value = action()
    finally:
        sc._bus.unsubscribe(events.append)
    return value, sorted((each for each in events if isinstance(each, TaskStart)), key=lambda it: it.task.partition)


def wanted(start):
    return [place.host for place in start.placement.preferred]


def why(sc, task):
    log = f"hdfs:///logs/eventlog_v2_{sc.applicationId}"
    wait_until(lambda: task.id in load(log).tasks)
    return " ".join(emberline("why", log, "--task", task.id).stdout.split())


class TestOnTheDataNodes:
    @both_protocols
    def test_tasks_run_where_their_blocks_are(self, sc, holders, root):
        lines, starts = launches(sc, sc.textFile(root + "/twelve.txt").collect)
        assert lines == LINES
        assert [wanted(start) for start in starts] == [[host] for host in holders]
        local = [start.task for start in starts if start.task.locality is Locality.NODE_LOCAL]
        assert len(local) >= 11
        assert all(task.host == holders[task.partition] for task in local)

    def test_smaller_splits_and_every_copy_of_a_block(self, sc, holders):
        _, starts = launches(sc, sc.textFile("/twelve.txt", 24).count)
        assert [wanted(start) for start in starts] == [[host] for host in holders for _ in "ab"]
        fs, path = locate("/copied.txt", Settings(hadoop(fs_defaultFS=HDFS, dfs_replication=3)))
        with fs.create(path) as file:
            file.write(b"text")
        wait_until(lambda: len(fs.blocks(fs.stat(path))[0].hosts) == 3)
        _, (start,) = launches(sc, sc.wholeTextFiles("/copied.txt").count)
        assert sorted(wanted(start)) == list(RACKS)

    def test_coalesce_goes_where_most_of_its_blocks_are(self, sc, holders):
        lines, starts = launches(sc, sc.textFile("/twelve.txt").map(str).coalesce(3).collect)
        assert lines == LINES
        for index, start in enumerate(starts):
            held = Counter(holders[index * 4 : index * 4 + 4])
            assert set(wanted(start)) == {host for host, count in held.items() if count == max(held.values())}

    def test_why_names_the_block_and_its_host_from_a_log_in_progress(self, sc, holders):
        _, starts = launches(sc, sc.textFile("/twelve.txt").count)
        told = why(sc, starts[5].task)
        assert f"host {holders[5]}, because its input ({HDFS}/twelve.txt:{5 * BLOCK}+{BLOCK})" in told

    def test_without_locations_the_job_runs_and_says_so(self, sc, holders, caplog):
        key = "dfs.namenode.http-address"
        text = "org.apache.hadoop.mapred.TextInputFormat"
        with caplog.at_level(logging.WARNING, "emberline.formats"):
            rdd = sc.hadoopFile("/twelve.txt", text, "", "", conf={key: "namenode:1"})
        lines, starts = launches(sc, rdd.values().collect)
        assert (lines, len(starts)) == (LINES, 12)
        assert "namenode:1 cannot be reached" in caplog.text
        assert key in caplog.text
        assert not any(map(wanted, starts))
        assert f"because the places of blocks on {HDFS} could not be had" in why(sc, starts[0].task)

    def test_a_path_without_a_scheme_is_on_the_default_file_system(self, sc, tmp_path):
        sc.parallelize("ab", 1).saveAsTextFile(tmp_path / "out")
        assert os.listdir(tmp_path) == []
        assert contents(f"{HDFS}{tmp_path}") == {"out": None, "out/_SUCCESS": b"", "out/part-00000": b"a\nb\n"}
        sc.parallelize("c", 1).saveAsTextFile("relative")
        assert sc.wholeTextFiles("relative").collect() == [(f"{HDFS}/user/root/relative/part-00000", "c\n")]
        sc.parallelize("d", 1).saveAsTextFile(f"file://{tmp_path}/local")
        assert (tmp_path / "local" / "part-00000").read_text() == "d\n"

    @both_protocols
    def test_patterns_and_odd_names(self, sc, root):
        folder = f"/{root[0]}-names"
        # The Netty in these jars is not Hadoop's own, and makes a DataNode decode an HTTP path twice.
        odd = "what?# &[1]" + ("%20+é" if root == HDFS else "")
        for name in ("day-", "day-1", "day-2", "day-10", odd):
            put(f"{root}{folder}/{name}", name.encode())
        assert sc.textFile(f"{root}{folder}/day-?").collect() == ["day-1", "day-2"]
        assert sc.textFile(f"{root}{folder}/{odd}").collect() == [odd]
        assert sc.textFile(f"{root}{folder}/{{w*,day-1?}}").count() == 2
        for missing in ("/nothing", "/day-1/below", "/nothing/*"):
            with pytest.raises(InputError, match=r"does not exist|matches 0 files"):
                sc.textFile(root + folder + missing).count()

    @both_protocols
    def test_a_save_is_whole_or_absent(self, sc, root):
        folder = f"{root}/{root[0]}-saves"
        put(folder + "/other", b"")
        with pytest.raises(JobFailedError, match="ZeroDivisionError"):
            sc.parallelize([1, 0], 2).map(lambda number: 1 // number).saveAsTextFile(folder + "/new/out")
        assert contents(folder) == {"other": b""}
        sc.parallelize(LINES, 2).saveAsTextFile(folder + "/new/out", "gzip")
        assert sc.textFile(folder + "/new/out").collect() == LINES
        with pytest.raises(OutputExistsError):
            sc.parallelize([1]).saveAsTextFile(folder + "/new/out")
        names = ["new", "new/out", "new/out/_SUCCESS", "new/out/part-00000.gz", "new/out/part-00001.gz", "other"]
        assert list(contents(folder)) == names

    @both_protocols
    def test_checkpoints_are_read_where_they_lie(self, sc, root):
        sc.setCheckpointDir(root + "/checkpoints")
        doubled = sc.range(6, numSlices=3).map(lambda number: number * 2)
        doubled.checkpoint()
        doubled.count()
        numbers, starts = launches(sc, doubled.collect)
        assert numbers == [0, 2, 4, 6, 8, 10]
        fs, folder = locate(doubled.getCheckpointFile())
        assert [wanted(start) for start in starts] == [[fs.blocks(part)[0].hosts[0].name] for part in fs.list(folder)]

    def test_added_files(self, sc):
        put("/added/inner/word.txt", b"hello")
        sc.addFile("hdfs:///added", recursive=True)

        def read(_):
            with open(SparkFiles.get("added/inner/word.txt")) as file:
                return file.read()

        assert sc.range(1).map(read).collect() == ["hello"]


def test_a_task_whose_datanode_has_no_executor_stays_in_its_rack(holders):
    """The racks come from the NameNode alone. The finished log goes through WebHDFS, in one file."""
    log = {"enabled": "true", "dir": WEB + "/finished", "rolling.enabled": "false"}
    conf = SparkConf().setAll([("spark.eventLog." + key, value) for key, value in log.items()])
    with SparkContext("local-cluster[1,1,256]", conf=conf) as sc:
        for number in range(200):  # until every host has a block
            put(f"/racks/{number}", b"x")
            fs, path = locate(f"/racks/{number}")
            fs.move(path, f"{HDFS}/racks/{fs.blocks(fs.stat(path))[0].hosts[0].name}")
            if len(fs.list(f"{HDFS}/racks")) == 3:
                break
        assert sc.textFile("/racks", 1).count() == 3
    (finished,) = contents("/finished")
    assert finished == f"{sc.applicationId}.zstd"
    levels = {task.partition: task.locality.name for task in load(f"{WEB}/finished/{finished}").tasks.values()}
    assert levels == {0: "NODE_LOCAL", 1: "RACK_LOCAL", 2: "ANY"}


def save(path, data, **keys):
    output = Output(path, Settings(hadoop(dfs_replication=1, **keys)))
    with output.staged():
        output.write_attempt("0", [data], lambda: None)
        fs, _ = locate(path)
        (attempt,) = (entry for entry in fs.walk(output._staging) if not entry.is_folder)
        output.publish({"part-0": "0"})
    return attempt


@both_protocols
def test_an_overwrite_replaces_the_old_data_by_a_rename(root):
    path = f"{root}/{root[0]}-overwritten/out"
    save(path, b"old")
    attempt = save(path, b"new", validateOutputSpecs="false")
    assert contents(path.removesuffix("/out")) == {"out": None, "out/_SUCCESS": b"", "out/part-0": b"new"}
    assert locate(path)[0].stat(path + "/part-0").modified == attempt.modified  # a copy would be newer


@both_protocols
def test_a_rename_never_goes_inside_a_folder_that_has_the_name(root):
    fs, folder = locate(f"{root}/{root[0]}-renames")
    for name in "ab":
        put(f"{folder}/{name}/{name}", b"")
    with pytest.raises(FileExistsError):
        fs.rename(folder + "/a", folder + "/b")
    with pytest.raises(FileNotFoundError):
        fs.move(folder + "/c", folder + "/b/b")
    assert list(contents(folder)) == ["a", "a/a", "b", "b/b"]


@both_protocols
def test_a_file_of_several_uploads_keeps_the_configured_block_size(root):
    data = bytes(range(256)) * (70 << 10)
    fs, path = locate(f"{root}/{root[0]}-large", Settings(hadoop(dfs_blocksize="5m", dfs_replication=1)))
    with fs.create(path) as file:
        file.write(data[:-1])
        file.write(data[-1:])
    assert fs.stat(path).block_size == 5 << 20
    assert fs.open(path).read() == data


def test_a_write_goes_on_when_the_namenode_asks_for_patience(monkeypatch):
    """A busy NameNode gives this answer in place of a third block. Here the writer is told so after two."""
    from hdfs_native import FileWriter

    write = FileWriter.write

    def two_blocks_then_refuse(writer, data):
        monkeypatch.undo()
        write(writer, data[: 2 * BLOCK])
        writer.hsync()
        raise RuntimeError('RPCError("org.apache.hadoop.hdfs.server.namenode.NotReplicatedYetException", "")')

    monkeypatch.setattr(FileWriter, "write", two_blocks_then_refuse)
    data = os.urandom(3 * BLOCK + 7)
    put("/patient/file", data, dfs_blocksize=BLOCK)
    assert contents("/patient") == {"file": data}


def test_a_namenode_that_is_not_there_is_named():
    with pytest.raises(OutputError, match=r"Cannot write hdfs://namenode:1/out: .*(?i:refused)"):
        save("hdfs://namenode:1/out", b"")


def test_a_refusal_is_named():
    with pytest.raises(OutputError, match=r"Cannot write .*/denied: .*Permission denied: user=guest"):
        save("webhdfs://guest@namenode:50070/denied", b"")


def test_a_name_service_passes_over_a_namenode_that_is_down(holders):
    keys = {"dfs.nameservices": "pair", "dfs.ha.namenodes.pair": "down,up"}
    for name, rpc, web in (("down", 1, 2), ("up", 8020, 50070)):
        keys[f"dfs.namenode.rpc-address.pair.{name}"] = f"namenode:{rpc}"
        keys[f"dfs.namenode.http-address.pair.{name}"] = f"0.0.0.0:{web}"
    for scheme in ("hdfs", "webhdfs"):
        fs, path = locate(f"{scheme}://pair/twelve.txt", Settings({"spark.hadoop." + key: keys[key] for key in keys}))
        assert [block.hosts[0].name for block in fs.blocks(fs.stat(path))] == holders
