"""Text files. Whole blocks are checked and split at once, so no Python code runs per line."""

from __future__ import annotations

from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate

from emberline.filesystems import uri
from emberline.formats.blocks import sliced
from emberline.formats.compression import BZIP2, codec_of
from emberline.formats.encoding import Decoding, choose_decoding, refuse_archive
from emberline.formats.input import InputFile
from emberline.formats.lines import Lines
from emberline.records.batch import Batch, Strings, items_of
from emberline.records.lines import TextLines


def read_lines(lines: Lines, encoding: str | None, file: InputFile) -> Iterator[TextLines]:
    return (text for _, _, text in _decoded_blocks(lines, encoding, file))


def read_raw_lines(lines: Lines, file: InputFile) -> Iterator[list[bytes]]:
    return (lines.split_bytes(block[skip:]) for _, block, skip in _line_blocks(lines, file))


def read_offsets_and_lines(lines: Lines, file: InputFile) -> Iterator[list[tuple[int, str]]]:
    for offset, block, text in _decoded_blocks(lines, None, file):
        yield list(zip(accumulate(lines.lengths(block), initial=offset), text, strict=False))


def read_keys_and_values(lines: Lines, separator: str, file: InputFile) -> Iterator[list[tuple[str, ...]]]:
    for batch in read_lines(lines, None, file):
        yield [line.partition(separator)[::2] for line in batch]


def read_whole_text(encoding: str | None, file: InputFile) -> Iterator[list[tuple[str, str]]]:
    data = b"".join(_content(file))
    yield [(uri(file.split.path), choose_decoding(data, encoding).decode(data, 0))]


def read_whole_raw_text(file: InputFile) -> Iterator[list[tuple[str, bytes]]]:
    yield [(uri(file.split.path), b"".join(_content(file)))]


def encode_lines(batches: Iterable[Batch], join: Callable[[Strings], bytes | None] | None = None) -> Iterator[bytes]:
    """A line for each record: a string in UTF-8, or bytes as they are. `join` may do that for a typed column."""
    for batch in filter(None, batches):
        if join is not None and isinstance(batch, Strings) and (joined := join(batch)):
            yield joined
            continue
        lines = items_of(batch)
        try:
            data = "\n".join(lines).encode()
        except TypeError:
            data = b"\n".join([line.encode() if isinstance(line, str) else line for line in lines])
        yield data + b"\n"


def _decoded_blocks(lines: Lines, encoding: str | None, file: InputFile) -> Iterator[tuple[int, bytes, TextLines]]:
    head = next(_content(file), b"")
    refuse_archive(head)
    decoding = choose_decoding(head, encoding)
    if decoding.is_bytewise:
        blocks = _line_blocks(lines, file)
    elif file.split.start == 0:
        # A cut could fall inside a character, so the first split takes the whole file.
        blocks = _marking_bom(lines.of_split(decoding.to_utf8(_content(file)), (), is_first=True), 0)
        decoding = Decoding("utf-8", strict=True)
    else:
        return
    is_plain = codec_of(file.split.path) is None
    for offset, block, skip in blocks:
        yield (
            offset,
            block,
            TextLines(decoding.as_utf8(block[skip:], offset + skip if is_plain else None), lines.delimiter),
        )


def _line_blocks(lines: Lines, file: InputFile) -> Iterator[tuple[int, bytes, int]]:
    path, start, end, size = file.split
    codec = codec_of(path)
    if codec is None:
        owned, following = file.blocks(start, end), file.blocks(end)
    elif codec is BZIP2:
        from emberline.formats.bzip2 import decompress_blocks

        owned, following = sliced(decompress_blocks(file, start, end)), sliced(decompress_blocks(file, end, size))
    else:
        owned, following = _content(file), iter(())
    return _marking_bom(lines.of_split(owned, following, is_first=start == 0), start)


def _marking_bom(blocks: Iterable[tuple[int, bytes]], start: int) -> Iterator[tuple[int, bytes, int]]:
    """Each block's offset in the file, its bytes, and how many of them are a byte-order mark."""
    for offset, block in blocks:
        yield start + offset, block, len(BOM_UTF8) if start + offset == 0 and block.startswith(BOM_UTF8) else 0


def _content(file: InputFile) -> Iterator[bytes]:
    codec = codec_of(file.split.path)
    return codec.decompress(file.blocks()) if codec else file.blocks()
