"""Writes the table of primitives into the manual: `python -m emberline.compiler.manual docs/compiler.md`."""

from __future__ import annotations

import inspect
import re
import sys
from pathlib import Path
from types import CodeType
from typing import Any

from emberline.compiler import libraries
from emberline.compiler.table import PRIMITIVES

_MARKED = re.compile(r"(?<=<!-- primitives -->\n).*?(?=<!-- end -->)", re.DOTALL)


def table() -> str:
    """A row for each module or class. The docstring of a primitive with a public name says where it stops."""
    libraries.load_all()
    rows: dict[str, tuple[set[str], dict[str, set[str]]]] = {}
    for target, primitives in PRIMITIVES.items():
        owner, name = _place(target)
        if not owner.startswith("emberline"):
            names, limits = rows.setdefault(owner, (set(), {}))
            names.add(name)
            for function, _ in primitives:
                if function.__doc__ and not function.__name__.startswith("_"):
                    limits.setdefault(" ".join(inspect.cleandoc(function.__doc__).split()), set()).add(name)
    lines = ["| Of | Compiled | Limits |", "|---|---|---|"]
    for owner, (names, limits) in sorted(rows.items(), key=lambda row: (row[0] != "builtins", row[0].lower())):
        notes = sorted(f"{_listed(subjects)}: {note}".replace("|", r"\|") for note, subjects in limits.items())
        lines.append(f"| `{owner}` | {_listed(names)} | {'<br>'.join(notes)} |")
    return "\n".join(["", *lines, "", ""])


def updated(page: str) -> str:
    return _MARKED.sub(lambda _: table(), page)


def _listed(names: set[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))


def _place(target: Any) -> tuple[str, str]:
    """Its class, or else its module; and its name there."""
    if isinstance(target, CodeType):
        return target.co_qualname.partition(".")[0], target.co_name
    target = target.fget if isinstance(target, property) else target
    module = str(getattr(target, "__module__", "")).lstrip("_")
    owner, _, name = target.__qualname__.rpartition(".")
    return module if module.startswith("emberline") or not owner else owner, name


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(updated(path.read_text("utf-8")), "utf-8")
