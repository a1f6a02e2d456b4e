"""Settings of where files are kept: HDFS and object stores. Hadoop's own keys go under `spark.hadoop.`."""

from __future__ import annotations

from emberline.config.files import HADOOP
from emberline.config.parsers import boolean, choice, comma_list, integer, seconds, size
from emberline.config.setting import Setting

_S3, _GCS, _AZURE = (HADOOP + f"fs.{store}." for store in ("s3a", "gs", "azure"))
_ROLE = _S3 + "assumed.role."


def _root(text: str) -> str | None:
    """`scheme://authority`, or None for the local file system."""
    if text in ("", "local") or text.lower().startswith("file:"):
        return None
    scheme, separator, rest = text.partition("://")
    if not separator:  # Hadoop's oldest form is a bare host
        scheme, rest = "hdfs", text
    authority = rest.partition("/")[0]
    if not authority or not scheme.isalnum() or "$" in authority:
        raise ValueError("use an address such as hdfs://namenode:8020 or file:///")
    return f"{scheme}://{authority}"


def _umask(text: str) -> int:
    if not (0 < len(text) < 5 and set(text) <= set("01234567")):
        raise ValueError("use an octal number, such as 022")
    return int(text, 8) & 0o777


DEFAULT_FS: Setting[str | None] = Setting(
    HADOOP + "fs.defaultFS", _root, None, "The file system of a path that has no scheme.", shown="file:///"
)

KEY_STORES = Setting(
    HADOOP + "hadoop.security.credential.provider.path",
    str,
    "",
    "Java key stores cannot be read, so S3 and Azure refuse this unless their credentials are set as well.",
)

BLOCK_SIZE: Setting[int | None] = Setting(
    HADOOP + "dfs.blocksize", size(minimum=1), None, "Block size of new files on HDFS.", shown="the NameNode's"
)
REPLICATION: Setting[int | None] = Setting(
    HADOOP + "dfs.replication", integer(1), None, "Copies of each new block on HDFS.", shown="the NameNode's"
)
UMASK = Setting(
    HADOOP + "fs.permissions.umask-mode", _umask, 0o022, "Permissions that new files on HDFS lack.", shown="022"
)
HTTP_POLICY = Setting(
    HADOOP + "dfs.http.policy",
    choice("HTTP_ONLY", "HTTPS_ONLY", "HTTP_AND_HTTPS"),
    "HTTP_ONLY",
    "With `HTTPS_ONLY`, the places of blocks are asked for over HTTPS.",
)
AUTHENTICATION = Setting(
    HADOOP + "hadoop.security.authentication", choice("simple", "kerberos"), "simple", "`simple` or `kerberos`."
)

