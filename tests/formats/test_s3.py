"""S3 paths, against moto's server on loopback."""

import os

import pytest

from emberline import SparkConf, SparkContext
from emberline.config.setting import Settings
from emberline.errors import InputError, JobFailedError, OutputExistsError
from emberline.filesystems.s3 import s3_options

S3A = "spark.hadoop.fs.s3a."


def test_hadoops_keys_become_s3fs_options_and_a_buckets_own_win():
    keys = {
        "endpoint": "127.0.0.1:9000",
        "connection.ssl.enabled": "false",
        "path.style.access": "true",
        "access.key": "shared",
        "secret.key": "hush",
        "bucket.mine.access.key": "own",
    }
    settings = Settings({S3A + key: value for key, value in keys.items()})
    assert s3_options(settings, "other")["key"] == "shared"
    assert s3_options(settings, "mine") == {
        "endpoint_url": "http://127.0.0.1:9000",
        "key": "own",
        "secret": "hush",
        "config_kwargs": {"s3": {"addressing_style": "path"}},
        "use_listings_cache": False,
    }


@pytest.fixture(scope="module")
def endpoint():
    from moto.server import ThreadedMotoServer

    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        patch.setenv("no_proxy", "127.0.0.1")
        server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
        server.start()
        yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        server.stop()


@pytest.fixture(scope="module")
def s3(endpoint):
    import s3fs

    fs = s3fs.S3FileSystem(endpoint_url=endpoint, key="dummy", secret="dummy", use_listings_cache=False)
    fs.mkdir("bucket")
    return fs


@pytest.fixture(scope="module")
def sc(endpoint, s3):
    keys = {"endpoint": endpoint, "access.key": "dummy", "secret.key": "dummy", "path.style.access": "true"}
    conf = SparkConf().setAll([(S3A + key, value) for key, value in keys.items()])
    # Nothing may be sent unless it is sure to go to the local server.
    assert s3_options(Settings(dict(conf.getAll())), "bucket")["endpoint_url"] == endpoint
    with SparkContext("local[2]", "s3", conf=conf) as context:
        yield context


@pytest.mark.s3
class TestAgainstAServer:
    def test_reading(self, sc, s3):
        lines = [f"line {number}" for number in range(50_000)]
        s3.pipe({"bucket/in/a.txt": "\n".join(lines).encode(), "bucket/in/b[1] é.txt": b"b\n", "bucket/in/_x": b"x"})
        s3.call_s3("put_object", Bucket="bucket", Key="in/")
        assert sc.textFile("s3a://bucket/in/a.txt", 5).getNumPartitions() == 5
        assert sc.textFile("s3a://bucket/in/", 5).collect() == [*lines, "b"]
        assert sc.wholeTextFiles("s3://bucket/{in,no}/b*").collect() == [("s3://bucket/in/b[1] é.txt", "b\n")]
        for missing in ("s3a://bucket/nothing", "s3a://bucket/in/*.csv", "s3a://no-bucket/a"):
            with pytest.raises(InputError, match=missing.replace("*", ".")):
                sc.textFile(missing).count()

    def test_saving(self, sc, s3):
        with pytest.raises(JobFailedError, match="ZeroDivisionError"):
            sc.parallelize([1, 0], 2).map(lambda number: 1 // number).saveAsTextFile("s3a://bucket/out")
        assert s3.find("bucket/out") == []
        sc.parallelize(range(4), 2).saveAsTextFile("s3a://bucket/out", "gzip")
        assert s3.find("bucket/out") == ["bucket/out/_SUCCESS", "bucket/out/part-00000.gz", "bucket/out/part-00001.gz"]
        assert sc.textFile("s3a://bucket/out").collect() == ["0", "1", "2", "3"]
        with pytest.raises(OutputExistsError):
            sc.parallelize([1]).saveAsTextFile("s3://bucket/out")

    def test_a_part_larger_than_one_upload(self, sc):
        pairs = sc.range(20, numSlices=1).map(lambda number: (number, bytes([number]) * 2**20))
        pairs.saveAsSequenceFile("s3a://bucket/large")
        read = sc.sequenceFile("s3a://bucket/large", minSplits=3).mapValues(lambda data: (len(data), set(data)))
        assert read.collect() == [(number, (2**20, {number})) for number in range(20)]

    def test_a_mistyped_bucket_is_named_and_not_created(self, sc, s3):
        with pytest.raises(JobFailedError, match="Cannot write s3a://buckit/out"):
            sc.parallelize([1], 1).saveAsTextFile("s3a://buckit/out")
        assert s3.ls("") == ["bucket"]

    def test_checkpoints(self, sc, s3):
        sc.setCheckpointDir("s3a://bucket/checkpoints")
        doubled = sc.parallelize(range(4), 2).map(lambda number: number * 2)
        doubled.checkpoint()
        assert doubled.collect() == doubled.collect() == [0, 2, 4, 6]
        assert [path.rpartition("/")[2] for path in s3.find("bucket/checkpoints")] == ["part-00000", "part-00001"]
