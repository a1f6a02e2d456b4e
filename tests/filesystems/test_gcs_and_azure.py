"""Google Cloud Storage against gcp-storage-emulator, and Azure against Microsoft's Azurite, both on loopback."""

import asyncio
import base64
import datetime
import json
import os
import socket
import subprocess
from collections.abc import Callable
from typing import NamedTuple

import pytest

from emberline import SparkConf, SparkContext
from emberline.config.setting import Settings
from emberline.errors import InputError, OutputExistsError, SettingError
from emberline.filesystems import locate
from emberline.formats.commit import Output
from emberline.formats.output import OutputError

pytestmark = pytest.mark.cloud

KEY = base64.b64encode(b"only the emulator knows this key").decode()
BLOB, DFS = (f"account.{service}.core.windows.net" for service in ("blob", "dfs"))


def hadoop(keys):
    return {"spark.hadoop." + key: value for key, value in keys.items()}


class Store(NamedTuple):
    settings: dict
    root: str  # with {} for the bucket
    make_bucket: Callable
    buckets: Callable
    names: Callable

    def new(self):
        name = f"bucket-{os.urandom(4).hex()}"
        self.make_bucket(name)
        return name, self.root.format(name)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(scope="module")
def gcs():
    from gcp_storage_emulator.server import create_server
    from gcsfs.core import GCSFileSystem

    port = free_port()
    server = create_server("127.0.0.1", port, in_memory=True)
    server.start()
    url = f"http://127.0.0.1:{port}"
    fs = GCSFileSystem(project="tests", token="anon", endpoint_url=url, use_listings_cache=False)
    keys = {"fs.gs.storage.root.url": url + "/", "fs.gs.auth.type": "UNAUTHENTICATED"}
    yield Store(
        hadoop(keys),
        "gs://{}",
        lambda name: fs.call("POST", "b", json={"name": name}),
        lambda: [bucket["name"] for bucket in fs.call("GET", "b", json_out=True)["items"]],
        lambda name: sorted(each["name"] for each in fs.call("GET", f"b/{name}/o", json_out=True).get("items", ())),
    )
    server.stop()


