"""Settings of where files are kept: HDFS and object stores. Hadoop's own keys go under `spark.hadoop.`."""

from __future__ import annotations

from emberline.config.files import HADOOP
from emberline.config.parsers import boolean
from emberline.config.setting import Setting

_S3 = HADOOP + "fs.s3a."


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


DEFAULT_FS: Setting[str | None] = Setting(
    HADOOP + "fs.defaultFS", _root, None, "The file system of a path that has no scheme.", shown="file:///"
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
S3_CREDENTIALS_PROVIDER = Setting(
    _S3 + "aws.credentials.provider", str, "", "A class name with `Anonymous` in it reads public buckets unsigned."
)
S3_PATH_STYLE = Setting(_S3 + "path.style.access", boolean, False, "Put the bucket in the URL's path, not in its host.")
S3_TLS = Setting(_S3 + "connection.ssl.enabled", boolean, True, "Use HTTPS for an endpoint that names no scheme.")
