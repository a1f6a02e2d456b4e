"""The one road from a path to its file system. Inputs, outputs, checkpoints, added files and event logs all take it.

    fs, path = locate("logs/a.txt", settings)

Each store's module, and its library, is imported when a path first names it.
"""

from emberline.filesystems.base import Block, BlockHost, Entry, FileSystem
from emberline.filesystems.paths import (
    absolute,
    is_local,
    join,
    name_of,
    parent,
    path_text,
    qualified,
    uri,
    working_folder,
)
from emberline.filesystems.schemes import filesystem_of, locate

__all__ = [
    "Block",
    "BlockHost",
    "Entry",
    "FileSystem",
    "absolute",
    "filesystem_of",
    "is_local",
    "join",
    "locate",
    "name_of",
    "parent",
    "path_text",
    "qualified",
    "uri",
    "working_folder",
]
