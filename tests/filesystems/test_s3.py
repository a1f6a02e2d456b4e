"""S3 paths, against moto's server on loopback."""

import base64
import io
import json
import os
import threading
from typing import NamedTuple
from urllib.parse import parse_qs

import pytest

from emberline import SparkConf, SparkContext, SparkFiles
from emberline.config.setting import Settings
from emberline.errors import InputError, JobFailedError, OutputExistsError, SettingError
from emberline.events.bus import EventBus
from emberline.events.log import start_event_log
from emberline.events.types import ApplicationStart
from emberline.filesystems import locate
from emberline.formats.commit import Output
from emberline.insight.logs.reader import load

pytestmark = pytest.mark.s3

S3A = "spark.hadoop.fs.s3a."
PROVIDER = "aws.credentials.provider"
SIMPLE, ANONYMOUS = (f"org.apache.hadoop.fs.s3a.{kind}AWSCredentialsProvider" for kind in ("Simple", "Anonymous"))
ROLE = "org.apache.hadoop.fs.s3a.auth.AssumedRoleCredentialProvider"
ARN = "arn:aws:iam::123456789012:role/reader"


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    form: dict

    @property
    def signer(self):
        return self.headers.get("authorization", "").partition("Credential=")[2].partition("/")[0]


class Server:
    """moto, with a record of what it is asked."""

    def __init__(self):
        from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
        from werkzeug.serving import WSGIRequestHandler, make_server

        self.requests = []
        self.before_copy = lambda: None
        self._moto = DomainDispatcherApplication(create_backend_app)
        quiet = type("Quiet", (WSGIRequestHandler,), {"log": lambda *_: None})
        self.http = make_server("127.0.0.1", 0, self, threaded=True, request_handler=quiet)
        self.url = f"http://127.0.0.1:{self.http.server_port}"

    def __call__(self, environ, respond):
        headers = {key[5:].lower().replace("_", "-"): environ[key] for key in environ if key.startswith("HTTP_")}
        form = {}
        if "x-www-form" in environ.get("CONTENT_TYPE", "") and environ["PATH_INFO"] == "/":
            body = environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"]))
            form, environ["wsgi.input"] = parse_qs(body.decode()), io.BytesIO(body)
        self.requests.append(Request(environ["REQUEST_METHOD"], environ["PATH_INFO"], headers, form))
        if "x-amz-copy-source" in headers:
            self.before_copy()
        return self._moto(environ, respond)

    def settings(self, keys=()):
        own = {"endpoint": self.url, "access.key": "dummy", "secret.key": "dummy", "path.style.access": "true"}
        own |= {"assumed.role.sts.endpoint": self.url, "endpoint.region": "us-east-1"}
        return {S3A + key: value for key, value in (own | dict(keys)).items()}

    def asked(self, action):
        start = len(self.requests)
        action()
        return self.requests[start:]


@pytest.fixture(scope="module")
def server():
    server = Server()
    threading.Thread(target=server.http.serve_forever, daemon=True).start()
    yield server
    server.http.shutdown()


@pytest.fixture(scope="module")
def s3(server):
    import s3fs

    fs = s3fs.S3FileSystem(endpoint_url=server.url, key="dummy", secret="dummy", use_listings_cache=False)
    fs.mkdir("bucket")
    return fs


@pytest.fixture(scope="module")
def sc(server, s3):
    """The keys are set after the start, as many programs do."""
    with SparkContext("local[2]", "s3", conf=SparkConf()) as context:
        for key, value in server.settings().items():
            context._jsc.hadoopConfiguration().set(key.removeprefix("spark.hadoop."), value)
        yield context


def save(path, settings, parts=1):
    output = Output(path, Settings(settings))
    with output.staged():
        for index in range(parts):
            output.write_attempt(str(index), [b"data"], lambda: None)
        output.publish({f"part-{index}": str(index) for index in range(parts)})


def look(settings):
    locate("s3a://bucket/nothing", Settings(settings))[0].stat("s3a://bucket/nothing")


