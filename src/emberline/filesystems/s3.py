"""S3 and the stores that speak its protocol, through s3fs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import s3fs

from emberline.config.files import REMOTE_BLOCK_SIZE
from emberline.config.setting import Settings
from emberline.filesystems.base import FileSystem
from emberline.filesystems.objects import ObjectStore
from emberline.filesystems.parallel import in_parallel
from emberline.filesystems.paths import parts
from emberline.filesystems.s3_credentials import credential_options
from emberline.filesystems.s3_settings import for_bucket, network_options, s3_options

_LARGEST_COPY_BYTES = 5 << 30  # in one request
_MOST_DELETES = 1000


def connect(path: str, settings: Settings) -> FileSystem:
    own = for_bucket(settings, parts(path)[1])
    return S3(_client(frozenset(own.raw.items()), os.getpid()), own[REMOTE_BLOCK_SIZE])


class S3(ObjectStore):
    def _copy(self, source: str, target: str, size: int) -> None:
        if size > _LARGEST_COPY_BYTES:
            self._fs.cp_file(source, target)
            return
        bucket, _, key = source.partition("/")
        to_bucket, _, to_key = target.partition("/")
        self._fs.call_s3("copy_object", Bucket=to_bucket, Key=to_key, CopySource={"Bucket": bucket, "Key": key})

    def _delete(self, objects: Sequence[str]) -> None:
        def delete(start: int) -> None:
            keys = [{"Key": name.partition("/")[2]} for name in objects[start : start + _MOST_DELETES]]
            bucket = objects[0].partition("/")[0]
            answer = self._fs.call_s3("delete_objects", Bucket=bucket, Delete={"Objects": keys, "Quiet": True})
            for error in answer.get("Errors", ()):
                raise OSError(f"{error.get('Key')} cannot be deleted: {error.get('Message')}")

        if len(objects) == 1:
            self._delete_one(objects[0])
        else:
            in_parallel(delete, range(0, len(objects), _MOST_DELETES))

    def _delete_marker(self, folder: str) -> None:
        self._delete_one(folder + "/")

    def _delete_one(self, name: str) -> None:
        bucket, _, key = name.partition("/")
        self._fs.call_s3("delete_object", Bucket=bucket, Key=key)


@lru_cache(maxsize=32)
def _client(settings: frozenset[tuple[str, str]], pid: int) -> Any:
    """One for all threads, so that a role is assumed once."""
    own = Settings(dict(settings))
    options = s3_options(own) | credential_options(own, network_options(own))
    return s3fs.S3FileSystem(
        **{name: value for name, value in options.items() if value is not None}, skip_instance_cache=True
    )
