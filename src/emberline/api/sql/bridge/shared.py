"""What the sessions of one context share: the server that runs their DataFrames, and the folder for crossings."""

from __future__ import annotations

import os
import threading
import weakref
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from emberline.api.sql.bridge.sail import Sail
from emberline.config.cluster import DEBUG, MASTER
from emberline.config.files import HADOOP, MARK_SUCCESS, VALIDATE_OUTPUT, file_settings
from emberline.config.setting import Settings
from emberline.config.sql import EXCHANGE_DIR, REMOTE
from emberline.errors import SettingError
from emberline.filesystems import filesystem_of, is_local, join, qualified, working_folder

if TYPE_CHECKING:
    from emberline.api.context import SparkContext

_by_context: weakref.WeakKeyDictionary[SparkContext, Shared] = weakref.WeakKeyDictionary()


class Shared:
    """It ends with its context."""

    def __init__(self, context: SparkContext) -> None:
        self.engine = context.engine
        self.engine.check_running()
        self.ending: ExitStack = context._started
        self.scratch = os.path.join(self.engine.driver.scratch_dir, "sql")
        self._environment = context.environment
        self.working_folder = working_folder()  # Sail's, which like a JVM's does not follow the driver's
        self._sail: Sail | None = None
        self._own_name = f"emberline-{os.urandom(6).hex()}"
        self._shared_folders: set[str] = set()
        os.mkdir(self.scratch)

    @classmethod
    def of(cls, context: SparkContext) -> Shared:
        if context not in _by_context:
            _by_context[context] = cls(context)
        return _by_context[context]

    def start_sail(self) -> Sail:
        """Unless it has been."""
        self._sail = self._sail or Sail(self.scratch, self.engine.settings, self._environment, self.ending)
        return self._sail

    @cached_property
    def file_settings(self) -> Settings:
        """For the crossings, whatever the program has set for its own files."""
        own = {VALIDATE_OUTPUT.key: "false", MARK_SUCCESS.key: "false", f"{HADOOP}fs.defaultFS": "file:///"}
        return Settings(file_settings(self.engine.settings).raw | own)

    def new_folder(self, chosen: str | None, is_remote: bool) -> str:
        """A path that is not there yet, inside the one that the program has `chosen`, if any."""
        settings, name = self.engine.settings, f"x{os.urandom(12).hex()}"
        if chosen:
            parent = join(qualified(chosen, file_settings(settings)), self._own_name)
            if parent not in self._shared_folders:
                self._shared_folders.add(parent)
                self.ending.callback(self.remove, parent)
            return join(parent, name)
        if is_remote:
            raise SettingError(
                f"Data crosses between RDDs and the server at {REMOTE.key} as files. Set {EXCHANGE_DIR.key} to a "
                "folder or bucket that the driver, the executors and the server all see."
            )
        if settings[MASTER].startswith("ray") and not settings[DEBUG]:
            raise SettingError(
                f"On Ray, data crosses between RDDs and DataFrames as files. Set {EXCHANGE_DIR.key} to a folder or "
                f"bucket that every node sees. DataFrames then run on the driver's machine, unless {REMOTE.key} names "
                "a Sail or Spark Connect cluster."
            )
        return join(self.scratch, name)

    def remove_with(self, owner: object, path: str) -> None:
        remove = threading.Thread(target=self.remove, args=(path,), daemon=True)
        self.engine.when_dropped(owner, remove.start)

    def remove(self, path: str) -> None:
        with suppress(OSError):
            filesystem_of(path, self.file_settings).remove(path)


def address_of(folder: str) -> str:
    """As the server spells it."""
    return f"file://{folder}/" if is_local(folder) else f"{folder}/"
