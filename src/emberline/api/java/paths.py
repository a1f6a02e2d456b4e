"""`java.net.URI`, and the part of Hadoop's `Path` that is only text."""

from __future__ import annotations

import posixpath
import re
from functools import total_ordering
from typing import Self
from urllib.parse import quote, unquote

from emberline.api.placeholders import Partial
from emberline.errors import IllegalArgumentException

_PARTS = re.compile(r"(?:([A-Za-z][A-Za-z0-9+.-]*):(?=/))?(?://([^/]+)|//(?=/))?(.*)", re.DOTALL)
_UNQUOTED = re.compile(r"[^\w/:@!$&'()*+,;=.~-]")


@total_ordering
class _Value(Partial):
    """Known by its text."""

    def toString(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and str(other) == str(self)

    equals = __eq__

    def __lt__(self, other: Self) -> bool:
        return str(self) < str(other)

    def __hash__(self) -> int:
        return hash(str(self))


class URI(_Value):
    """Its path is held unescaped."""

    def __init__(self, scheme: str, authority: str, path: str, text: str = "") -> None:
        self.parts = scheme, authority, path
        self._text = text or _spelled(scheme, authority, _UNQUOTED.sub(lambda found: quote(found[0]), path))

    @classmethod
    def parse(cls, text: str) -> URI:
        scheme, authority, path = _PARTS.findall(text)[0]
        return cls(scheme, authority, unquote(path), text)

    def getScheme(self) -> str | None:
        return self.parts[0] or None

    def getAuthority(self) -> str | None:
        return self.parts[1] or None

    def getHost(self) -> str | None:
        return re.sub(r"^.*@|:\d+$", "", self.parts[1]) or None

    def getPort(self) -> int:
        return int(port[1]) if (port := re.search(r":(\d+)$", self.parts[1])) else -1

    def getPath(self) -> str:
        return self.parts[2]

    def __str__(self) -> str:
        return self._text


class PurePath(_Value):
    """`Path(text)`, `Path(uri)` or `Path(parent, child)`. Nothing in its text is an escape."""

    def __init__(self, path: str | URI | PurePath, child: str | PurePath | None = None) -> None:
        scheme, authority, rest = _parts(path)
        if child is not None:
            own_scheme, own_authority, own_rest = _parts(child)
            if own_scheme or own_authority:
                scheme, authority, rest = own_scheme or scheme, own_authority, own_rest
            else:
                rest = posixpath.join(rest or "/" * bool(authority), own_rest)
        rest = rest and posixpath.normpath(re.sub("/+", "/", rest))
        self.parts: tuple[str, str, str] = scheme, authority, "" if rest == "." else rest

    def getName(self) -> str:
        return posixpath.basename(self.parts[2])

    def getParent(self) -> Self | None:
        scheme, authority, rest = self.parts
        return None if rest in ("", "/") else type(self)(URI(scheme, authority, posixpath.dirname(rest)))

    def suffix(self, suffix: str) -> Self:
        scheme, authority, rest = self.parts
        return type(self)(URI(scheme, authority, rest + suffix))

    def depth(self) -> int:
        return self.parts[2].rstrip("/").count("/")

    def isAbsolute(self) -> bool:
        return self.parts[2].startswith("/")

    def isRoot(self) -> bool:
        return self.getParent() is None

    def toUri(self) -> URI:
        return URI(*self.parts)

    def __str__(self) -> str:
        return _spelled(*self.parts)


def _parts(path: object) -> tuple[str, str, str]:
    if isinstance(path, URI | PurePath):
        return path.parts
    if not isinstance(path, str):
        raise TypeError(f"A Path is made from a string, a URI or another Path, not from {type(path).__name__}.")
    if not path:
        raise IllegalArgumentException("A Path cannot be made from an empty string.")
    scheme, authority, rest = _PARTS.findall(path)[0]
    return scheme, authority, rest


def _spelled(scheme: str, authority: str, path: str) -> str:
    return (scheme and f"{scheme}:") + (authority and f"//{authority}") + path
