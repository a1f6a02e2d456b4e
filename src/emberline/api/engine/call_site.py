"""Finds the line of the user's program that called into the API."""

from __future__ import annotations

import os
import sys
from types import CodeType

from emberline.events.values import CallSite

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep


def is_ours(code: CodeType) -> bool:
    return code.co_filename.startswith(_PACKAGE)


def call_site() -> CallSite:
    frame = sys._getframe(1)
    while (caller := frame.f_back) is not None:
        if not is_ours(caller.f_code) and not str(caller.f_globals.get("__name__")).startswith("pyspark.sql."):
            return CallSite(frame.f_code.co_name, caller.f_code.co_filename, caller.f_lineno)
        frame = caller
    return CallSite(frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno)
