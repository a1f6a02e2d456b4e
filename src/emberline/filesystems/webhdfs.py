"""HDFS over HTTP: `webhdfs://` and `swebhdfs://`, and the places of blocks for `hdfs://` too.

fsspec's client supplies the session, so that its settings for tokens, Kerberos and certificates hold. Its operations
are not used: they pass over a refused rename or a DataNode's error, and take `?` for the start of a query.
"""

from __future__ import annotations

import errno
from collections.abc import Sequence
from typing import IO, Any
from urllib.parse import quote

import requests
from fsspec.implementations.webhdfs import WebHDFS

from emberline.config import stores
from emberline.config.setting import Settings
from emberline.errors import UnsupportedError
from emberline.filesystems.base import Block, BlockHost, Entry, FileSystem, os_error
from emberline.filesystems.namenodes import WebAddress, hadoop_error, web_addresses
from emberline.filesystems.paths import hadoop_user, join, parts
from emberline.filesystems.streams import as_os_error, reader, writer

_TIMEOUTS_S = (10, 120)  # to connect, and for each answer
_UPLOAD_BYTES = 16 << 20
_NO_RACK = "/default-rack"

_answering: dict[tuple[WebAddress, ...], WebAddress] = {}  # of each list of NameNodes, the last that served a request


def connect(path: str, settings: Settings) -> FileSystem:
    return WebHdfs(path, settings)


class WebHdfs(FileSystem):
    renames_folders = has_blocks = True

    def __init__(self, path: str, settings: Settings) -> None:
        self._settings = settings
        self._addresses = web_addresses(path, settings)
        user, _, password = parts(path)[1].rpartition("@")[0].partition(":")
        self._login: dict[str, Any] = {"user": user, "password": password or None} if user else {}
        if settings[stores.AUTHENTICATION] == "kerberos":
            self._login = {"kerberos": True}
        self._has_public_locations = True

    def stat(self, path: str) -> Entry | None:
        try:
            return _entry(path, self._ask("GET", path, "GETFILESTATUS")["FileStatus"])
        except (FileNotFoundError, NotADirectoryError):
            return None

    def list(self, folder: str) -> list[Entry]:
        statuses = self._ask("GET", folder, "LISTSTATUS")["FileStatuses"]["FileStatus"]
        return sorted(_entry(join(folder, each["pathSuffix"]), each) for each in statuses if each["pathSuffix"])

    def open(self, path: str) -> IO[bytes]:
        if (entry := self.stat(path)) is None:
            raise os_error(errno.ENOENT, path)

        def fetch(start: int, count: int) -> bytes:
            count = min(count, entry.size - start)
            return self._call("GET", path, "OPEN", offset=start, length=count).content if count > 0 else b""

        return reader(fetch, lambda: entry.size, lambda: None)

    def create(self, path: str) -> IO[bytes]:
        held, created = bytearray(), False
        layout = {"blocksize": self._settings[stores.BLOCK_SIZE], "replication": self._settings[stores.REPLICATION]}

        def flush() -> None:
            nonlocal created
            data = bytes(held)
            held.clear()
            if not created:
                created = True
                self._call("PUT", path, "CREATE", data, overwrite="true", createparent="false", **layout)
            elif data:
                self._call("POST", path, "APPEND", data)

        def write(data: bytes) -> None:
            held.extend(data)
            if len(held) >= _UPLOAD_BYTES:
                flush()

        return writer(write, flush, flush)

    def make_folder(self, path: str) -> None:
        if not self._ask("PUT", path, "MKDIRS")["boolean"]:
            raise os_error(errno.EIO, path, "the NameNode did not make the folder")

    def move(self, source: str, target: str) -> None:
        if self._renamed(source, target, "OVERWRITE"):
            return
        # A gateway may know only the plain rename, which replaces nothing.
        if self.stat(source) is not None and not self.is_folder(target):
            self.remove(target)
            if self._renamed(source, target, "OVERWRITE"):
                return
        raise os_error(errno.EIO, target, f"the NameNode refused to rename {source}")

    def rename(self, source: str, target: str) -> None:
        if self.stat(target) is not None:  # or the plain rename would put the source inside it
            raise os_error(errno.EEXIST, target)
        if not self._renamed(source, target, "NONE"):
            raise os_error(errno.EIO, target, f"the NameNode refused to rename {source}")

    def remove(self, path: str) -> None:
        if not self._ask("DELETE", path, "DELETE", recursive="true")["boolean"] and self.stat(path) is not None:
            raise os_error(errno.EIO, path, "the NameNode refused to delete it")

    def blocks(self, file: Entry) -> Sequence[Block]:
        with as_os_error():
            if self._has_public_locations:
                try:
                    found = self._ask("GET", file.path, "GETFILEBLOCKLOCATIONS", offset=0, length=file.size)
                    return [_public_block(each) for each in found["BlockLocations"]["BlockLocation"]]
                except OSError as error:
                    if error.errno != errno.EINVAL:
                        raise
                    self._has_public_locations = False  # Hadoop 2, and the early releases of 3
            found = self._ask("GET", file.path, "GET_BLOCK_LOCATIONS", offset=0, length=file.size)
            return [_located_block(each) for each in found["LocatedBlocks"]["locatedBlocks"]]

    def _renamed(self, source: str, target: str, option: str) -> bool:
        answer = self._call("PUT", source, "RENAME", destination=parts(target)[2], renameoptions=option)
        return not answer.content or bool(_json(answer)["boolean"])

    def _ask(self, method: str, path: str, operation: str, **parameters: object) -> Any:
        return _json(self._call(method, path, operation, None, **parameters))

    def _call(
        self, method: str, path: str, operation: str, data: bytes | None = None, **parameters: object
    ) -> requests.Response:
        """Tries each NameNode in turn. One that is active sends a read or a write on to a DataNode."""
        faults = []
        last = _answering.get(self._addresses)
        for address in sorted(self._addresses, key=lambda each: each != last):
            client = self._client(address)
            query = {"op": operation, **parameters, **client.pars}
            if not (client.pars.keys() & {"user.name", "delegation"} or client.session.auth):
                query["user.name"] = hadoop_user()
            url = client.url + quote(parts(path)[2])
            try:
                answer = client.session.request(method, url, params=query, allow_redirects=False, timeout=_TIMEOUTS_S)
            except (requests.ConnectionError, requests.Timeout) as error:
                faults.append(f"{address} cannot be reached ({type(error).__name__})")
                continue
            if not answer.ok and "StandbyException" in answer.text:
                faults.append(f"{address} is on standby")
                continue
            _answering[self._addresses] = address
            if answer.is_redirect:
                url, headers = answer.headers["Location"], {"Content-Type": "application/octet-stream"}
                answer = client.session.request(method, url, data=data, headers=headers, timeout=_TIMEOUTS_S)
            elif answer.ok and data is not None:
                raise os_error(errno.EIO, path, f"{address} named no DataNode to write to")
            return _checked(answer, path)
        raise OSError(f"no NameNode answers over HTTP: {', '.join(faults)}")

    def _client(self, address: WebAddress) -> Any:
        try:
            return WebHDFS(address.host, address.port, **self._login, **({"use_https": True} if address.tls else {}))
        except ImportError as error:
            raise UnsupportedError(
                f"{stores.AUTHENTICATION.key}=kerberos needs a package for WebHDFS: pip install requests-kerberos"
            ) from error


