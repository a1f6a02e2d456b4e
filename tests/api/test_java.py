"""The calls into the JVM that ordinary programs make. The expected values are those of PySpark 4.3."""

import os
import weakref

import pytest

from emberline import SparkConf
from emberline.api.java.memory import memory_status
from emberline.compat.py4j.java_gateway import java_import
from emberline.errors import IllegalArgumentException, NumberFormatException, Py4JJavaError, UnsupportedError
from emberline.sql import SparkSession


@pytest.fixture
def hadoop(ctx):
    return ctx._jvm.org.apache.hadoop


@pytest.fixture
def conf(ctx, hadoop):
    return hadoop.conf.Configuration(ctx._jsc.hadoopConfiguration())


class Store:
    """A FileSystem with a few files, in which paths are given and shown from a folder of its own."""

    def __init__(self, hadoop, conf, root):
        self.root, self.Path = root, hadoop.fs.Path
        self.fs = self.Path(root).getFileSystem(conf)
        for name in ("a", "b", "_s", "d/f", "d/e/g", "m/f"):
            out = self.create(name)
            out.write(bytearray(name.encode()))
            out.close()

    def __getattr__(self, method):
        def call(*arguments):
            paths = (self.Path(self.root, each) if isinstance(each, str) else each for each in arguments)
            return getattr(self.fs, method)(*paths)

        return call

    def names(self, statuses):
        return " ".join(status.getPath().toString().removeprefix(self.root + "/") for status in statuses)

    def files(self):
        listing, found = self.listFiles(".", True), []
        while listing.hasNext():
            found.append(listing.next())
        return self.names(found)


@pytest.fixture(params=["file:{}", "memory://store{}"])
def store(request, hadoop, conf, tmp_path):
    return Store(hadoop, conf, request.param.format(tmp_path))


def test_looking_at_files(store):
    assert [store.exists(name) for name in ("a", "d", "no", "a*")] == [True, True, False, False]
    assert (store.isFile("a"), store.isDirectory("a"), store.isDirectory("d")) == (True, False, True)
    assert (store.names(store.listStatus(".")), store.names(store.listStatus("a"))) == ("_s a b d m", "a")
    assert store.names(store.globStatus("{b,_*,zz}")) == "_s b"
    assert store.names(store.globStatus("*/f")) == "d/f m/f"
    assert (store.globStatus("no*"), store.globStatus("no")) == ([], None)
    summary = store.getContentSummary("d")
    assert (summary.getLength(), summary.getFileCount(), summary.getDirectoryCount()) == (8, 2, 2)
    assert (store.getFileStatus("d/f").getLen(), store.open("d/f").readAllBytes()) == (3, b"d/f")
    with pytest.raises(Py4JJavaError, match=r"java\.io\.FileNotFoundException: .*/no: it does not exist"):
        store.listStatus("no")


def test_deleting_and_making_folders(store):
    with pytest.raises(Py4JJavaError, match="not empty"):
        store.delete("d", False)
    with pytest.raises(Py4JJavaError, match="FileAlreadyExistsException"):
        store.mkdirs("a")
    with pytest.raises(Py4JJavaError, match="FileAlreadyExistsException"):
        store.create("a", False)
    assert (store.mkdirs("x/y"), store.mkdirs("x/y"), store.isDirectory("x/y")) == (True, True, True)
    assert [store.delete(name, False) for name in ("x/y", "a", "a", "*")] == [True, True, False, False]
    assert store.delete("d", True)
    assert store.files() == "_s b m/f"


def test_renaming_never_replaces(store):
    refused = [("a", "b"), ("a", "a"), ("m", "b"), ("m/f", "d")]
    assert [store.rename(*pair) for pair in refused] == [False] * 4
    assert all(store.rename(*pair) for pair in [("a", "d"), ("b", "p/q/c"), ("m", "d"), ("d/e", "h")])
    with pytest.raises(Py4JJavaError, match="into itself"):
        store.rename("d", "d/m/z")
    assert store.files() == "_s d/a d/f d/m/f h/g p/q/c"
    assert store.open("p/q/c").readLine() == "b"


def test_the_default_file_system_is_that_of_the_readers(ctx, hadoop, tmp_path, monkeypatch):
    conf, Path = ctx._jsc.hadoopConfiguration(), hadoop.fs.Path
    monkeypatch.chdir(tmp_path)
    local = hadoop.fs.FileSystem.get(conf)
    assert (conf.get("fs.defaultFS"), str(local.getUri())) == ("file:///", "file:///")
    ctx.range(3).saveAsTextFile("out")
    assert local.getFileStatus(Path("out")).getModificationTime() == int(os.stat("out").st_mtime * 1000)
    with pytest.raises(IllegalArgumentException, match="Wrong FS: memory://store/x, expected: file:///"):
        local.exists(Path("memory://store/x"))
    conf.set("fs.default.name", "memory://store")
    try:
        remote = hadoop.fs.FileSystem.get(conf)
        assert remote.createNewFile(Path(f"{tmp_path}/there"))
        assert ctx.textFile(f"{tmp_path}/there").collect() == []
        assert not remote.exists(Path(f"{tmp_path}/out"))
        assert hadoop.fs.FileSystem.get(ctx._jvm.java.net.URI("file:///"), conf).exists(Path("out"))
        assert not remote.delete(Path("/"), True)
    finally:
        conf.unset("fs.defaultFS")
    assert conf.get("fs.default.name") == "file:///"


