"""Azure's Blob Storage and Data Lake Storage Gen2 through adlfs, set up by Hadoop's `fs.azure.*` keys.

A path is `scheme://container@account.domain/name`. In fsspec's form, `az://container/name`, adlfs finds the account.
"""

from __future__ import annotations

import asyncio
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from adlfs import AzureBlobFileSystem
from fsspec.asyn import sync

from emberline.config import stores
from emberline.config.files import HADOOP
from emberline.config.setting import Setting, Settings
from emberline.errors import SettingError
from emberline.filesystems.base import FileSystem
from emberline.filesystems.objects import ObjectStore, block_size, refuse_key_stores, refuse_settings
from emberline.filesystems.paths import parts
from emberline.filesystems.streams import as_os_error

_PREFIX = HADOOP + "fs.azure."
_REFUSED = (
    "client-provided-encryption-key",
    "encryption.encoded.client-provided-key",
    "encryption.context.provider.type",
    "sas.token.provider.type",
    "delegation.token.provider.type",
    "account.keyprovider",
    "secure.mode",
    "authorization",
)
_LONGEST_POLL_S = 2.0


def connect(path: str, settings: Settings) -> FileSystem:
    options = azure_options(path, settings)
    with as_os_error():
        return Azure(_Blobs(**options), block_size(stores.AZURE_BLOCK_SIZE, settings))


class _Blobs(AzureBlobFileSystem):  # type: ignore[misc]
    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        """Names come without one. adlfs would read them as addresses, and drop what follows a `#`."""
        return path.lstrip("/")


class Azure(ObjectStore):
    def _copy(self, source: str, target: str, size: int) -> None:
        sync(self._fs.loop, self._copy_and_wait, source, target)

    async def _copy_and_wait(self, source: str, target: str) -> None:
        """adlfs only starts a copy, which fails if its source is deleted meanwhile."""
        old, new = (self._fs.service_client.get_blob_client(*name.split("/", 1)) for name in (source, target))
        status, why, pause_s = (await new.start_copy_from_url(old.url))["copy_status"], "", 0.05
        while status == "pending":
            await asyncio.sleep(pause_s)
            copy = (await new.get_blob_properties()).copy
            status, why, pause_s = copy.status, copy.status_description, min(pause_s * 2, _LONGEST_POLL_S)
        if status != "success":
            raise OSError(f"the copy to {target} ended as {status}: {why}")

    def _delete_marker(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            self._fs.rm_file(folder)

    def _native(self, path: str) -> str:
        _, authority, rest = parts(path)
        return (authority.partition("@")[0] + rest).rstrip("/")


class _Account(NamedTuple):
    container: str
    host: str
    settings: Settings

    def value(self, name: str) -> str:
        """A key may end in the container and the account, in the account, or in neither. The first of those wins."""
        hosts = (self.host, self.host.replace(".dfs.", ".blob."), self.host.replace(".blob.", ".dfs."))
        ends = (*(f".{self.container}.{host}" for host in hosts), *(f".{host}" for host in hosts), "")
        return next(filter(None, (self.settings.raw.get(_PREFIX + name + end, "").strip() for end in ends)), "")

    def __call__(self, setting: Setting[Any]) -> str:
        return self.value(setting.key.removeprefix(_PREFIX))

    def required(self, name: str, why: str) -> str:
        if not (value := self.value(name)):
            raise SettingError(f"{why} needs {_PREFIX}{name}, or the same followed by .{self.host}.")
        return value


def azure_options(path: str, settings: Settings) -> dict[str, Any]:
    scheme, authority, _ = parts(path)
    container, _, host = authority.partition("@")
    account, name = _Account(container, host, settings), host.partition(".")[0]
    asked = {
        _PREFIX + key: value for key in _REFUSED if not (value := account.value(key)).endswith("SimpleKeyProvider")
    }
    refuse_settings(Settings(asked), ("fs.azure.",), "Azure")
    options: dict[str, Any] = {"use_listings_cache": False}
    if not host:
        return options
    blob_host = host.replace(".dfs.", ".blob.") if "." in host else f"{host}.blob.core.windows.net"
    endpoint = account(stores.AZURE_ENDPOINT)
    if endpoint:  # an emulator's, which takes the account in the path
        blob_host = f"{endpoint}/{name}"
    tls = scheme not in ("abfs", "wasb") or account(stores.AZURE_HTTPS).lower() != "false"
    connection = f"BlobEndpoint=http{'s' * tls}://{blob_host};AccountName={name};"
    kind, key = account(stores.AZURE_AUTH).lower(), account(stores.AZURE_KEY)
    signature = account(stores.AZURE_SAS) or account.value("sas")
    if kind == "oauth":
        return options | {"account_name": name, "account_host": blob_host, "credential": _oauth(account)}
    if kind not in ("", "sharedkey", "sas"):
        raise SettingError(f"{stores.AZURE_AUTH.key} cannot be {kind}: use SharedKey, SAS or OAuth.")
    if kind == "sas" or (not kind and signature):
        signature = signature or account.required("sas.fixed.token", "SAS")
        return options | {"connection_string": f"{connection}SharedAccessSignature={signature.lstrip('?')}"}
    if kind or key:
        return options | {"connection_string": f"{connection}AccountKey={account.required('account.key', 'SharedKey')}"}
    refuse_key_stores(settings, "Azure")
    return options | {"account_name": name, "account_host": blob_host}


def _oauth(account: _Account) -> object:
    provider = account.required("account.oauth.provider.type", "OAuth")
    kind = provider.rpartition(".")[2]
    if kind == "ClientCredsTokenProvider":
        needed = (account.required(f"account.oauth2.client.{name}", kind) for name in ("id", "secret", "endpoint"))
        return _service_principal(*needed)
    if kind == "MsiTokenProvider":
        return _managed_identity(account.value("account.oauth2.client.id"))
    raise SettingError(
        f"{_PREFIX}account.oauth.provider.type names {provider}, which is Java code. Emberline has "
        "ClientCredsTokenProvider and MsiTokenProvider; with no auth type, it uses Azure's usual sources."
    )


@cache  # a credential keeps its token
def _service_principal(client: str, secret: str, endpoint: str) -> object:
    from azure.identity.aio import ClientSecretCredential

    address = urlsplit(endpoint)
    return ClientSecretCredential(address.path.strip("/").partition("/")[0], client, secret, authority=address.netloc)


@cache
def _managed_identity(client: str) -> object:
    from azure.identity.aio import ManagedIdentityCredential

    return ManagedIdentityCredential(client_id=client or None)
