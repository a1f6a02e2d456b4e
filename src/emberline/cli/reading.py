"""What the commands that read an event log share."""

from __future__ import annotations

import shutil
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from emberline.insight import Application


class Refusal(click.ClickException):
    """Bad input. It exits with 2, as a usage error does, which leaves 1 for `doctor --fail-on`."""

    exit_code = 2


def read_log(path: str) -> Application:
    from emberline.insight import LogError, load

    try:
        return load(path)
    except LogError as error:
        raise Refusal(str(error)) from None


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
