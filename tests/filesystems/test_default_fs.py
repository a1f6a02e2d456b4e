"""`fs.defaultFS` and `HADOOP_CONF_DIR`."""

import codecs
import os

import pytest

from emberline import SparkConf, SparkContext, SparkFiles
from emberline.config.hadoop_site import site_settings
from emberline.config.setting import Settings
from emberline.errors import SettingError
from emberline.events.redaction import redact_settings
from emberline.filesystems import locate, qualified
from emberline.filesystems.namenodes import rpc_url, web_addresses


def hadoop(keys):
    return {"spark.hadoop." + key: value for key, value in keys.items()}


def site(keys, more=""):
    properties = (
        f"<property>\n <name>{key}</name>\n <value>{value}</value>\n</property>\n" for key, value in keys.items()
    )
    return f'<configuration xmlns:xi="http://www.w3.org/2001/XInclude">{"".join(properties)}{more}</configuration>'


@pytest.fixture
def conf_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/out/", "hdfs://nn:8020/out"),
        ("a/../b?", "hdfs://nn:8020/user/ada/b?"),
        ("/", "hdfs://nn:8020"),
        ("hdfs:///a", "hdfs://nn:8020/a"),
        ("hdfs:/a", "hdfs://nn:8020/a"),
        ("hdfs://other/a", "hdfs://other/a"),
        ("file:///a", "/a"),
        ("s3a://bucket/a", "s3a://bucket/a"),
    ],
)
def test_the_default_supplies_what_a_path_lacks(path, expected, monkeypatch):
    monkeypatch.setenv("HADOOP_USER_NAME", "ada")
    assert qualified(path, Settings(hadoop({"fs.defaultFS": "hdfs://nn:8020/"}))) == expected


def test_a_program_reads_and_writes_there_but_adds_local_files(conf_dir, tmp_path):
    """Each process has its own `memory://`, so the executors are threads."""
    (conf_dir / "core-site.xml").write_text(site({"fs.default.name": "memory://cluster"}))
    with SparkContext("local", conf=SparkConf().set("spark.emberline.debug", True)) as sc:
        assert sc._jsc.hadoopConfiguration().get("fs.defaultFS") == "memory://cluster"
        sc.parallelize("a", 1).saveAsTextFile(tmp_path / "out")
        assert sc.wholeTextFiles(tmp_path / "out").collect() == [(f"memory://cluster{tmp_path}/out/part-00000", "a\n")]
        sc.addFile(str(conf_dir / "core-site.xml"))
        assert os.path.isfile(SparkFiles.get("core-site.xml"))
        for folder, start in (("/kept", "memory://cluster/kept/"), (f"file:{tmp_path}/kept", f"file:{tmp_path}/kept/")):
            sc.setCheckpointDir(folder)
            rdd = sc.range(2).map(str)
            rdd.checkpoint()
            assert rdd.collect() == rdd.collect() == ["0", "1"]
            assert rdd.getCheckpointFile().startswith(start)
    assert sorted(os.listdir(tmp_path)) == ["core-site.xml", "kept"]


def test_later_files_variables_includes_and_final_values(conf_dir, monkeypatch):
    monkeypatch.setenv("PORT", "9000")
    final = "<property><name>locked</name><value>first</value><final>true</final></property>"
    includes = '<xi:include href="more.xml"/><xi:include href="absent.xml"><xi:fallback/></xi:include>'
    core = {"fs.defaultFS": "hdfs://${host}:${env.PORT}", "host": "a", "open": "first", "kept": "${no}${env.NO:-x}"}
    (conf_dir / "core-site.xml").write_text(site(core, final + includes))
    (conf_dir / "more.xml").write_text(site({"included": "yes", "empty": ""}))
    (conf_dir / "hdfs-site.xml").write_text(site({"open": "second", "locked": "second"}))
    expected = {
        "fs.defaultFS": "hdfs://b:9000",
        "open": "second",
        "kept": "${no}x",
        "locked": "first",
        "included": "yes",
    }
    assert site_settings(hadoop({"host": "b"})) == hadoop(expected)


@pytest.mark.parametrize("encode", [lambda text: codecs.BOM_UTF8 + text.encode(), lambda text: text.encode("utf-16")])
def test_a_file_saved_on_windows(conf_dir, encode):
    (conf_dir / "core-site.xml").write_bytes(encode(site({"fs.defaultFS": "\n  memory://a\n"}).replace("\n", "\r\n")))
    assert locate("/b")[1] == "memory://a/b"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<configuration><property>", "core-site.xml cannot be read: .*line 1"),
        ("<project/>", "holds <project>"),
        (site({"a": "x${a}${a}"}), "a, in HADOOP_CONF_DIR, refers to itself"),
        (site({}, '<xi:include href="core-site.xml"/>'), "includes itself"),
        (site({"fs.defaultFS": "hdfs://${namenode}"}), "fs.defaultFS cannot be"),
    ],
)
def test_a_bad_file_is_named(conf_dir, text, message):
    (conf_dir / "core-site.xml").write_text(text)
    with pytest.raises(SettingError, match=message):
        locate("/a")


PAIR = {
    "dfs.ha.namenodes.ns": "a, b",
    "dfs.namenode.http-address.ns.a": "web:1",
    "dfs.namenode.rpc-address.ns.b": "b:2",
}
OWN = {"fs.defaultFS": "hdfs://nn:9000", "dfs.namenode.http-address": "0.0.0.0:7"}


@pytest.mark.parametrize(
    ("path", "keys", "expected"),
    [
        ("hdfs://nn/a", {}, ["nn:9870", "nn:50070"]),
        ("hdfs://nn:9000/a", OWN, ["nn:7"]),
        ("hdfs://other:9000/a", OWN, ["other:9870", "other:50070"]),
        ("hdfs://nn/a", {"dfs.http.policy": "HTTPS_ONLY"}, ["nn:9871", "nn:50470"]),
        ("webhdfs://me@nn:14000/a", OWN, ["nn:14000"]),
        ("hdfs://ns/a", PAIR, ["web:1", "b:9870", "b:50070"]),
    ],
)
def test_where_a_namenode_is_asked_for_blocks(path, keys, expected):
    assert list(map(str, web_addresses(path, Settings(hadoop(keys))))) == expected


def test_the_address_of_a_namenodes_own_protocol():
    assert [rpc_url(f"hdfs://{name}/a", Settings(hadoop(PAIR))) for name in ("ns", "nn")] == [
        "hdfs://ns",
        "hdfs://nn:8020",
    ]
    with pytest.raises(SettingError, match="names no NameNode"):
        rpc_url("hdfs:///a", Settings())


def test_stores_secrets_stay_out_of_logs_and_pages():
    secret = [
        "azure.account.key.a.blob",
        "azure.sas.c.a.blob",
        "s3a.encryption.key",
        "gs.auth.service.account.private.key",
    ]
    shown = redact_settings(hadoop({f"fs.{key}": "x" for key in (*secret, "s3a.encryption.algorithm")}))
    assert [value == "x" for value in shown.values()] == [False] * 4 + [True]
