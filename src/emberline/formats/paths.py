"""Which files an input path names.

The rules are Hadoop's, with one addition: a name that exists as written means itself, whatever commas, brackets or
braces it holds. Listings are sorted, so that a folder's order does not depend on its file system.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from emberline.config import files
from emberline.config.setting import Settings
from emberline.errors import InputError
from emberline.filesystems import Entry, FileSystem, filesystem_of, is_local, join, qualified, uri
from emberline.filesystems.paths import is_http
from emberline.formats.input import shown, warn

_WILDCARDS = frozenset("*?[\\")
_HIDDEN = ("_", ".")


def list_inputs(spec: str, working_folder: str, settings: Settings, *, skip_subfolders: bool = False) -> list[Entry]:
    """The files named by a comma list of files, folders and patterns, in the order in which they are read."""
    skip_subfolders = skip_subfolders or settings[files.IGNORE_SUBFOLDERS]
    found: list[Entry] = []
    try:
        for path in _members(spec, working_folder, settings):
            fs = filesystem_of(path, settings)
            for entry in _visible_matches(fs, path, settings):
                if entry.is_folder:
                    found += _files_in(fs, entry.path, settings[files.RECURSIVE], skip_subfolders)
                else:
                    found.append(entry)
    except OSError as error:
        problem = f"Cannot list the input {shown(error.filename or spec)}: {error.strerror or error}."
        raise InputError(problem) from error
    return found


def _members(spec: str, folder: str, settings: Settings) -> list[str]:
    whole = qualified(spec, settings, folder)
    members = [qualified(member, settings, folder) for member in _split_commas(spec) if member]
    if members == [whole]:
        return members
    try:
        is_one_name = filesystem_of(whole, settings).stat(whole) is not None
    except OSError:  # a long list is longer than any name may be
        is_one_name = False
    return [whole] if is_one_name or not members else members


def glob(fs: FileSystem, path: str) -> list[Entry]:
    """What a qualified path or pattern matches, hidden or not."""
    if literal := fs.stat(path):
        return [literal]
    patterns = _expand_braces(path)
    if is_http(path):  # there is nothing to list, and `?` starts a query
        return sorted(filter(None, map(fs.stat, set(patterns) - {path})))
    return sorted({entry.path: entry for pattern in patterns for entry in _glob(fs, pattern)}.values())


def _visible_matches(fs: FileSystem, path: str, settings: Settings) -> list[Entry]:
    matches = glob(fs, path)
    if visible := [entry for entry in matches if not entry.name.startswith(_HIDDEN)]:
        return visible
    if matches:
        problem = (
            f"Input path does not exist: {uri(path)} is hidden, as is every name that starts with '_' or '.'. "
            "Rename it to read it."
        )
    elif (_WILDCARDS.intersection(path) and not is_http(path)) or "{" in path:
        problem = f"Input Pattern {uri(path)} matches 0 files."
    else:
        problem = f"Input path does not exist: {uri(path)}{_hint(path)}"
    if not settings[files.IGNORE_MISSING]:
        raise InputError(shown(problem))
    warn(problem, files.IGNORE_MISSING)
    return []


def _hint(path: str) -> str:
    if "/~/" in path:
        return " ('~' is not expanded: use os.path.expanduser)"
    if "/ " in path:
        return " (a space after a comma is part of the next name)"
    return ""


def _files_in(fs: FileSystem, folder: str, recursive: bool, skip_subfolders: bool) -> Iterator[Entry]:
    for entry in fs.list(folder):
        if entry.name.startswith(_HIDDEN):
            continue
        if not entry.is_folder:
            yield entry
        elif recursive:
            yield from _files_in(fs, entry.path, recursive, skip_subfolders)
        elif not skip_subfolders:
            raise InputError(
                f"Not a file: {uri(entry.path)} is a folder inside the input folder. Read {join(folder, '*')} to go "
                f"one level down, or set {files.RECURSIVE.key}=true to go all the way."
            )


def _glob(fs: FileSystem, pattern: str) -> list[Entry]:
    parts = pattern.split("/")
    root_parts = 1 if is_local(pattern) else 3
    level = [Entry("/".join(parts[:root_parts]) or "/", 0, True)]
    names = parts[root_parts:]
    # Folders above the first wildcard are not looked at: an object store may allow nothing there.
    while len(names) > 1 and not _WILDCARDS.intersection(names[0]):
        level = [Entry(join(level[0].path, names.pop(0)), 0, True)]
    for name in filter(None, names):
        level = [child for entry in level if entry.is_folder for child in _children(fs, entry.path, name)]
    return level if names else []


def _children(fs: FileSystem, folder: str, name: str) -> list[Entry]:
    if literal := fs.stat(join(folder, name)):
        return [literal]
    if not _WILDCARDS.intersection(name):
        return []
    matches = _wildcard_regex(name).fullmatch
    try:
        return [entry for entry in fs.list(folder) if matches(entry.name)]
    except (FileNotFoundError, NotADirectoryError):
        return []


def _wildcard_regex(name: str) -> re.Pattern[str]:
    def translate(token: re.Match[str]) -> str:
        if token["set"]:
            members = (char if char == "-" else re.escape(char[-1]) for char in re.findall(r"\\.|.", token["set"]))
            return "[" + "^" * len(token["not"]) + "".join(members) + "]"
        return {"?": ".", "*": ".*"}.get(token[0][0]) or re.escape(token[0][-1])

    try:
        return re.compile(re.sub(r"(?s)\[(?P<not>[!^]?)(?P<set>(?:\\.|[^]])+)]|\*+|\\.|.", translate, name), re.DOTALL)
    except re.error as error:
        raise InputError(f"Illegal file pattern {name!r}: {error.msg}.") from None


def _expand_braces(pattern: str) -> list[str]:
    opened = None
    for index, char, depth in _punctuation(pattern):
        if char == "{" and depth == 0:
            opened = index
        elif char == "}" and depth == 0 and opened is not None:
            before, choices, after = pattern[:opened], pattern[opened + 1 : index], pattern[index + 1 :]
            return [path for choice in _split_commas(choices) for path in _expand_braces(before + choice + after)]
    return [pattern]


def _split_commas(text: str) -> list[str]:
    cuts = [index for index, char, depth in _punctuation(text) if char == "," and depth == 0]
    return [text[start + 1 : end] for start, end in zip([-1, *cuts], [*cuts, len(text)], strict=True)]


def _punctuation(text: str) -> Iterator[tuple[int, str, int]]:
    """Each brace and comma that is not escaped, with the number of braces around it."""
    depth = 0
    for token in re.finditer(r"\\.|[{},]", text):
        if token[0] == "}":
            depth = max(depth - 1, 0)
        yield token.start(), token[0], depth
        if token[0] == "{":
            depth += 1
