"""Reads the text that a code object's file name stands for in this process."""

from __future__ import annotations

import linecache
import re
import sys
import textwrap
from itertools import pairwise
from types import ModuleType
from typing import Any


def read_source(filename: str) -> str | None:
    """A file, a module in a zip, a notebook's cell or the command of `python -c`. It may not be what was compiled."""
    if filename == "<string>":
        return _command()
    linecache.checkcache(filename)  # The module may have been edited and reloaded. Cells stay.
    return "".join(linecache.getlines(filename) or linecache.getlines(filename, _globals_of(filename))) or None


def _globals_of(filename: str) -> dict[str, Any] | None:
    """They lead `linecache` to the module's loader."""
    scopes = (vars(module) for module in list(sys.modules.values()) if type(module) is ModuleType)
    return next((scope for scope in scopes if scope.get("__file__") == filename), None)


def _command() -> str | None:
    for flag, command in pairwise(sys.orig_argv):
        if re.fullmatch(r"-[a-zA-Z]*c", flag):
            return textwrap.dedent(command) if sys.version_info >= (3, 14) else command
    return None
