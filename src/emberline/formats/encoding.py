"""Decides how a text file's bytes become characters.

A byte-order mark settles it. Failing that, the encoding that the user gave does. Failing that, the file is UTF-8 with
bad bytes replaced, as in Spark; but one that is plainly something else is refused, because every line would be noise.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from emberline.formats.blocks import FormatError

_WIDE_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_ARCHIVES = {
    b"\x1f\x8b\x08": "is gzip data. Give it a name that ends in .gz",
    b"\x28\xb5\x2f\xfd": "is zstd data. Give it a name that ends in .zst",
    **{b"BZh%d1AY&SY" % level: "is bzip2 data. Give it a name that ends in .bz2" for level in range(1, 10)},
    b"\xfd7zXZ\x00": "is xz data. Unpack it, or pack it with gzip, bzip2 or zstd",
    b"PK\x03\x04": "is a zip archive (as .xlsx and .docx files are). Unpack it, or read it with binaryFiles",
}
_SAMPLE_BYTES = 1024


class Decoding(NamedTuple):
    name: str
    strict: bool

    @property
    def is_bytewise(self) -> bool:
        """Whether lines can be found in the bytes, and each decoded alone."""
        if self.name == "utf-8":
            return True
        has_shift_states = self.name.startswith(("iso2022", "utf-7", "hz"))
        return not has_shift_states and "\r\n".encode(self.name) == b"\r\n"

    def decode(self, data: bytes, offset: int | None = None) -> str:
        """`offset` is where `data` starts in the file, if that is known."""
        try:
            return data.decode(self.name)
        except UnicodeError as error:
            if self.strict:
                raise self._refusal(error, offset) from None
        # Java makes one replacement character of an encoded surrogate, where Python would make three.
        return re.sub(rb"\xed[\xa0-\xbf][\x80-\xbf]?", b"\xff", data).decode(errors="replace")

    def as_utf8(self, data: bytes, offset: int | None) -> bytes:
        """Valid UTF-8 for what `decode` gives."""
        return data if self.name == "utf-8" and data.isascii() else self.decode(data, offset).encode()

    def to_utf8(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        try:
            for text in codecs.iterdecode(blocks, self.name):
                yield text.encode()
        except UnicodeError as error:
            raise self._refusal(error, None) from None

    def _refusal(self, error: UnicodeError, offset: int | None) -> FormatError:
        detail = str(error)
        if isinstance(error, UnicodeDecodeError):
            place = "" if offset is None else f" at byte {offset + error.start}"
            detail = f"{error.reason}{place}, in {error.object[max(error.start - 20, 0) : error.end + 10]!r}"
        return FormatError(f"is not valid {self.name}: {detail}. It is damaged, or needs another `encoding`")


def canonical(encoding: str) -> str:
    """Python's own name for a text encoding."""
    try:
        "a".encode(encoding)
    except LookupError:
        raise LookupError(
            f"{encoding!r} is not a text encoding that Python knows. Try 'utf-8', 'cp1252', 'latin-1' or 'utf-16'."
        ) from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def choose_decoding(head: bytes, asked: str | None) -> Decoding:
    """For a file that starts with `head`. `asked` is a canonical name."""
    if head.startswith(codecs.BOM_UTF8):
        return Decoding("utf-8", strict=asked is not None)
    for mark, name in _WIDE_MARKS:
        if head.startswith(mark):
            return Decoding(name, strict=True)
    if asked in ("utf-16", "utf-32") and head:
        raise FormatError(f"has no byte-order mark. If it is {asked}, pass encoding='{asked}-le' or '{asked}-be'")
    if asked:
        return Decoding(asked, strict=True)
    if guess := _unmarked_wide(head[:_SAMPLE_BYTES]):
        raise FormatError(
            f"looks like {guess.upper()} text with no byte-order mark. Pass encoding='{guess}' to read it so, or "
            "encoding='utf-8' if its zero bytes are meant"
        )
    return Decoding("utf-8", strict=False)


def refuse_archive(head: bytes) -> None:
    """Stops a file that would be read as text only because its name does not say that it is compressed."""
    for start, remedy in _ARCHIVES.items():
        if head.startswith(start):
            raise FormatError(remedy)


def _unmarked_wide(sample: bytes) -> str | None:
    """The wide encoding in which `sample` is text with no NUL in it, and is mostly ASCII or has a line ending."""
    if b"\0" not in sample or len(sample) < 4:
        return None
    for name in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        try:
            text = codecs.getincrementaldecoder(name)().decode(sample)
        except UnicodeError:
            continue
        mostly_ascii = 3 * len(text.encode("ascii", "ignore")) > 2 * len(text)
        owns_the_endings = 2 * text.count("\n") > sample.count(b"\n") and not _reads_as_utf8(sample)
        if "\0" not in text and (mostly_ascii or owns_the_endings):
            return name
    return None


def _reads_as_utf8(sample: bytes) -> bool:
    """NULs aside, because fixed-width exports pad their lines with them."""
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(sample)
    return re.search(r"[\x01-\x08\x0e-\x1a\ufffd]", text) is None
