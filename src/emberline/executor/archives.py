"""Unpacks zip and tar archives so that nothing lands, or points, outside their folder."""

from __future__ import annotations

import os
import tarfile
import zipfile

from emberline.errors import InputError


def extract(archive: str, folder: str, name: str) -> None:
    """`name` is what the user calls the archive. `folder` must not exist."""
    os.mkdir(folder)
    try:
        if tarfile.is_tarfile(archive):  # asked first: a tar that ends with a zip file passes for a zip
            _untar(archive, folder)
        elif zipfile.is_zipfile(archive):
            _unzip(archive, folder)
        else:
            raise InputError(f"{name} is not a zip or tar archive. Use addFile for a plain file.")
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise InputError(f"{name} cannot be unpacked: {error}.") from None


def make_archive(folder: str, archive: str) -> None:
    with tarfile.open(archive, "w", dereference=True) as tar:
        tar.add(folder, ".")


def _untar(archive: str, folder: str) -> None:
    if not hasattr(tarfile, "data_filter"):
        raise InputError("Unpacking a tar archive safely needs Python 3.11.4 or later. Use a zip archive.")
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")


def _unzip(archive: str, folder: str) -> None:
    with zipfile.ZipFile(archive) as zipped:
        for member in zipped.infolist():
            if os.path.isabs(member.filename) or ".." in member.filename.split("/"):
                raise zipfile.BadZipFile(f"{member.filename!r} would be outside the archive's folder")
            path = zipped.extract(member, folder)
            if member.external_attr >> 16 & 0o100:
                os.chmod(path, 0o755)
