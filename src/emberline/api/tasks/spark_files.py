"""Where the files given to `SparkContext.addFile` are."""

from __future__ import annotations

import os

from emberline.errors import EmberlineError
from emberline.executor import environment
from emberline.executor.current import running_task


class SparkFiles:
    """Finds added files, on the driver and in tasks. It has only class methods."""

    def __init__(self) -> None:
        raise NotImplementedError("SparkFiles has only class methods: call SparkFiles.get(name).")

    @classmethod
    def get(cls, filename: str) -> str:
        """The absolute path of this host's copy of an added file."""
        return os.path.abspath(os.path.join(cls.getRootDirectory(), filename))

    @classmethod
    def getRootDirectory(cls) -> str:
        """The folder that holds this host's copies."""
        task = running_task()
        root = environment.driver_files_root if task is None else task.files_root
        if root is None:
            raise EmberlineError("SparkFiles needs a running SparkContext.")
        return root
