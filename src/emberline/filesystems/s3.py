"""S3 and the stores that speak its protocol, through s3fs."""

from __future__ import annotations

from typing import Any

import s3fs

from emberline.config import stores
from emberline.config.files import HADOOP
from emberline.config.setting import Settings
from emberline.filesystems.base import FileSystem
from emberline.filesystems.objects import ObjectStore
from emberline.filesystems.paths import parts


def connect(path: str, settings: Settings) -> FileSystem:
    return S3(s3fs.S3FileSystem(**s3_options(settings, parts(path)[1])))


class S3(ObjectStore):
    def _copy(self, source: str, target: str, size: int) -> None:
        self._fs.cp_file(source, target)

    def _delete_marker(self, folder: str) -> None:
        pass


def s3_options(settings: Settings, bucket: str) -> dict[str, Any]:
    prefix = HADOOP + "fs.s3a."
    own = f"{prefix}bucket.{bucket}."
    for_bucket = {prefix + key.removeprefix(own): value for key, value in settings.raw.items() if key.startswith(own)}
    settings = Settings(settings.raw | for_bucket)
    endpoint = settings[stores.S3_ENDPOINT]
    if endpoint and "://" not in endpoint:
        endpoint = ("https://" if settings[stores.S3_TLS] else "http://") + endpoint
    options = {
        "endpoint_url": endpoint,
        "key": settings[stores.S3_ACCESS_KEY],
        "secret": settings[stores.S3_SECRET_KEY],
        "token": settings[stores.S3_SESSION_TOKEN],
        "anon": "Anonymous" in settings[stores.S3_CREDENTIALS_PROVIDER],
        "client_kwargs": settings[stores.S3_REGION] and {"region_name": settings[stores.S3_REGION]},
        "config_kwargs": settings[stores.S3_PATH_STYLE] and {"s3": {"addressing_style": "path"}},
    }
    return {name: value for name, value in options.items() if value} | {"use_listings_cache": False}
