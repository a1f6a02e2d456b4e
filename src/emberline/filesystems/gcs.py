"""Google Cloud Storage through gcsfs, set up by the `fs.gs.*` keys of Google's connector for Hadoop."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from gcsfs.core import GCSFileSystem

from emberline.config import stores
from emberline.config.files import HADOOP
from emberline.config.setting import Settings
from emberline.errors import SettingError
from emberline.filesystems.base import FileSystem
from emberline.filesystems.objects import ObjectStore, block_size, refuse_settings
from emberline.filesystems.paths import parts
from emberline.filesystems.streams import as_os_error

_PREFIX, _OTHER_PREFIX = HADOOP + "fs.gs.", HADOOP + "google.cloud."
_REFUSED = (
    "fs.gs.encryption.",
    "fs.gs.auth.impersonation.",
    "fs.gs.auth.access.token.provider",
    "fs.gs.auth.service.account.keyfile",
    "fs.gs.auth.workload.identity.",
    "fs.gs.authorization.handler.impl",
    "fs.gs.delegation.token.binding",
    "fs.gs.proxy.address",
)
_TOKEN_URL = "https://oauth2.googleapis.com/token"


def connect(path: str, settings: Settings) -> FileSystem:
    options = gcs_options(settings, parts(path)[1])
    with as_os_error():
        return Gcs(GCSFileSystem(**options), block_size(stores.GCS_BLOCK_SIZE, settings))


class Gcs(ObjectStore):
    def _copy(self, source: str, target: str, size: int) -> None:
        self._fs.cp_file(source, target)

    def _delete_marker(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            self._fs.rm_file(folder + "/")


def gcs_options(settings: Settings, bucket: str) -> dict[str, Any]:
    raw = settings.raw
    aliases = {_PREFIX + key.removeprefix(_OTHER_PREFIX): raw[key] for key in raw if key.startswith(_OTHER_PREFIX)}
    settings = Settings(aliases | raw)
    refuse_settings(settings, _REFUSED, "Google Cloud Storage")
    mode, project = settings[stores.GCS_REQUESTER_PAYS], settings[stores.GCS_PROJECT]
    paid_buckets = [name.strip() for name in _value(settings, "requester.pays.buckets").split(",")]
    pays = mode in ("ENABLED", "AUTO") or (mode == "CUSTOM" and bucket in paid_buckets)
    options = {
        "project": project,
        "endpoint_url": settings[stores.GCS_ENDPOINT].rstrip("/"),
        "token": _token(settings),
        "requester_pays": pays and (_value(settings, "requester.pays.project.id") or project or True),
    }
    return {name: value for name, value in options.items() if value} | {"use_listings_cache": False}


def _token(settings: Settings) -> object:
    """What gcsfs takes for credentials. With None, it tries Google's usual sources."""
    kind, keyfile = settings[stores.GCS_AUTH], settings[stores.GCS_KEYFILE]
    if kind == "SERVICE_ACCOUNT_JSON_KEYFILE" or (kind is None and keyfile):
        try:  # read here, because gcsfs would send the name of a missing file as a token
            with open(keyfile, "rb") as file:
                return json.load(file)
        except (OSError, ValueError) as error:
            raise SettingError(f"{stores.GCS_KEYFILE.key} must name a JSON key on every host: {error}.") from None
    if kind is None and _value(settings, "auth.service.account.private.key"):
        names = {"client_email": "email", "private_key_id": "private.key.id", "private_key": "private.key"}
        key = {name: _required(settings, f"auth.service.account.{end}") for name, end in names.items()}
        token_url = _value(settings, "token.server.url") or _TOKEN_URL
        return key | {"private_key": key["private_key"].replace("\\n", "\n"), "token_uri": token_url}
    if kind == "USER_CREDENTIALS":
        names = {name: "auth." + name.replace("_", ".") for name in ("client_id", "client_secret", "refresh_token")}
        return {name: _required(settings, key) for name, key in names.items()}
    if kind is None and _value(settings, "auth.null.enable") == "true":
        return "anon"
    return {"UNAUTHENTICATED": "anon", "COMPUTE_ENGINE": "cloud", "APPLICATION_DEFAULT": "google_default"}.get(
        kind or ""
    )


def _value(settings: Settings, name: str) -> str:
    return settings.raw.get(_PREFIX + name, "").strip()


def _required(settings: Settings, name: str) -> str:
    if not (value := _value(settings, name)):
        raise SettingError(f"These credentials for Google Cloud Storage also need {_PREFIX}{name}.")
    return value
