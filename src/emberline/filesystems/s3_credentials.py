"""Hadoop's chain of S3 credential providers, with the AWS SDK's sources in the place of its Java classes.

As in Hadoop, the first provider that has credentials is used, so anonymous access counts only when it is reached.
"""

from __future__ import annotations

import logging
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from aiobotocore.config import AioConfig
from aiobotocore.credentials import (
    AioAssumeRoleCredentialFetcher,
    AioCredentials,
    AioDeferredRefreshableCredentials,
)
from aiobotocore.session import AioSession
from fsspec.asyn import get_loop, sync

from emberline.config import stores
from emberline.config.setting import Setting, Settings
from emberline.errors import SettingError
from emberline.filesystems.objects import refuse_key_stores
from emberline.filesystems.paths import hadoop_user

log = logging.getLogger("emberline.formats")

_CHAIN = stores.S3_CREDENTIALS_PROVIDER
_ROLE = "AssumedRole"
_FROM_KEYS = ("Simple", "Temporary", "Basic")
_PROFILES = ("assume-role", "sso", "shared-credentials-file", "custom-process", "config-file")
# By the start of a provider's class name, the SDK's own names for its sources. None is all of them.
_SDK_SOURCES: dict[str, Sequence[str] | None] = {
    "EnvironmentVariable": ("env",),
    "Profile": _PROFILES,
    "WebIdentityToken": ("assume-role-with-web-identity",),
    "Container": ("container-role",),
    "InstanceProfile": ("iam-role",),
    "IAMInstance": ("container-role", "iam-role"),
    "EC2Container": ("container-role", "iam-role"),
    "Default": None,
    "SystemPropert": (),  # there is no JVM to have any
}


def credential_options(settings: Settings, network: Mapping[str, Any]) -> dict[str, Any]:
    """What to tell s3fs. `network` is for any other client that has to be made."""
    chain, arn = settings[_CHAIN], settings[stores.S3_ROLE]
    if not settings[stores.S3_ACCESS_KEY] and not chain:
        refuse_key_stores(settings, "S3")
    if not chain and not arn:
        keys = stores.S3_ACCESS_KEY, stores.S3_SECRET_KEY, stores.S3_SESSION_TOKEN
        return dict(zip(("key", "secret", "token"), (settings[key] for key in keys), strict=True))
    if arn and chain and not any(_ROLE in name for name in chain):
        log.warning("%s is not used, because %s names no %s provider.", stores.S3_ROLE.key, _CHAIN.key, _ROLE)
    credentials = sync(get_loop(), _first_of, chain or (_ROLE,), _CHAIN, settings, network)
    if credentials is None:
        return {"anon": True}
    session = AioSession()
    session.register_component("credential_provider", _Found(credentials))
    return {"session": session}


class _Found:
    def __init__(self, credentials: Any) -> None:
        self._credentials = credentials

    async def load_credentials(self) -> Any:
        return self._credentials


async def _first_of(chain: Sequence[str], source: Setting[Any], settings: Settings, network: Mapping[str, Any]) -> Any:
    """None is anonymous access."""
    for provider in chain:
        name = provider.rpartition(".")[2]
        if name.startswith("Anonymous") and source is _CHAIN:
            return None
        if name.startswith(_ROLE) and source is _CHAIN:
            return await _assumed_role(settings, network)
        if name.startswith(_FROM_KEYS):
            key, secret = settings[stores.S3_ACCESS_KEY], settings[stores.S3_SECRET_KEY]
            if key and secret:
                return AioCredentials(key, secret, settings[stores.S3_SESSION_TOKEN])
            refuse_key_stores(settings, "S3")
        elif kind := next((kind for kind in _SDK_SOURCES if name.startswith(kind)), None):
            if credentials := await _from_sdk(_SDK_SOURCES[kind]):
                return credentials
        else:
            raise SettingError(
                f"{source.key} names {provider}, which Emberline cannot use there. Take it out, or put a provider "
                "that has credentials before it."
            )
    raise SettingError(f"None of the providers in {source.key} has credentials: {', '.join(chain)}.")


async def _from_sdk(sources: Sequence[str] | None) -> Any:
    for provider in AioSession().get_component("credential_provider").providers:
        if (sources is None or provider.METHOD in sources) and (credentials := await provider.load()):
            return credentials
    return None


async def _assumed_role(settings: Settings, network: Mapping[str, Any]) -> Any:
    """Credentials that renew themselves before they expire."""
    if not (arn := settings[stores.S3_ROLE]):
        raise SettingError(f"{_CHAIN.key} asks for an assumed role, but {stores.S3_ROLE.key} names none.")
    chain = settings[stores.S3_ROLE_PROVIDER] or ("Simple", "Default")
    own = await _first_of(chain, stores.S3_ROLE_PROVIDER, settings, network)
    endpoint = settings[stores.S3_STS_ENDPOINT]
    new_client = partial(
        AioSession().create_client,
        endpoint_url=(endpoint if "://" in endpoint else f"https://{endpoint}") if endpoint else None,
        region_name=settings[stores.S3_STS_REGION] or settings[stores.S3_REGION],
        config=AioConfig(**network),
    )
    request = {
        "RoleSessionName": settings[stores.S3_ROLE_SESSION] or re.sub(r"[^\w,.@-]", "-", f"emberline-{hadoop_user()}"),
        "DurationSeconds": int(settings[stores.S3_ROLE_DURATION]),
        "ExternalId": settings[stores.S3_ROLE_EXTERNAL_ID],
        "Policy": settings[stores.S3_ROLE_POLICY],
    }
    fetcher = AioAssumeRoleCredentialFetcher(
        new_client, own, arn, {name: value for name, value in request.items() if value}
    )
    return AioDeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")