class TestJobs:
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

    def test_added_files(self, sc, s3):
        s3.pipe({"bucket/add/one?.txt": b"1", "bucket/add/deep/two.txt": b"2", "bucket/up/../escape": b""})
        sc.addFile("s3a://bucket/add/one?.txt")
        sc.addFile("s3a://bucket/add", recursive=True)
        sizes = sc.parallelize(["one?.txt", "add/deep/two.txt"]).map(lambda name: os.path.getsize(SparkFiles.get(name)))
        assert sizes.collect() == [1, 1]
        with pytest.raises(InputError, match="no local file can have"):
            sc.addFile("s3a://bucket/up", recursive=True)


@pytest.mark.parametrize("rolling", ["true", "false"])
def test_the_event_log_goes_to_the_endpoint_and_makes_no_bucket(server, s3, rolling, tmp_path, monkeypatch):
    def start(folder):
        log = {"enabled": "true", "dir": folder, "rolling.enabled": rolling}
        settings = server.settings() | {"spark.eventLog." + key: value for key, value in log.items()}
        return start_event_log(Settings(settings), bus, "app-1")

    bus = EventBus()
    with pytest.raises(SettingError, match="No event log can be written in s3a://buckit/logs"):
        start("s3a://buckit/logs")
    assert s3.ls("") == ["bucket"]
    writer = start(f"s3a://bucket/logs-{rolling}")
    bus.publish(ApplicationStart(1.0, "app-1", "logged", "user", {}))
    writer.close()
    keys = ((key.removeprefix("spark.hadoop."), value) for key, value in server.settings().items())
    properties = "".join(f"<property><name>{key}</name><value>{value}</value></property>" for key, value in keys)
    (tmp_path / "core-site.xml").write_text(f"<configuration>{properties}</configuration>")
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    assert load(writer.path).name == "logged"


def test_parts_are_copied_side_by_side_with_one_request_each(server, s3):
    together = threading.Barrier(10)
    output = Output("s3a://bucket/twenty", Settings(server.settings()))
    with output.staged():
        for index in range(20):
            output.write_attempt(str(index), [b"data"], lambda: None)
        server.before_copy = lambda: together.wait(60)
        start = len(server.requests)
        try:
            output.publish({f"part-{index}": str(index) for index in range(20)})
        finally:
            server.before_copy = lambda: None
    requests = server.requests[start:]
    assert not together.broken
    assert sum("x-amz-copy-source" in request.headers for request in requests) == 20
    assert len(requests) <= 32
    assert not any(request.method == "GET" and "attempts/" in request.path for request in requests)
    assert len(s3.find("bucket/twenty")) == 21


def test_a_buckets_own_keys_win(server, s3):
    host = server.url.removeprefix("http://")
    keys = {"endpoint": host, "connection.ssl.enabled": "false", "bucket.other.access.key": "other"}
    assert {each.signer for each in server.asked(lambda: look(server.settings(keys)))} == {"dummy"}
    keys["bucket.bucket.access.key"] = "own"
    assert {each.signer for each in server.asked(lambda: look(server.settings(keys)))} == {"own"}


SSE, SSE_C = "x-amz-server-side-encryption", "x-amz-server-side-encryption-customer-key"
SECRET = base64.b64encode(bytes(range(32))).decode()
CONTEXT = base64.b64encode(json.dumps({"a": "1", "b": "2"}).encode()).decode()


