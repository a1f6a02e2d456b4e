"""Which file system a path belongs to."""

from __future__ import annotations

from importlib import import_module

from emberline.config.files import file_settings
from emberline.config.hadoop_site import site_settings
from emberline.config.setting import Settings
from emberline.errors import UnsupportedError
from emberline.filesystems.base import FileSystem
from emberline.filesystems.local import LocalFileSystem
from emberline.filesystems.paths import absolute, is_chained, is_local, parts, qualified

_LOCAL = LocalFileSystem()

# Each module has `connect(path, settings)`. Beside it stands the extra that installs its library.
_STORES: dict[str, tuple[str, str | None]] = {
    **dict.fromkeys(("s3", "s3a", "s3n"), ("s3", "s3")),
    **dict.fromkeys(("http", "https"), ("http", None)),
    **dict.fromkeys(("gs", "gcs"), ("gcs", "gcs")),
    **dict.fromkeys(("abfs", "abfss", "wasb", "wasbs", "az"), ("azure", "azure")),
    **dict.fromkeys(("webhdfs", "swebhdfs"), ("webhdfs", "hdfs")),
    "hdfs": ("hdfs", "hdfs"),
}


def locate(path: object, settings: Settings | None = None, *, default_fs: bool = True) -> tuple[FileSystem, str]:
    """The file system of a path as the user gave it, and the path qualified.

    `settings` are the application's; outside one, `HADOOP_CONF_DIR` gives them. Without `default_fs`, a path that has
    no scheme is local whatever `fs.defaultFS` says, as Spark has it for added files and event logs.
    """
    if not default_fs and is_local(found := absolute(path)):
        return _LOCAL, found
    settings = file_settings(Settings(site_settings()) if settings is None else settings)
    found = qualified(path, settings)
    return filesystem_of(found, settings), found


def filesystem_of(path: str, settings: Settings) -> FileSystem:
    """The file system of a qualified path, with `settings` from `file_settings`."""
    if is_local(path):
        return _LOCAL
    scheme = parts(path)[0]
    name, extra = _STORES[scheme] if scheme in _STORES and not is_chained(path) else ("generic", None)
    try:
        fs: FileSystem = import_module(f"emberline.filesystems.{name}").connect(path, settings)
    except ImportError as error:
        if extra is None:
            raise
        raise UnsupportedError(f"{scheme}:// needs an extra: pip install 'emberline[{extra}]' ({error}).") from error
    return fs
