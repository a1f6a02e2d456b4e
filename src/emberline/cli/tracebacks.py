"""Cuts an uncaught error's traceback down to the user's frames."""

from __future__ import annotations

from opcode import opmap
from types import TracebackType

from emberline.api.engine.call_site import is_ours


def without_our_frames(error: BaseException) -> BaseException:
    """An error that Emberline did not mean to raise keeps them, for the bug report."""
    entries: list[TracebackType] = []
    entry = error.__traceback__
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    if entries and is_ours(code := entries[-1].tb_frame.f_code):
        on_purpose = code.co_code[entries[-1].tb_lasti] == opmap["RAISE_VARARGS"]
        if not on_purpose:
            return error
    for each in reversed(entries):
        if not is_ours(each.tb_frame.f_code):
            entry = TracebackType(entry, each.tb_frame, each.tb_lasti, each.tb_lineno)
    return error.with_traceback(entry)
