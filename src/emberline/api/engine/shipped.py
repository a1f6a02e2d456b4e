"""The files that --files, --py-files and --archives name, which may be patterns or on other machines."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable

from emberline.config.setting import Settings
from emberline.errors import InputError, UnsupportedError
from emberline.events.redaction import redact_urls

log = logging.getLogger("emberline.config")


def expand(items: Iterable[str], settings: Settings) -> list[str]:
    """Each pattern gives way to its matches. As in Spark, it may have none."""
    return [path for item in items for path in _matches(item, settings)]


def fetch(item: str, folder: str, settings: Settings) -> str:
    """The path of a copy, in `folder`, of a remote file."""
    import shutil

    from emberline.filesystems import locate, name_of

    address, _, name = item.partition("#")
    try:
        fs, path = locate(address, settings)
        copy = os.path.join(folder, os.path.basename(name or name_of(path)))
        with fs.stream(path) as source, open(copy, "xb") as target:
            shutil.copyfileobj(source, target)
    except (OSError, UnsupportedError) as error:
        raise InputError(redact_urls(f"{address} cannot be fetched: {error}.")) from None
    return copy


def _matches(item: str, settings: Settings) -> list[str]:
    address, mark, name = item.partition("#")
    if address.startswith(("http:", "https:", "ftp:")) or not set("*?[{").intersection(address):
        return [item]
    from emberline.filesystems import locate
    from emberline.formats.paths import glob

    pattern = address.replace("local:", "file:", 1) if address.startswith("local:") else address
    try:
        paths = [entry.path for entry in glob(*locate(pattern, settings, default_fs=False))]
    except (OSError, UnsupportedError) as error:
        raise InputError(redact_urls(f"{address} cannot be listed: {error}.")) from None
    if not paths:
        log.warning("%s matches no file.", redact_urls(address))
    if name and len(paths) > 1:
        raise InputError(f"{redact_urls(item)} matches {len(paths)} files, and only one can be named {name}.")
    return [path + mark + name for path in paths]
