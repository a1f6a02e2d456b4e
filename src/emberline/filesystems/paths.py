"""How paths are spelled.

A qualified path is `/a/b` on the local machine, and `scheme://authority/a/b` anywhere else. Nothing in it is escaped,
and `?` and `#` are characters like any other, except in an HTTP address, which is kept as it was written.

A path is qualified once, where the user gives it: a second time, `/a/b` would move to the default file system.
"""

from __future__ import annotations

import os
import posixpath
import re

from emberline.config.setting import Settings
from emberline.config.stores import DEFAULT_FS

_REMOTE = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*):(?://([^/]*)|(?=/))(.*)", re.DOTALL)
_CHAINED = re.compile(r"\w+(://.*)?::\w+://")  # fsspec's `simplecache::s3://...`


def is_local(path: str) -> bool:
    return path.startswith("/")


def is_http(path: str) -> bool:
    return path[:8].lower().startswith(("http://", "https://"))


def is_chained(path: str) -> bool:
    return "::" in path and _CHAINED.match(path) is not None


def path_text(path: object) -> str:
    """What the user passed as a path, as a string."""
    if not isinstance(path, str | bytes | os.PathLike):
        hint = " Join several paths with commas: ','.join(paths)." if isinstance(path, list | tuple) else ""
        raise TypeError(f"A path must be a string or a pathlib.Path, not {type(path).__name__}.{hint}")
    text = os.fsdecode(path)
    if not text:
        raise ValueError("A path cannot be empty.")
    return text


def absolute(path: object, folder: str = "") -> str:
    """A path without a scheme is local here. A relative one starts from `folder`, or else the working folder."""
    text = path_text(path)
    if text[:6].lower() == "file:/":
        return os.path.normpath("/" + text[5:].removeprefix("//localhost/").lstrip("/"))
    if is_http(text) or is_chained(text):
        return text
    if remote := _REMOTE.fullmatch(text):
        scheme, authority, rest = remote.groups("")
        return "/".join([f"{scheme}://{authority}", *filter(None, rest.split("/"))])
    return "/" + os.path.abspath(os.path.join(folder, text)).lstrip("/")


def qualified(path: object, settings: Settings, folder: str = "") -> str:
    """As `absolute`, but `fs.defaultFS` supplies a missing scheme or authority.

    On a remote file system, a relative path starts from the user's home, as in Hadoop.
    """
    text, default = path_text(path), settings[DEFAULT_FS]
    if default is None:
        return absolute(text, folder)
    if _REMOTE.fullmatch(text) or is_chained(text):
        found = absolute(text)
        scheme, authority, rest = parts(found)
        return (default + rest).rstrip("/") if not authority and default.startswith(f"{scheme}://") else found
    return absolute(default + posixpath.normpath(posixpath.join("/user", hadoop_user(), text)))


def hadoop_user() -> str:
    import getpass

    try:
        return os.environ.get("HADOOP_USER_NAME") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return str(os.getuid())


def working_folder() -> str:
    """Empty if it has been deleted, which matters only to relative paths."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return ""


def parts(path: str) -> tuple[str, str, str]:
    """The scheme in lower case, the authority, and the rest, which starts with a slash."""
    if is_local(path):
        return "file", "", path
    scheme, _, rest = path.partition("://")
    authority, _, rest = rest.partition("/")
    return scheme.lower(), authority, "/" + rest


def join(folder: str, name: str) -> str:
    return "/" + name if folder == "/" else f"{folder}/{name}"


def parent(path: str) -> str:
    """A root is its own parent."""
    return path if parts(path)[2] == "/" else path.rpartition("/")[0] or "/"


def name_of(path: str) -> str:
    if is_http(path):
        path = path.partition("#")[0].partition("?")[0].rstrip("/")
    return path.rpartition("/")[2]


def uri(path: str) -> str:
    """The path as Spark spells it in the keys of `wholeTextFiles` and `binaryFiles`."""
    return "file:" + path if is_local(path) else path
