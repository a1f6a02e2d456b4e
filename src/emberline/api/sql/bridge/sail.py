"""Starts and stops a Sail on the driver's machine."""

from __future__ import annotations

import json
import logging
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress

from emberline.cluster.machine import remove_tree
from emberline.config import stores
from emberline.config.setting import Settings
from emberline.filesystems.s3_settings import for_bucket

_LONGEST_SOCKET_PATH = 100
_A_CENTURY_S = 100 * 365 * 86400
_AWS_NAMES = {
    "AWS_ACCESS_KEY_ID": stores.S3_ACCESS_KEY,
    "AWS_SECRET_ACCESS_KEY": stores.S3_SECRET_KEY,
    "AWS_SESSION_TOKEN": stores.S3_SESSION_TOKEN,
    "AWS_REGION": stores.S3_REGION,
}


class Sail:
    """This does not wait for it: a connection to `socket_path` is answered once it is up."""

    def __init__(self, folder: str, settings: Settings, environment: dict[str, str], started: ExitStack) -> None:
        """`folder` is one that only this user can enter."""
        variables = _defaults(folder) | dict(os.environ) | _for_s3(settings) | environment | {"EMBERLINE_LINK": "0"}
        self.socket_path = os.path.join(folder, "sail.sock")
        if len(os.fsencode(self.socket_path)) > _LONGEST_SOCKET_PATH:
            self.socket_path = os.path.join(short := tempfile.mkdtemp(prefix="emberline-", dir="/tmp"), "sail.sock")
            started.callback(remove_tree, short)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(self.socket_path)
            listener.listen()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.sail_process", str(listener.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
                env=variables,
                start_new_session=True,  # Ctrl-C in a shell ends a query, and not the engine
            )
        started.callback(self._stop)

    def exit_code(self) -> int | None:
        """Its socket closes a moment before it can be seen to have ended."""
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(2)
        return None

    def _stop(self) -> None:
        self._process.kill()
        self._process.communicate()


def _defaults(folder: str) -> dict[str, str]:
    return {
        "PYTHONHASHSEED": "0",
        "PYTHONUNBUFFERED": "1",
        "RUST_LOG": "off",  # a query's errors reach its caller
        "SAIL_EXECUTION__CHECKPOINT__PATH": f"file://{folder}/checkpoints",
        "SAIL_RUNTIME__TEMPORARY_FILES__PATHS": json.dumps([folder], ensure_ascii=False),
        "SAIL_SPARK__SESSION_TIMEOUT_SECS": str(_A_CENTURY_S),
    }


def _for_s3(settings: Settings) -> dict[str, str]:
    """Hadoop's settings, as the variables that Sail reads."""
    variables = {name: value for name, setting in _AWS_NAMES.items() if (value := settings[setting])}
    if endpoint := settings[stores.S3_ENDPOINT]:
        scheme = "" if "://" in endpoint else "https://" if settings[stores.S3_TLS] else "http://"
        variables |= {"AWS_ENDPOINT": scheme + endpoint, "AWS_ALLOW_HTTP": "true"}
    chain = settings[stores.S3_CREDENTIALS_PROVIDER]
    if any("Anonymous" in name for name in (chain[:1] if settings[stores.S3_ACCESS_KEY] else chain)):
        variables["AWS_SKIP_SIGNATURE"] = "true"
    for setting in (stores.S3_ENCRYPTION, stores.S3_ROLE, stores.S3_ACL):
        if for_bucket(settings, "")[setting]:
            logging.getLogger("emberline.sql").warning("%s holds for RDDs only, not for DataFrames.", setting.key)
    return variables
