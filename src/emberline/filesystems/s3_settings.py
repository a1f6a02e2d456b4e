"""Hadoop's `fs.s3a.*` keys as the options of s3fs, but for the credentials."""

from __future__ import annotations

import base64
import json
import re
from typing import Any
from urllib.parse import quote

from emberline.config import stores
from emberline.config.files import HADOOP
from emberline.config.parsers import comma_list
from emberline.config.setting import Settings
from emberline.errors import SettingError
from emberline.filesystems.objects import refuse_settings
from emberline.filesystems.parallel import REQUESTS_AT_ONCE

_PREFIX = HADOOP + "fs.s3a."
_OLD_NAMES = {
    _PREFIX + "server-side-encryption-algorithm": stores.S3_ENCRYPTION.key,
    _PREFIX + "server-side-encryption.key": stores.S3_ENCRYPTION_KEY.key,
}
_REFUSED = (
    "fs.s3a.delegation.token.binding",
    "fs.s3a.custom.signers",
    "fs.s3a.http.signer.enabled",
    "fs.s3a.access.grants.enabled",
    "fs.s3a.accesspoint.",
    "fs.s3a.security.credential.provider.path",
)
_ALGORITHMS = {"AES256": "AES256", "SSE-KMS": "aws:kms", "DSSE-KMS": "aws:kms:dsse"}
_ACLS = (
    "private",
    "public-read",
    "public-read-write",
    "authenticated-read",
    "aws-exec-read",
    "bucket-owner-read",
    "bucket-owner-full-control",
)


def for_bucket(settings: Settings, bucket: str) -> Settings:
    """S3's settings under their current names, with the bucket's own laid over the others."""
    own = f"{_PREFIX}bucket.{bucket}."
    values: dict[str, str] = {}
    for prefix in (_PREFIX, own):
        level = {
            _PREFIX + key.removeprefix(prefix): text for key, text in settings.raw.items() if key.startswith(prefix)
        }
        values |= {_OLD_NAMES[key]: text for key, text in level.items() if key in _OLD_NAMES} | level
    if stores.KEY_STORES in settings:
        values[stores.KEY_STORES.key] = settings[stores.KEY_STORES]
    return Settings({key: text for key, text in values.items() if not key.startswith(_PREFIX + "bucket.")})


def s3_options(settings: Settings) -> dict[str, Any]:
    refuse_settings(settings, _REFUSED, "S3")
    endpoint = settings[stores.S3_ENDPOINT]
    if endpoint and "://" not in endpoint:
        endpoint = ("https://" if settings[stores.S3_TLS] else "http://") + endpoint
    config: dict[str, Any] = {"max_pool_connections": REQUESTS_AT_ONCE, **network_options(settings)}
    if settings[stores.S3_PATH_STYLE]:
        config["s3"] = {"addressing_style": "path"}
    if settings[stores.S3_FIPS]:
        config["use_fips_endpoint"] = True
    # The older releases of s3fs agree to pay for reads only.
    payer = {"RequestPayer": "requester"} if settings[stores.S3_REQUESTER_PAYS] else {}
    options = {
        "endpoint_url": endpoint,
        "client_kwargs": settings[stores.S3_REGION] and {"region_name": settings[stores.S3_REGION]},
        "config_kwargs": config,
        "s3_additional_kwargs": _encryption(settings) | _acl(settings) | payer,
        "requester_pays": settings[stores.S3_REQUESTER_PAYS],
    }
    return {name: value for name, value in options.items() if value} | {"use_listings_cache": False}


def _encryption(settings: Settings) -> dict[str, Any]:
    """s3fs gives each request those of these parameters that it takes."""
    algorithm, key = settings[stores.S3_ENCRYPTION].upper(), settings[stores.S3_ENCRYPTION_KEY]
    if not algorithm:
        if key:
            raise SettingError(f"{stores.S3_ENCRYPTION_KEY.key} is set, but {stores.S3_ENCRYPTION.key} is not.")
        return {}
    if algorithm == "SSE-C":
        try:
            secret = base64.b64decode(key, validate=True)
        except ValueError:
            secret = b""
        if len(secret) != 32:
            raise SettingError(f"For SSE-C, {stores.S3_ENCRYPTION_KEY.key} must be a key of 256 bits in Base64.")
        own = {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": secret}
        return own | {f"CopySource{name}": value for name, value in own.items()}
    if algorithm not in _ALGORITHMS:
        raise SettingError(
            f"{stores.S3_ENCRYPTION.key} cannot be {algorithm}: Emberline has the kinds that the server does, which "
            f"are {', '.join(_ALGORITHMS)} and SSE-C."
        )
    if algorithm == "AES256" and key:
        raise SettingError(f"AES256 uses S3's own keys. Unset {stores.S3_ENCRYPTION_KEY.key}, or choose SSE-KMS.")
    parameters = {"ServerSideEncryption": _ALGORITHMS[algorithm], "SSEKMSKeyId": key}
    if algorithm != "AES256" and (pairs := comma_list(settings[stores.S3_ENCRYPTION_CONTEXT])):
        context = {name.strip(): value.strip() for name, _, value in (pair.partition("=") for pair in pairs)}
        parameters["SSEKMSEncryptionContext"] = base64.b64encode(json.dumps(context).encode()).decode()
    return {name: value for name, value in parameters.items() if value}


def _acl(settings: Settings) -> dict[str, Any]:
    """`BucketOwnerRead` or `BUCKET_OWNER_READ` becomes `bucket-owner-read`."""
    acl = re.sub("(?<=[a-z])(?=[A-Z])|_", "-", settings[stores.S3_ACL]).lower()
    if acl and acl not in _ACLS:
        raise SettingError(f"{stores.S3_ACL.key} cannot be {acl}: use one of {', '.join(_ACLS)}.")
    return {"ACL": acl} if acl else {}


def network_options(settings: Settings) -> dict[str, Any]:
    """For any client of AWS."""
    if not settings[stores.S3_PROXY_HOST]:
        return {}
    user, password, port, tls = (
        settings.raw.get(f"{_PREFIX}proxy.{name}", "").strip()
        for name in ("username", "password", "port", "ssl.enabled")
    )
    login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user else ""
    url = f"http{'s' * (tls == 'true')}://{login}{settings[stores.S3_PROXY_HOST]}{port and ':' + port}"
    return {"proxies": {"http": url, "https": url}}
