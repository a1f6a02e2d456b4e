"""Copies map outputs to this host from one that is being decommissioned."""

from __future__ import annotations

import logging
import os
from typing import TYPE_CHECKING, Protocol

from msgspec.structs import replace

from emberline.errors import DamagedDataError
from emberline.storage.folder import FileId, HostFolder, map_file
from emberline.storage.frames import unseal
from emberline.storage.requests import CopyFile
from emberline.storage.streams import Incoming

if TYPE_CHECKING:
    from emberline.rpc import Address
    from emberline.shuffle.status import MapStatus
    from emberline.storage.client import Client

log = logging.getLogger("emberline.storage")


class Destination(Protocol):
    """The executor that takes the output in."""

    executor_id: str
    host: str
    folder: HostFolder
    client: Client

    def address_of(self, host: str) -> Address: ...


def copy_here(here: Destination, shuffle_id: int, map_index: int, status: MapStatus) -> MapStatus | None:
    """The status of the copy, or None if it failed. The scheduler then tries elsewhere, or has it recomputed."""
    file = map_file(shuffle_id, map_index, status.task_id)
    try:
        if _has_file(status):
            _download(here, status.host, file)
    except (OSError, DamagedDataError) as error:
        log.warning("%s could not be moved from %s: %s", file[1], status.host, error)
        return None
    log.debug("%s was moved from %s", file[1], status.host)
    return replace(status, executor_id=here.executor_id, host=here.host)


def _has_file(status: MapStatus) -> bool:
    if status.sparse is not None:
        return bool(status.sparse)
    return any(status.sizes) if status.summary is None else bool(status.summary.average or status.summary.huge)


def _download(here: Destination, host: str, file: FileId) -> None:
    folder, client = here.folder, here.client
    draft = file[0], f"draft-{here.executor_id}-{file[1]}"
    try:
        with (
            client.exchange(here.address_of(host), CopyFile(file), client.patient_timeout_s) as connection,
            open(folder.create(draft), "wb") as out,
        ):
            out.writelines(map(unseal, Incoming(connection).next_file()))
        os.rename(folder.path_of(draft), folder.path_of(file))
    finally:
        folder.remove(draft)