@pytest.mark.parametrize(
    ("keys", "headers"),
    [
        ({"server-side-encryption-algorithm": "AES256"}, {SSE: "AES256"}),
        (
            {"encryption.algorithm": "SSE-KMS", "encryption.key": "alias/mine", "encryption.context": "a=1, b=2"},
            {SSE: "aws:kms", SSE + "-aws-kms-key-id": "alias/mine", SSE + "-context": CONTEXT},
        ),
        (
            {"encryption.algorithm": "AES256", "bucket.bucket.server-side-encryption-algorithm": "DSSE-KMS"},
            {SSE: "aws:kms:dsse"},
        ),
        ({"encryption.algorithm": "SSE-C", "encryption.key": SECRET}, {SSE_C: SECRET}),
        ({"acl.default": "BucketOwnerFullControl"}, {"x-amz-acl": "bucket-owner-full-control"}),
        ({"requester.pays.enabled": "true"}, {"x-amz-request-payer": "requester"}),
    ],
)
def test_every_object_that_a_save_writes_is_protected_as_asked(server, s3, keys, headers):
    path = f"s3a://bucket/protected-{os.urandom(4).hex()}"
    puts = [each for each in server.asked(lambda: save(path, server.settings(keys))) if each.method == "PUT"]
    assert [each.path.rpartition("/")[2] for each in puts] == ["0", "part-0", "_SUCCESS"]
    assert all(headers.items() <= each.headers.items() for each in puts)
    if SSE_C in headers:
        assert puts[1].headers["x-amz-copy-source-server-side-encryption-customer-key"] == SECRET
        fs, part = locate(path + "/part-0", Settings(server.settings(keys)))
        assert {each.headers[SSE_C] for each in server.asked(lambda: fs.open(part).read())} == {SECRET}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"encryption.algorithm": "CSE-KMS"}, "fs.s3a.encryption.algorithm cannot be CSE-KMS"),
        ({"encryption.algorithm": "SSE-C", "encryption.key": "short"}, "fs.s3a.encryption.key must be"),
        ({"encryption.key": "alias/mine"}, "fs.s3a.encryption.algorithm is not"),
        ({"delegation.token.binding": "com.example.Binding"}, "cannot honour .*fs.s3a.delegation.token.binding"),
        ({"bucket.bucket.accesspoint.arn": "arn:aws:s3:::point"}, "cannot honour .*accesspoint.arn"),
        ({PROVIDER: "com.example.Vault," + SIMPLE}, "names com.example.Vault"),
        ({PROVIDER: SIMPLE, "access.key": ""}, "None of the providers"),
        ({PROVIDER: ROLE}, "fs.s3a.assumed.role.arn names none"),
        ({"acl.default": "Everyone"}, "fs.s3a.acl.default cannot be"),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_any_request(server, keys, message):
    before = len(server.requests)
    with pytest.raises(SettingError, match=message):
        save("s3a://bucket/refused", server.settings(keys))
    assert len(server.requests) == before


@pytest.mark.parametrize(
    ("keys", "signer"),
    [
        ({PROVIDER: f"{SIMPLE},{ANONYMOUS}"}, "dummy"),
        ({PROVIDER: f"{SIMPLE},{ANONYMOUS}", "access.key": ""}, ""),
        ({PROVIDER: f"{ANONYMOUS},{SIMPLE}"}, ""),
        ({PROVIDER: f"com.amazonaws.auth.EnvironmentVariableCredentialsProvider,{SIMPLE}"}, "ambient"),
    ],
)
def test_the_first_provider_that_has_credentials_signs(server, s3, monkeypatch, keys, signer):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "ambient")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    assert {each.signer for each in server.asked(lambda: look(server.settings(keys)))} == {signer}


def test_a_role_is_assumed_once_and_signs_every_request(server, s3):
    role = {"arn": ARN, "session.name": "nightly", "session.duration": "1h", "external.id": "tenant-7"}
    settings = server.settings({PROVIDER: ROLE} | {"assumed.role." + key: value for key, value in role.items()})
    assume, *others = server.asked(lambda: save("s3a://bucket/as-role", settings))
    asked = [assume.form[name] for name in ("Action", "RoleArn", "RoleSessionName", "DurationSeconds", "ExternalId")]
    assert asked == [["AssumeRole"], [ARN], ["nightly"], ["3600"], ["tenant-7"]]
    assert assume.signer == "dummy"
    assert all(each.signer.startswith("ASIA") and "x-amz-security-token" in each.headers for each in others)