def _checked(answer: requests.Response, path: str) -> requests.Response:
    if answer.ok:
        return answer
    try:
        remote = answer.json()["RemoteException"]
        error = hadoop_error(f"{remote['exception']}: {remote['message']}", path)
    except (ValueError, KeyError, TypeError):
        number = {400: errno.EINVAL, 401: errno.EACCES, 403: errno.EACCES}.get(answer.status_code, errno.EIO)
        error = os_error(number, path, f"HTTP {answer.status_code} {answer.reason}")
    raise error


def _json(answer: requests.Response) -> Any:
    try:
        return answer.json()
    except ValueError:
        raise OSError("the server's answer is not WebHDFS. Give the NameNode's HTTP port") from None


def _entry(path: str, status: dict[str, Any]) -> Entry:
    is_folder = status["type"] == "DIRECTORY"
    return Entry(path, status["length"], is_folder, status["modificationTime"] / 1000, status["blockSize"])


def _public_block(block: dict[str, Any]) -> Block:
    """A name is `address:port`, and a topology path is the rack followed by the name."""
    hosts = (
        _host(host, name.rpartition(":")[0], place.rpartition("/")[0])
        for host, name, place in zip(
            block["hosts"], block["names"], block["topologyPaths"] or [""] * len(block["hosts"]), strict=True
        )
    )
    return Block(block["offset"], block["offset"] + block["length"], tuple(hosts))


def _located_block(block: dict[str, Any]) -> Block:
    hosts = (_host(each["hostName"], each["ipAddr"], each.get("networkLocation") or "") for each in block["locations"])
    return Block(block["startOffset"], block["startOffset"] + block["block"]["numBytes"], tuple(hosts))


def _host(name: str, address: str, rack: str) -> BlockHost:
    return BlockHost(name, address, None if rack == _NO_RACK else rack.strip("/") or None)
