"""Finds whole lines in a stream of bytes, and decides which split each line belongs to.

A split passes over everything up to the first line ending in it (unless it is the file's first), and reads on through
the first line ending after it. Both edges are found by one search that sees only the bytes from the edge on. So
neighbours always agree, and each line is read exactly once wherever the cuts fall.
"""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from itertools import chain

from emberline.config.files import MAX_LINE_LENGTH, RECORD_DELIMITER
from emberline.config.setting import Settings


class Lines:
    """Lines that end in LF, CRLF or CR, or else records that end in `delimiter`.

    One that has `too_long` bytes or more, with its ending, is passed over, and is never all in memory.
    """

    def __init__(self, delimiter: bytes | None = None, too_long: int | None = None) -> None:
        self.delimiter = delimiter
        self.too_long = too_long

    @classmethod
    def configured(cls, settings: Settings) -> Lines:
        # Read raw, because parsing a setting strips its white space.
        return cls(settings.raw.get(RECORD_DELIMITER.key, "").encode() or None, settings[MAX_LINE_LENGTH])

    def of_split(
        self, owned: Iterable[bytes], following: Iterable[bytes], is_first: bool
    ) -> Iterator[tuple[int, bytes]]:
        """Blocks of whole lines, each with its offset from the start of `owned`."""
        blocks: Iterator[bytes] = chain(owned, (before for before, _ in self._to_first_ending(iter(following))))
        offset, rest = 0, b""
        if not is_first:
            for before, rest in self._to_first_ending(blocks):  # noqa: B007
                offset += len(before)
        if self.too_long is not None:
            yield from self._short_lines(chain([rest], blocks), offset, self.too_long)
            return
        for block in self._whole(chain([rest], blocks)):
            yield offset, block
            offset += len(block)

    def split_bytes(self, block: bytes) -> list[bytes]:
        if not self.delimiter:
            return block.splitlines()
        lines = block.split(self.delimiter)
        return lines if lines[-1] else lines[:-1]

    def lengths(self, block: bytes) -> Iterable[int]:
        """Of each line with its ending."""
        if self.delimiter:
            return [len(line) + len(self.delimiter) for line in self.split_bytes(block)]
        return map(len, block.splitlines(keepends=True))

    def _to_first_ending(self, blocks: Iterator[bytes]) -> Iterator[tuple[bytes, bytes]]:
        """Takes blocks up to the one in which the first line ends, dividing each into before and after that."""
        search = re.compile(self._ending_pattern(), re.DOTALL).search
        carried = b""
        for block in blocks:
            window = carried + block
            if ending := search(window):
                cut = ending.end() - len(carried)
                yield block[:cut], block[cut:]
                return
            yield block, b""
            carried = window[-2 * len(self.delimiter or b"\n") :]

    def _ending_pattern(self) -> bytes:
        if not (delimiter := self.delimiter):
            return rb"\n|\r\n|\r(?!\Z)"  # a CR that ends the window may yet be followed by LF
        # A delimiter that can overlap itself, such as a blank line, is known to be one only where none overlaps it.
        overlaps = [delimiter[:shift] for shift in range(1, len(delimiter)) if delimiter.startswith(delimiter[shift:])]
        guards = b"".join(b"(?<=.{%d})(?<!%s)" % (len(start), re.escape(start)) for start in overlaps)
        return guards + re.escape(delimiter)

    def _short_lines(self, blocks: Iterable[bytes], offset: int, too_long: int) -> Iterator[tuple[int, bytes]]:
        """The stretches between long lines. Of the line that is not yet whole, only enough is held to show it long."""
        enough = too_long + len(BOM_UTF8) + len(self.delimiter or b"")
        held = b""
        for block in chain(blocks, [None]):
            held += block or b""
            mark = len(BOM_UTF8) if offset == 0 and held.startswith(BOM_UTF8) else 0
            start = position = 0
            for length in self.lengths(held):
                end = min(position + length, len(held))
                if end == len(held) and block is not None:
                    break
                if end - max(position, mark) >= too_long:
                    if start < position:
                        yield offset + start, held[start:position]
                    start = end
                position = end
            if start < position:
                yield offset + start, held[start:position]
            if len(held) - position > enough:
                position = len(held) - enough
            held, offset = held[position:], offset + position

    def _whole(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """The same bytes, cut only where a line ends."""
        if self.delimiter:
            return self._whole_records(blocks, self.delimiter)
        return self._whole_lines(blocks)

    @staticmethod
    def _whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
        held: list[bytes | memoryview] = []
        for block in blocks:
            after_lf = block.rfind(b"\n") + 1
            if cut := max(after_lf, block.rfind(b"\r", after_lf, -1) + 1):
                yield b"".join([*held, memoryview(block)[:cut]])
                held.clear()
            held.append(block[cut:])
        if any(held):
            yield b"".join(held)

    @staticmethod
    def _whole_records(blocks: Iterable[bytes], delimiter: bytes) -> Iterator[bytes]:
        held = bytearray()
        for block in blocks:
            held += block
            if held.find(delimiter, max(len(held) - len(block) - len(delimiter), 0)) >= 0:
                cut = len(held) - len(held.split(delimiter)[-1])
                yield bytes(memoryview(held)[:cut])
                del held[:cut]
        if held:
            yield bytes(held)