S3_ENDPOINT: Setting[str | None] = Setting(_S3 + "endpoint", str, None, "URL or host of the S3 service.", shown="AWS")
S3_REGION: Setting[str | None] = Setting(_S3 + "endpoint.region", str, None, "Region of the S3 service.")
S3_ACCESS_KEY: Setting[str | None] = Setting(
    _S3 + "access.key", str, None, "S3 access key.", shown="AWS's usual sources"
)
S3_SECRET_KEY: Setting[str | None] = Setting(
    _S3 + "secret.key", str, None, "S3 secret key.", shown="AWS's usual sources"
)
S3_SESSION_TOKEN: Setting[str | None] = Setting(_S3 + "session.token", str, None, "Token of temporary S3 credentials.")
S3_CREDENTIALS_PROVIDER: Setting[tuple[str, ...]] = Setting(
    _S3 + "aws.credentials.provider", comma_list, (), "Classes of providers. The first that has credentials is used."
)
S3_PATH_STYLE = Setting(_S3 + "path.style.access", boolean, False, "Put the bucket in the URL's path, not in its host.")
S3_TLS = Setting(_S3 + "connection.ssl.enabled", boolean, True, "Use HTTPS for an endpoint that names no scheme.")
S3_FIPS = Setting(_S3 + "endpoint.fips", boolean, False, "Use AWS's FIPS endpoints.")
S3_REQUESTER_PAYS = Setting(_S3 + "requester.pays.enabled", boolean, False, "Agree to pay for requests to a bucket.")
S3_PROXY_HOST = Setting(
    _S3 + "proxy.host", str, "", "An HTTP proxy. `proxy.port`, `.username`, `.password` and `.ssl.enabled` go with it."
)
S3_ACL = Setting(_S3 + "acl.default", str, "", "Canned ACL of new objects, such as `BucketOwnerFullControl`.")
S3_ENCRYPTION = Setting(_S3 + "encryption.algorithm", str, "", "`AES256`, `SSE-KMS`, `DSSE-KMS` or `SSE-C`.")
S3_ENCRYPTION_KEY = Setting(_S3 + "encryption.key", str, "", "The KMS key's id, or for `SSE-C` the key in Base64.")
S3_ENCRYPTION_CONTEXT = Setting(_S3 + "encryption.context", str, "", "For KMS, pairs such as `a=1,b=2`.")
S3_ROLE = Setting(_ROLE + "arn", str, "", "An IAM role to assume.")
S3_ROLE_PROVIDER: Setting[tuple[str, ...]] = Setting(
    _ROLE + "credentials.provider",
    comma_list,
    (),
    "Providers of the credentials that assume it.",
    shown="the keys, else AWS's usual sources",
)
S3_ROLE_SESSION = Setting(_ROLE + "session.name", str, "", "Name of the role's session.", shown="emberline-USER")
S3_ROLE_DURATION = Setting(
    _ROLE + "session.duration",
    seconds(minimum=1),
    1800.0,
    "How long a session lasts before it is renewed.",
    shown="30m",
)
S3_ROLE_EXTERNAL_ID = Setting(_ROLE + "external.id", str, "", "The external id that the role asks for.")
S3_ROLE_POLICY = Setting(_ROLE + "policy", str, "", "A JSON policy that narrows the role's rights.")
S3_STS_ENDPOINT = Setting(_ROLE + "sts.endpoint", str, "", "URL or host of the token service.", shown="AWS")
S3_STS_REGION = Setting(_ROLE + "sts.endpoint.region", str, "", "Region of the token service.", shown="S3's")

GCS_PROJECT = Setting(_GCS + "project.id", str, "", "The Google Cloud project.")
GCS_ENDPOINT = Setting(_GCS + "storage.root.url", str, "", "URL of Google Cloud Storage.", shown="Google")
GCS_AUTH: Setting[str | None] = Setting(
    _GCS + "auth.type",
    choice(
        "APPLICATION_DEFAULT", "COMPUTE_ENGINE", "SERVICE_ACCOUNT_JSON_KEYFILE", "USER_CREDENTIALS", "UNAUTHENTICATED"
    ),
    None,
    "`APPLICATION_DEFAULT`, `COMPUTE_ENGINE`, `SERVICE_ACCOUNT_JSON_KEYFILE`, `USER_CREDENTIALS` or `UNAUTHENTICATED`.",
    shown="the key that is set, else Google's usual sources",
)
GCS_KEYFILE = Setting(_GCS + "auth.service.account.json.keyfile", str, "", "A service account's key, on every host.")
GCS_REQUESTER_PAYS = Setting(
    _GCS + "requester.pays.mode",
    choice("AUTO", "CUSTOM", "DISABLED", "ENABLED"),
    "DISABLED",
    "Whether to pay for requests. `requester.pays.project.id` and `.buckets` go with it.",
)
GCS_BLOCK_SIZE = Setting(_GCS + "block.size", size(minimum=1), 64 << 20, "Largest split of a file there.", shown="64m")

AZURE_AUTH = Setting(
    _AZURE + "account.auth.type",
    str,
    "",
    "`SharedKey`, `SAS` or `OAuth`. Like the next three, it may be followed by `.ACCOUNT.dfs.core.windows.net`.",
    shown="by what is set, else Azure's usual sources",
)
AZURE_KEY = Setting(_AZURE + "account.key", str, "", "The account's shared key.")
AZURE_SAS = Setting(_AZURE + "sas.fixed.token", str, "", "A shared access signature.")
AZURE_ENDPOINT = Setting(_AZURE + "abfs.endpoint", str, "", "`HOST:PORT` of an emulator.", shown="Azure")
AZURE_HTTPS = Setting(_AZURE + "always.use.https", boolean, True, "Use HTTPS for `abfs://` and `wasb://`, too.")
AZURE_BLOCK_SIZE = Setting(
    _AZURE + "block.size", size(minimum=1), 256 << 20, "Largest split of a file there.", shown="256m"
)