@pytest.mark.parametrize(
    ("parts", "text", "parent"),
    [
        (["a//b/"], "a/b", "a"),
        (["file:///a/b"], "file:/a/b", "file:/a"),
        (["a/../b/./c"], "b/c", "b"),
        (["a"], "a", ""),
        (["/"], "/", "None"),
        (["/a", "/b"], "/b", "/"),
        (["s3a://b", "x"], "s3a://b/x", "s3a://b/"),
        (["s3a://b/x", "/y?#%20"], "s3a://b/y?#%20", "s3a://b/"),
    ],
)
def test_paths_are_spelled_as_hadoops(hadoop, parts, text, parent):
    path = hadoop.fs.Path(*parts)
    assert (path.toString(), str(path.getParent())) == (text, parent)
    assert {path} == {hadoop.fs.Path(path.toUri())}


def test_a_uri_is_escaped_and_a_path_is_not(ctx, hadoop):
    uri = hadoop.fs.Path("hdfs://nn:8020/a b").toUri()
    assert (str(uri), uri.getHost(), uri.getPort(), uri.getPath()) == ("hdfs://nn:8020/a%20b", "nn", 8020, "/a b")
    assert str(hadoop.fs.Path(ctx._jvm.java.net.URI.create("file:///a%20b"))) == "file:/a b"
    with pytest.raises(IllegalArgumentException, match="empty string"):
        hadoop.fs.Path("")


@pytest.mark.parametrize(
    ("getter", "text", "value"),
    [
        ("getInt", " 012 ", 12),
        ("getLong", "0x1F", 31),
        ("getBoolean", "TRUE", True),
        ("getBoolean", "x", 7),
        ("getFloat", "1.5f", 1.5),
        ("getLongBytes", "2k", 2048),
        ("getTrimmed", " a ", "a"),
    ],
)
def test_typed_getters(conf, getter, text, value):
    assert getattr(conf, getter)("k", 7) == 7
    conf.set("k", text)
    assert getattr(conf, getter)("k", 7) == value


def test_lists_and_bad_numbers(conf):
    conf.set("k", " a, b ,,c")
    assert (conf.getStrings("k"), conf.getTrimmedStrings("k")) == ([" a", " b ", "c"], ["a", "b", "", "c"])
    assert (conf.getStrings("no"), conf.getTrimmedStrings("no")) == (None, [])
    with pytest.raises(NumberFormatException, match="k is 'a, b ,,c'"):
        conf.getInt("k", 0)


def test_system_properties_are_the_defaults_of_new_confs(ctx):
    system = ctx._jvm.System
    assert (system.setProperty("spark.x", "1"), ctx._jvm.java.lang.System.setProperty("spark.x", "2")) == (None, "1")
    assert SparkConf().get("spark.x") == ctx.getSystemProperty("spark.x") == "2"
    assert (system.clearProperty("spark.x"), system.getProperty("spark.x", "gone")) == ("2", "gone")


def test_gc_frees_an_rdd_that_is_in_a_cycle(ctx):
    cycle = [ctx.range(1)]
    cycle.append(cycle)
    rdd = weakref.ref(cycle[0])
    del cycle
    ctx._jvm.System.gc()
    assert rdd() is None


def test_memory_status_has_as_many_entries_as_sparks(ctx):
    kept = ctx.parallelize([os.urandom(1000)]).cache()
    kept.count()
    status = ctx._jsc.sc().getExecutorMemoryStatus()
    assert status.keySet().size() == status.size() == 1
    memory = status.apply(status.keys().head())
    assert memory._1() - memory._2() >= 1000
    cluster = memory_status(ctx.statusTracker().getExecutorInfos(), "local-cluster[1,2,512]", "driver")
    assert cluster.keys().mkString(",") == "driver:0,localhost:1,localhost:2"


def test_imported_classes_go_by_their_short_names(ctx):
    with pytest.raises(UnsupportedError, match=r"sc\._jvm\.FileUtil\.copy"):
        ctx._jvm.FileUtil.copy()
    java_import(ctx._gateway.jvm, "org.apache.hadoop.fs.*")
    java_import(ctx._jvm, "java.net.URI")
    assert ctx._jvm.Path(ctx._jvm.URI("/a/b")).getName() == "b"


def test_what_libraries_ask_of_a_session(ctx):
    spark = SparkSession.builder.getOrCreate()
    assert SparkSession._instantiatedSession is spark
    assert spark.conf.get("spark.sql.shuffle.partitions") == "200"
    assert spark.conf.get("spark.driver.host") == "localhost"
