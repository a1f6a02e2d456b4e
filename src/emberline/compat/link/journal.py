"""Writes a link's files and removes them again.

A journal records each change before it is made. A file is replaced or removed only while it holds what the journal
says was written there, so nothing that belongs to anyone else is ever touched, and an interrupted run can be repeated.
"""

from __future__ import annotations

import compileall
import contextlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from emberline.compat.link.files import Environment, planned
from emberline.errors import EmberlineError

Outcome = Literal["wrote", "unchanged", "removed", "left"]


def link(environment: Environment) -> Iterator[tuple[Outcome, Path]]:
    """What becomes of each file. One that is `left` belongs to someone else."""
    journal = _Journal(environment)
    for path, text in planned(environment).items():
        if _holds(path, text):
            journal.record(path, text)
            yield "unchanged", path
        elif os.path.lexists(path) and not journal.owns(path):
            yield "left", path
        else:
            path.unlink(missing_ok=True)
            journal.record(path, text)
            _write(path, text)
            yield "wrote", path
    compileall.compile_dir(environment.home, quiet=2)  # other users of the environment may be unable to


def unlink(environment: Environment) -> Iterator[tuple[Outcome, Path]]:
    """What becomes of each file. One that is `left` has been changed or replaced since it was written."""
    journal = _Journal(environment)
    for path in sorted(journal.files, key=lambda path: path != environment.switch):
        # Whatever it says now, a switch without its hook would make every start of Python complain.
        if journal.owns(path) or (path == environment.switch and path.exists()):
            path.unlink()
            yield "removed", path
        elif os.path.lexists(path):
            yield "left", path
    shutil.rmtree(environment.home / "__pycache__", ignore_errors=True)
    journal.path.unlink(missing_ok=True)
    for folder in sorted([*journal.folders, environment.home], reverse=True):
        with contextlib.suppress(OSError):  # something else has moved in
            folder.rmdir()


class _Journal:
    """Its paths are relative, so that a copy of an environment never reaches into the original."""

    def __init__(self, environment: Environment) -> None:
        self.path = environment.home / "journal.json"
        self._root = environment.prefix
        try:
            saved = json.loads(self.path.read_bytes()) if self.path.exists() else {"files": {}, "folders": []}
            self.files: dict[Path, str] = {self._root / name: text for name, text in saved["files"].items()}
            self.folders: set[Path] = {self._root / name for name in saved["folders"]}
        except (ValueError, LookupError, TypeError):
            raise EmberlineError(f"{self.path} is damaged. Delete it, and run `emberline link` again.") from None

    def owns(self, path: Path) -> bool:
        return path in self.files and _holds(path, self.files[path])

    def record(self, path: Path, text: str) -> None:
        if self.files.get(path) == text and path.parent.exists():
            return
        self.files[path] = text
        self.folders.update(folder for folder in path.parents if not folder.exists())
        files = {os.path.relpath(each, self._root): written for each, written in self.files.items()}
        folders = sorted(os.path.relpath(folder, self._root) for folder in self.folders)
        _write(self.path, json.dumps({"files": files, "folders": folders}, indent=1))


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and not path.is_symlink() and path.read_bytes() == os.fsencode(text)


def _write(path: Path, text: str) -> None:
    """Whole or not at all, as other processes may be starting."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.touch(0o777 if text.startswith("#!") else 0o666)
        draft.write_bytes(os.fsencode(text))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
