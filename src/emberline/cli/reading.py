"""What the commands that read an event log share."""

from __future__ import annotations

import shutil
import sys
import textwrap
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from emberline.insight import Application

_PATIENCE_S = 0.5


class Refusal(click.ClickException):
    """Bad input. It exits with 2, as a usage error does, which leaves 1 for `doctor --fail-on`."""

    exit_code = 2


def read_log(path: str) -> Application:
    from emberline.insight import LogError

    try:
        return load_showing_progress(path)
    except LogError as error:
        raise Refusal(str(error)) from None


def load_showing_progress(path: str) -> Application:
    """On a terminal, a log that takes a while to read gets a bar on standard error, which is gone afterwards."""
    from emberline.insight import load

    if not sys.stderr.isatty():
        return load(path)
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    columns = "Reading the log", BarColumn(), DownloadColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True)
    task, began = bar.add_task(""), time.monotonic()

    def advance(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        if time.monotonic() - began >= _PATIENCE_S:
            bar.start()

    try:
        return load(path, advance)
    finally:
        if bar.live.is_started:
            bar.stop()


def write_file(path: Path, text: str) -> None:
    try:
        path.write_text(text, "utf-8", errors="replace")
    except OSError as error:
        raise Refusal(f"{path} cannot be written: {error.strerror}.") from None


def wrapped(text: str, lead: str = "") -> str:
    """`text` after `lead`, folded to the terminal with a hanging indent. Paths and settings stay whole."""
    width = max(40, min(110, shutil.get_terminal_size((110, 24)).columns))
    indent = " " * len(click.unstyle(lead))
    lines = textwrap.wrap(text, width - len(indent), break_long_words=False, break_on_hyphens=False)
    return lead + f"\n{indent}".join(lines)
