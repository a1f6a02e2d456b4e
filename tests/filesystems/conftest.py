import os

import pytest

_NO_AMBIENT_CREDENTIALS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "BOTO_CONFIG": os.devnull,
    "NO_GCE_CHECK": "true",
    "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
    "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
    "no_proxy": "127.0.0.1",
}


@pytest.fixture(scope="module", autouse=True)
def only_local_servers():
    """No library finds the developer's credentials, or asks a metadata service for some."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "HADOOP_"))]:
            patch.delenv(name)
        for name, value in _NO_AMBIENT_CREDENTIALS.items():
            patch.setenv(name, value)
        yield
