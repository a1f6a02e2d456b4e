"""Where a path's NameNodes listen, by Hadoop's settings, and what their errors mean."""

from __future__ import annotations

import errno
import re
from typing import NamedTuple
from urllib.parse import urlsplit

from emberline.config import stores
from emberline.config.files import HADOOP
from emberline.config.parsers import comma_list
from emberline.config.setting import Settings
from emberline.errors import SettingError
from emberline.filesystems.base import os_error
from emberline.filesystems.paths import parts

_RPC_PORT = 8020
_WEB_PORTS = {False: (9870, 50070), True: (9871, 50470)}  # of Hadoop 3 and 2, without and with TLS
_ERRNOS = {
    "FileNotFoundException": errno.ENOENT,
    "FileAlreadyExistsException": errno.EEXIST,
    "ParentNotDirectoryException": errno.ENOTDIR,
    "AccessControlException": errno.EACCES,
    "SecurityException": errno.EACCES,
    "IllegalArgumentException": errno.EINVAL,
    "UnsupportedOperationException": errno.EINVAL,
}


class WebAddress(NamedTuple):
    host: str
    port: int
    tls: bool

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def rpc_url(path: str, settings: Settings) -> str:
    """`hdfs://host:port`, or `hdfs://name` for a name service with several NameNodes."""
    host, port = _host_and_port(parts(path)[1], path)
    if port is None and _hadoop(settings, f"dfs.ha.namenodes.{host}"):
        return f"hdfs://{host}"
    named = port is None and _hadoop(settings, f"dfs.namenode.rpc-address.{host}")
    return f"hdfs://{named or f'{host}:{port or _RPC_PORT}'}"


def web_addresses(path: str, settings: Settings) -> tuple[WebAddress, ...]:
    """Those to try, in order."""
    scheme, authority, _ = parts(path)
    host, port = _host_and_port(authority, path)
    tls = scheme == "swebhdfs" or (scheme == "hdfs" and settings[stores.HTTP_POLICY] == "HTTPS_ONLY")
    if port is not None and scheme != "hdfs":
        return (WebAddress(host, port, tls),)
    key = "dfs.namenode.https-address" if tls else "dfs.namenode.http-address"
    suffixes = [f".{host}.{name}" for name in comma_list(_hadoop(settings, f"dfs.ha.namenodes.{host}"))] or [f".{host}"]
    found = []
    for suffix in suffixes:
        rpc_host = _host_and_port(_hadoop(settings, f"dfs.namenode.rpc-address{suffix}") or host, path)[0]
        web_host, web_port = _host_and_port(
            _hadoop(settings, key + suffix) or _plain_address(key, host, settings) or rpc_host, path
        )
        ports = _WEB_PORTS[tls] if web_port is None else (web_port,)
        found += [WebAddress(rpc_host if web_host == "0.0.0.0" else web_host, each, tls) for each in ports]
    return tuple(found)


def hadoop_error(text: str, path: str) -> OSError:
    """From a message that names a Java exception, and may go on with its stack."""
    name = re.search(r"\w+Exception", text)
    message = text.split("\n\tat ")[0].split("\\n\\tat ")[0].strip().removesuffix(".")
    return os_error(_ERRNOS.get(name[0] if name else "", errno.EIO), path, message)


def _plain_address(key: str, host: str, settings: Settings) -> str:
    """The setting that names no service, unless it is about the default cluster and this is another."""
    address, default = _hadoop(settings, key), settings[stores.DEFAULT_FS]
    is_ours = default is None or host.lower() in (urlsplit(default).hostname, urlsplit(f"//{address}").hostname)
    return address if is_ours else ""


def _hadoop(settings: Settings, key: str) -> str:
    return settings.raw.get(HADOOP + key, "").strip()


def _host_and_port(authority: str, path: str) -> tuple[str, int | None]:
    host, _, port = authority.rpartition("@")[2].partition(":")
    if not host:
        raise SettingError(f"{path} names no NameNode. Name one, or set {stores.DEFAULT_FS.key} or HADOOP_CONF_DIR.")
    if port and not (port.isdecimal() and int(port) < 1 << 16):
        raise SettingError(f"The port of the NameNode {host} cannot be {port!r}: use a number, such as {_RPC_PORT}.")
    return host, int(port) if port else None
