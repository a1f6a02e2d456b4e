"""Web servers, and the answers of WebHDFS that the real servers of `tests/hdfs` do not give."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from emberline import SparkFiles
from emberline.config.setting import Settings
from emberline.errors import InputError, JobFailedError
from emberline.filesystems import BlockHost, locate
from emberline.formats.locality import locate_splits
from emberline.formats.output import OutputError
from emberline.formats.splits import Split

LINES = [f"line {number}" for number in range(5000)]
TEXT = "\n".join(LINES).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        status, headers, body = self.server.answer(self, address.path, parse_qs(address.query))
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # a client that has read enough hangs up
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def files(request, path, query):
    kind, _, name = path[1:].partition("/")
    if name.startswith("signed") and query != {"sig": ["a,b/c.d"]}:
        return 403, {}, b""
    if (body := {"a.txt": TEXT, "signed.gz": gzip.compress(TEXT), "empty": b""}.get(name)) is None:
        return 404, {}, b""
    if kind == "ranges" and (wanted := request.headers["Range"]):
        first, _, last = wanted.removeprefix("bytes=").partition("-")
        part = body[int(first) : int(last or len(body)) + 1]
        return 206 if part else 416, {"Content-Range": f"bytes {first}-{int(first) + len(part) - 1}/{len(body)}"}, part
    return 200, {"no-length": {"Content-Length": None}, "cut": {"Content-Length": len(body) + 9}}.get(kind, {}), body


@pytest.fixture
def web(server):
    server.answer = files
    return f"http://{server.address}"


@pytest.mark.parametrize(("kind", "splits"), [("ranges", 4), ("whole", 1), ("no-length", 1)])
def test_a_file_is_split_only_if_its_server_sends_ranges(ctx, web, kind, splits):
    rdd = ctx.textFile(f"{web}/{kind}/a.txt", 4)
    assert (rdd.collect(), rdd.getNumPartitions()) == (LINES, splits)
    assert ctx.textFile(f"{web}/{kind}/empty").count() == 0
    file = locate(web)[0].open(f"{web}/{kind}/a.txt")
    assert [(file.seek(at), file.read(5))[1] for at in (900, 3, 4000)] == [TEXT[at : at + 5] for at in (900, 3, 4000)]
    file.close()


def test_a_query_is_sent_as_written_and_is_no_part_of_the_name(ctx, web):
    url = f"{web}/ranges/signed.gz?sig=a,b/c.d"
    assert ctx.textFile(url, 4).collect() == LINES
    ctx.addFile(url)
    with gzip.open(SparkFiles.get("signed.gz")) as file:
        assert file.read() == TEXT


def test_a_servers_refusals_are_named_without_the_signature(ctx, web):
    with pytest.raises(InputError, match=r"does not exist: http://.*/nothing") as missing:
        ctx.textFile(f"{web}/ranges/nothing?sig=hunter2").count()
    with pytest.raises(InputError, match="HTTP 403") as refused:
        ctx.textFile(f"{web}/ranges/signed.gz?sig=hunter2").count()
    with pytest.raises(JobFailedError, match="stopped 9 bytes before the end") as cut:
        ctx.textFile(f"{web}/cut/a.txt?sig=hunter2").count()
    assert not any("hunter2" in str(error.value) for error in (missing, refused, cut))
    with pytest.raises(OutputError, match="can only be read"):
        ctx.range(1).saveAsTextFile(f"{web}/ranges/out")


def answer(body, status=200):
    return status, {}, json.dumps(body).encode()


@pytest.mark.cloud
class TestWebHdfs:
    def test_hadoop_3_gives_the_places_of_blocks_by_its_public_call(self, server):
        def block(offset, *numbers):
            names = [f"10.0.0.{number}:9866" for number in numbers]
            racks = ["/default-rack" if number == 3 else f"/dc/r{number}" for number in numbers]
            paths = [f"{rack}/{name}" for rack, name in zip(racks, names, strict=True)]
            hosts = [f"node{number}" for number in numbers]
            return {"offset": offset, "length": 100, "hosts": hosts, "names": names, "topologyPaths": paths}

        def namenode(request, path, query):
            assert (path, query["op"]) == ("/webhdfs/v1/a%3F", ["GETFILEBLOCKLOCATIONS"])
            return answer({"BlockLocations": {"BlockLocation": [block(0, 1, 2), block(100, 3, 2)]}})

        server.answer = namenode
        path = f"webhdfs://{server.address}/a?"
        cuts = [(0, 100), (70, 200), (100, 150)]
        found = locate_splits([(Split(path, start, end, 200),) for start, end in cuts], Settings())
        assert found.hosts == [("node1", "node2"), ("node2", "node3"), ("node3", "node2")]
        assert found.holders[0] == BlockHost("node1", "10.0.0.1", "dc/r1")
        assert found.holders[2].rack is None

    def test_a_gateways_refusal_to_rename_is_heard(self, server):
        """HttpFS knows only the plain rename, which answers false if the name is taken."""
        held = {"/new": "new", "/part": "old"}

        def gateway(request, path, query):
            name = path.removeprefix("/webhdfs/v1")
            if query["op"] == ["DELETE"]:
                return answer({"boolean": held.pop(name, None) is not None})
            if query["op"] == ["RENAME"]:
                if is_free := name in held and query["destination"][0] not in held:
                    held[query["destination"][0]] = held.pop(name)
                return answer({"boolean": is_free})
            if name not in held:
                return answer({"RemoteException": {"exception": "FileNotFoundException", "message": name}}, 404)
            return answer({"FileStatus": {"type": "FILE", "length": 3, "modificationTime": 0, "blockSize": 512}})

        server.answer = gateway
        fs, root = locate(f"webhdfs://{server.address}")
        fs.move(root + "/new", root + "/part")
        with pytest.raises(OSError, match="refused to rename"):
            fs.move(root + "/gone", root + "/part")
        assert held == {"/part": "new"}


def test_a_question_mark_is_a_wildcard_whatever_a_package_makes_of_it(ctx, tmp_path):
    """Like those for FTP and SFTP, this file system parses its paths as URLs."""
    import fsspec
    from fsspec.implementations.memory import MemoryFileSystem

    from emberline.formats.paths import list_inputs

    class Parsing(MemoryFileSystem):
        @classmethod
        def _strip_protocol(cls, path):
            return fsspec.utils.infer_storage_options(path)["path"]

    fsspec.register_implementation("parsing", Parsing, clobber=True)
    for name in ("day-", "day-1", "day-2"):
        Parsing().pipe_file(f"/{tmp_path.name}/{name}", b"x")
    found = list_inputs(f"parsing://host/{tmp_path.name}/day-?", "/", Settings())
    assert [entry.name for entry in found] == ["day-1", "day-2"]
