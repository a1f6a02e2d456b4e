"""Copies map outputs to this host from one that is being decommissioned."""

from __future__ import annotations

import logging
import os
from typing import TYPE_CHECKING

from msgspec.structs import replace

from emberline.errors import DamagedDataError
from emberline.storage.folder import FileId, map_file
from emberline.storage.frames import unseal
from emberline.storage.requests import CopyFile
from emberline.storage.streams import Incoming

if TYPE_CHECKING:
    from emberline.shuffle.access import Shuffles
    from emberline.shuffle.status import MapStatus

log = logging.getLogger("emberline.storage")


def copy_here(shuffles: Shuffles, shuffle_id: int, map_index: int, status: MapStatus) -> MapStatus | None:
    """The status of the copy, or None if it failed. The scheduler then tries elsewhere, or has it recomputed."""
    file = map_file(shuffle_id, map_index, status.task_id)
    try:
        if _has_file(status):
            _download(shuffles, status.host, file)
    except (OSError, DamagedDataError) as error:
        log.warning("%s could not be moved from %s: %s", file[1], status.host, error)
        return None
    log.debug("%s was moved from %s", file[1], status.host)
    return replace(status, executor_id=shuffles.executor_id, host=shuffles.host)


def _has_file(status: MapStatus) -> bool:
    if status.sparse is not None:
        return bool(status.sparse)
    return any(status.sizes) if status.summary is None else bool(status.summary.average or status.summary.huge)


def _download(shuffles: Shuffles, host: str, file: FileId) -> None:
    folder, client = shuffles.folder, shuffles.client
    draft = file[0], f"draft-{shuffles.executor_id}-{file[1]}"
    try:
        with (
            client.exchange(shuffles.address_of(host), CopyFile(file), client.patient_timeout_s) as connection,
            open(folder.create(draft), "wb") as out,
        ):
            out.writelines(map(unseal, Incoming(connection).next_file()))
        os.rename(folder.path_of(draft), folder.path_of(file))
    finally:
        folder.remove(draft)