@pytest.fixture(scope="module")
def azure(tmp_path_factory):
    from azure.storage.blob import BlobServiceClient

    if not (program := os.environ.get("EMBERLINE_TEST_AZURITE")):
        pytest.fail("Set EMBERLINE_TEST_AZURITE to the program azurite-blob, or use `make test-suites`.")
    port = free_port()
    command = [program, "--blobHost", "127.0.0.1", "--blobPort", str(port), "--inMemoryPersistence", "--silent"]
    command += ["--disableTelemetry", "--skipApiVersionCheck", "--loose"]
    environment = os.environ | {"AZURITE_ACCOUNTS": f"account:{KEY}"}
    folder = tmp_path_factory.mktemp("azurite")
    with subprocess.Popen(command, env=environment, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any("listens" in line for line in server.stdout)
            client = BlobServiceClient(
                f"http://127.0.0.1:{port}/account", {"account_name": "account", "account_key": KEY}
            )
            keys = {"abfs.endpoint": f"127.0.0.1:{port}", "always.use.https": "false", f"account.key.{BLOB}": KEY}
            yield Store(
                hadoop({"fs.azure." + key: value for key, value in keys.items()}),
                "wasb://{}@" + BLOB,
                client.create_container,
                lambda: [container.name for container in client.list_containers()],
                lambda name: sorted(client.get_container_client(name).list_blob_names()),
            )
        finally:
            server.kill()


@pytest.fixture(params=["gcs", "azure"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def sc(gcs, azure):
    with SparkContext("local[1]", conf=SparkConf().setAll((gcs.settings | azure.settings).items())) as context:
        yield context


def save(path, settings, *parts):
    output = Output(path, Settings(settings))
    with output.staged():
        for index, part in enumerate(parts):
            output.write_attempt(str(index), part, lambda: None)
        output.publish({f"part-{index}": str(index) for index in range(len(parts))})


def test_jobs_save_read_and_checkpoint(sc, store):
    bucket, root = store.new()
    lines = [f"line {number}" for number in range(1000)]
    sc.parallelize(lines, 2).saveAsTextFile(root + "/a b#1?/out")
    assert store.names(bucket) == [f"a b#1?/out/{name}" for name in ("_SUCCESS", "part-00000", "part-00001")]
    assert sc.textFile(root + "/a*/out/part-0000?", 5).collect() == lines
    with pytest.raises(OutputExistsError):
        sc.parallelize([1]).saveAsTextFile(root + "/a b#1?/out")
    with pytest.raises(InputError, match="does not exist"):
        sc.textFile(root + "/nothing").count()
    sc.setCheckpointDir(root + "/checkpoints")
    doubled = sc.range(3).map(lambda number: number * 2)
    doubled.checkpoint()
    assert doubled.collect() == doubled.collect() == [0, 2, 4]


@pytest.mark.parametrize("folder", ["", "/out"])
def test_a_failed_save_keeps_an_empty_bucket(store, folder):
    bucket, root = store.new()
    with pytest.raises(ZeroDivisionError):
        save(root + folder, store.settings, [b"first"], (bytes(1 // number) for number in (1, 0)))
    assert bucket in store.buckets()
    assert store.names(bucket) == []


def test_removing_everything_keeps_the_bucket(store):
    bucket, root = store.new()
    save(root + "/deep/out", store.settings, [b"data"])
    locate(root, Settings(store.settings))[0].remove(root)
    assert bucket in store.buckets()
    assert store.names(bucket) == []


def test_a_mistyped_bucket_is_not_created(store):
    with pytest.raises(OutputError, match="buckit"):
        save(store.root.format("buckit") + "/out", store.settings, [b"data"])
    assert "buckit" not in store.buckets()


@pytest.mark.parametrize("ending", ["success", "aborted"])
def test_azures_copy_is_awaited_before_its_source_goes(azure, monkeypatch, ending):
    """Azurite copies at once. Here a copy is done only when it has been asked after twice, as a large one would be."""
    from azure.storage.blob import BlobProperties
    from azure.storage.blob.aio import BlobClient

    start, properties, pending = BlobClient.start_copy_from_url, BlobClient.get_blob_properties, {}

    async def start_later(blob, source):
        pending[blob.url] = [source, None]
        return {"copy_status": "pending"}

    async def progress(blob, **options):
        if not pending.get(blob.url):
            return await properties(blob, **options)
        answer = BlobProperties()
        source = pending[blob.url].pop()
        if source and ending == "success":
            await start(blob, source)
        answer.copy.status = ending if source else "pending"
        return await asyncio.sleep(0, answer)

    monkeypatch.setattr(BlobClient, "start_copy_from_url", start_later)
    monkeypatch.setattr(BlobClient, "get_blob_properties", progress)
    bucket, root = azure.new()
    if ending == "success":
        save(root + "/out", azure.settings, [b"data"])
        assert locate(root, Settings(azure.settings))[0].open(root + "/out/part-0").read() == b"data"
    else:
        with pytest.raises(OutputError, match="ended as aborted"):
            save(root + "/out", azure.settings, [b"data"])
        assert azure.names(bucket) == []


def test_azures_keys_and_signatures_reach_the_server(azure):
    from azure.storage.blob import generate_container_sas

    bucket, root = azure.new()
    expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=1)
    signature = generate_container_sas("account", bucket, account_key=KEY, permission="racwdl", expiry=expiry)
    wrong = azure.settings | hadoop({f"fs.azure.account.key.{BLOB}": base64.b64encode(b"wrong").decode()})
    with pytest.raises(OutputError, match=r"Authorization|Authentication"):
        save(root + "/refused", wrong, [b"data"])
    save(root + "/wasb", wrong | hadoop({f"fs.azure.sas.{bucket}.{BLOB}": "?" + signature}), [b"data"])
    fixed = {f"fs.azure.account.auth.type.{DFS}": "SAS", "fs.azure.sas.fixed.token": signature}
    save(f"abfs://{bucket}@{DFS}/abfs", wrong | hadoop(fixed), [b"data"])
    assert azure.names(bucket) == ["abfs/_SUCCESS", "abfs/part-0", "wasb/_SUCCESS", "wasb/part-0"]


def test_azures_secure_schemes_and_service_principals():
    """No emulator is asked: only what the client would be given is looked at."""
    from emberline.filesystems.azure import azure_options

    keys = hadoop({f"fs.azure.account.key.{BLOB}": KEY, "fs.azure.always.use.https": "false"})
    for path in (f"wasbs://data@{BLOB}/a", f"abfss://data@{DFS}/a"):
        connection = azure_options(path, Settings(keys))["connection_string"]
        assert connection == f"BlobEndpoint=https://{BLOB};AccountName=account;AccountKey={KEY}"
    oauth = {
        "auth.type": "OAuth",
        "oauth.provider.type": "org.apache.hadoop.fs.azurebfs.oauth2.ClientCredsTokenProvider",
        "oauth2.client.id": "client",
        "oauth2.client.secret": "hush",
        "oauth2.client.endpoint": "https://127.0.0.1:1/tenant/oauth2/token",
    }
    keys = hadoop({f"fs.azure.account.{key}.{DFS}": value for key, value in oauth.items()})
    client = azure_options(f"abfss://data@{DFS}/a", Settings(keys))["credential"]._client
    assert (client._authority, client._tenant_id, client._client_id) == ("https://127.0.0.1:1", "tenant", "client")


def test_googles_keys_become_gcsfs_options(tmp_path):
    from emberline.filesystems.gcs import gcs_options

    key = {"type": "service_account", "client_email": "job@example.test"}
    (tmp_path / "key.json").write_text(json.dumps(key))
    keys = {
        "google.cloud.auth.service.account.json.keyfile": str(tmp_path / "key.json"),
        "fs.gs.project.id": "mine",
        "fs.gs.requester.pays.mode": "CUSTOM",
        "fs.gs.requester.pays.buckets": "a, paid",
    }
    options = gcs_options(Settings(hadoop(keys)), "paid")
    assert (options["token"], options["project"], options["requester_pays"]) == (key, "mine", "mine")
    assert "requester_pays" not in gcs_options(Settings(hadoop(keys)), "free")


@pytest.mark.parametrize(
    ("which", "keys", "message"),
    [
        ("gcs", {"fs.gs.encryption.key": KEY}, "cannot honour .*fs.gs.encryption.key"),
        ("gcs", {"fs.gs.auth.impersonation.service.account": "a@b"}, "cannot honour .*impersonation"),
        ("gcs", {"fs.gs.auth.type": "ACCESS_TOKEN_PROVIDER"}, "fs.gs.auth.type cannot be"),
        ("gcs", {"fs.gs.auth.type": "SERVICE_ACCOUNT_JSON_KEYFILE"}, "json.keyfile must name a JSON key"),
        ("azure", {f"fs.azure.encryption.encoded.client-provided-key.{DFS}": KEY}, "cannot honour .*provided-key"),
        ("azure", {"fs.azure.account.auth.type": "Custom"}, "auth.type cannot be custom"),
        ("azure", {"fs.azure.account.auth.type": "OAuth"}, "OAuth needs .*oauth.provider.type"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(request, which, keys, message):
    store = request.getfixturevalue(which)
    with pytest.raises(SettingError, match=message):
        locate(store.root.format("any"), Settings(store.settings | hadoop(keys)))
