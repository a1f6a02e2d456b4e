"""Reads Java properties files, such as `spark-defaults.conf`, as Spark does: in UTF-8, with the values trimmed.

The `javaproperties` package would do, but it imports an XML parser and an HTTP client, and this runs at start-up.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from emberline.errors import SettingError

_BLANK = " \t\f"  # all that Java takes for white space here
_ENTRY = re.compile(rf"((?:\\.|[^{_BLANK}=:\\])*+)[{_BLANK}]*[=:]?[{_BLANK}]*(.*)")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))")
_ESCAPED = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
_TRIMMED = "".join(chr(code) for code in range(33) if chr(code) not in "\r\n")  # a line break may be a delimiter
_NOT_UTF8 = re.compile("[\0\udc80-\udcff]")


def read_properties(path: str) -> dict[str, str]:
    """A key, then a space, `=` or `:`, then the value. A final backslash continues a line."""
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:  # a comment may be in any encoding
            return dict(_entry(line, f"{path}, line {number}") for number, line in _logical_lines(file))
    except OSError as error:
        raise SettingError(f"cannot read the properties file {path}: {error.strerror}.") from None


def _logical_lines(lines: Iterator[str]) -> Iterator[tuple[int, str]]:
    """Each entry, with the number of its first line."""
    parts: list[str] = []
    first = 0
    for number, raw in enumerate(lines, 1):
        line = raw.removesuffix("\n").lstrip(_BLANK)
        if not parts:
            if line in ("", "\\") or line[0] in "#!":
                continue
            first = number
        continued = (len(line) - len(line.rstrip("\\"))) % 2
        parts.append(line[:-1] if continued else line)
        if not continued:
            yield first, "".join(parts)
            parts = []
    if parts:
        yield first, "".join(parts)


def _entry(line: str, place: str) -> tuple[str, str]:
    if _NOT_UTF8.search(line):
        raise SettingError(f"{place} is not UTF-8 text. Save the file as UTF-8.")
    key, value = (_unescape(part, place) for part in _ENTRY.findall(line)[0])
    return key, value.strip(_TRIMMED)


def _unescape(text: str, place: str) -> str:
    def character(match: re.Match[str]) -> str:
        if match[2] == "u":
            raise SettingError(f"{place} has \\u without four hex digits after it. Write a backslash as \\\\.")
        return chr(int(match[1], 16)) if match[1] else _ESCAPED.get(match[2], match[2])

    # Java spells a character beyond U+FFFF as two escapes.
    return _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
