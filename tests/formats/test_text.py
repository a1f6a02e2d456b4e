import bz2
import gzip
import random
import re
import tracemalloc
from functools import partial
from itertools import accumulate, chain, repeat

import pytest

from emberline.config.setting import Settings
from emberline.errors import InputError
from emberline.events.values import TaskMetrics
from emberline.formats.compression import CODECS
from emberline.formats.encoding import canonical
from emberline.formats.input import read_splits
from emberline.formats.lines import Lines
from emberline.formats.splits import Split
from emberline.formats.text import encode_lines, read_offsets_and_lines, read_raw_lines, read_whole_text
from emberline.records.lines import TextLines
from tests.formats.reading import by_split, read, text

NUMBERS = [str(random.Random(seed).getrandbits(60)) for seed in range(20_000)]
NUMBER_BYTES = "\n".join(NUMBERS).encode() + b"\n"


def in_random_blocks(data, rng):
    cuts = sorted(rng.sample(range(1, len(data)), rng.randrange(len(data)))) if data else []
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True) if start < end]


@pytest.mark.parametrize("delimiter", [None, b"\n", b"ab", b"\n\n", b"aba", b"aaa", b"\r\n\r\n"])
def test_each_line_is_read_once_wherever_splits_and_blocks_are_cut(delimiter):
    rng, lines = random.Random(7), Lines(delimiter)
    for _ in range(600):
        data = b"".join(rng.choices([b"a", b"b", b"\r", b"\n", delimiter or b"\r\n"], k=rng.randint(1, 14)))
        expected = re.split(re.escape(delimiter) if delimiter else rb"\r\n|\r|\n", data)
        found, start = [], 0
        for owned in in_random_blocks(data, rng):
            following = in_random_blocks(data[start + len(owned) :], rng)
            for offset, block in lines.of_split(in_random_blocks(owned, rng), following, start == 0):
                assert data.startswith(block, start + offset)
                assert len(TextLines(block, delimiter)) == len(lines.split_bytes(block))
                assert list(TextLines(block, delimiter)) == [line.decode() for line in lines.split_bytes(block)]
                found += lines.split_bytes(block)
            start += len(owned)
        assert found == (expected if expected[-1] else expected[:-1]), data


def test_a_line_that_starts_on_a_cut_goes_to_the_earlier_split(tmp_path):
    assert by_split(text(), tmp_path / "f", b"aa\nbb\ncc\n", [3]) == [["aa", "bb"], ["cc"]]


def test_a_line_longer_than_many_blocks(tmp_path):
    long = "é" * 500_000
    assert read(text(), tmp_path / "f", f"a\n{long}\r\nb".encode(), [5, 400_000]) == ["a", long, "b"]


def test_offsets_count_bytes_with_the_mark_and_the_endings(tmp_path):
    reader = partial(read_offsets_and_lines, Lines())
    assert read(reader, tmp_path / "f", "\ufeffé\r\nb\rc".encode(), [4]) == [(0, "é"), (7, "b"), (9, "c")]


@pytest.mark.parametrize(
    ("data", "lines"),
    [
        (b"\xef\xbb\xbfid\r\n\xef\xbb\xbfx\r\n", ["id", "\ufeffx"]),
        ("a\x0bb\x0cc\x85d\u2028e\x00f\n".encode(), ["a\x0bb\x0cc\x85d\u2028e\x00f"]),
        (b"caf\xe9\n\xed\xa0\x80\n", ["caf\ufffd", "\ufffd"]),
        (b"one\n\0two\nthree\n", ["one", "\0two", "three"]),
        (b"abcd\0\nefgh\0\n", ["abcd\0", "efgh\0"]),
        (b"\n", [""]),
    ],
)
def test_default_decoding(tmp_path, data, lines):
    assert read(text(), tmp_path / "f", data) == lines


def test_raw_lines_keep_their_bytes(tmp_path):
    reader = partial(read_raw_lines, Lines())
    assert read(reader, tmp_path / "f", b"\xef\xbb\xbfcaf\xe9\r\n\x0c\n") == [b"caf\xe9", b"\x0c"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("lines", [["plain", "words"], ["上海", "東京", "Ċ😀"]])
def test_wide_text_is_read_or_named(tmp_path, encoding, lines):
    content = "".join(line + "\r\n" for line in lines)
    marked, unmarked = ("\ufeff" + content).encode(encoding), content.encode(encoding)
    assert read(text(), tmp_path / "f", marked, [3, 9]) == lines
    assert read(text("cp1252"), tmp_path / "f.gz", gzip.compress(marked)) == lines
    assert read(partial(read_whole_text, None), tmp_path / "f", marked)[0][1] == content
    assert read(text(encoding), tmp_path / "f", unmarked, [3, 9]) == lines
    with pytest.raises(InputError, match=f"/f looks like .* encoding='{encoding}'"):
        read(text(), tmp_path / "f", unmarked)
    with pytest.raises(InputError, match="/f is not valid utf-"):
        read(text(), tmp_path / "f", marked[:-1])


@pytest.mark.parametrize(
    ("encoding", "word"), [("Windows-1252", "café €"), ("sjis", "表示"), ("iso2022_jp", "表示"), ("cp037", "café")]
)
def test_encoding_option(tmp_path, encoding, word):
    assert read(text(canonical(encoding)), tmp_path / "f", f"{word}\n{word}\n".encode(encoding), [2]) == [word, word]


def test_bytes_that_are_not_in_the_encoding_asked_for_are_located(tmp_path):
    with pytest.raises(InputError, match=r"/f is not valid utf-8: .* at byte 9"):
        read(text(canonical("utf-8-sig")), tmp_path / "f", b"first\ncaf\xe9\n", [2])


@pytest.mark.parametrize("name", ["utf8x", "base64"])
def test_unknown_encoding(name):
    with pytest.raises(LookupError, match=name):
        canonical(name)


def test_compressed_file_without_its_suffix_is_named(tmp_path):
    with pytest.raises(InputError, match=r"/f is gzip data.*\.gz"):
        read(text(), tmp_path / "f", gzip.compress(b"a\n"))


@pytest.mark.parametrize("codec", CODECS, ids=lambda codec: codec.name)
def test_codecs_read_joined_streams_and_name_cut_ones(tmp_path, codec):
    path = tmp_path / ("f" + codec.suffix)
    packed = b"".join(codec.compress([NUMBER_BYTES]))
    assert read(text(), path, packed + b"".join(codec.compress([])) + packed) == NUMBERS * 2
    for damaged in (packed[:-3], packed[: len(packed) // 2], packed[:2], b"plain text\n", packed + b"plain text\n"):
        with pytest.raises(InputError, match=re.escape(path.name)):
            read(text(), path, damaged)


def test_bzip2_is_split_at_its_blocks(tmp_path):
    data = bz2.compress(NUMBER_BYTES[:250_001], 1) + bz2.compress(NUMBER_BYTES[250_001:], 1)
    splits = by_split(text(), tmp_path / "f.bz2", data, [1, 4, 5, *range(20_000, len(data), 20_000)])
    assert [line for split in splits for line in split] == NUMBERS
    assert sum(map(bool, splits)) == 5


@pytest.mark.parametrize("stream", [0, 1])
def test_bzip2_block_that_lost_its_marker_is_not_passed_over(tmp_path, stream):
    streams = [bz2.compress(b"a\n"), bz2.compress(b"b\n")]
    streams[stream] = streams[stream].replace(b"1AY&SY", b"1AY?SY")
    with pytest.raises(InputError, match=r"f\.bz2 is .*damaged"):
        read(text(), tmp_path / "f.bz2", b"".join(streams))


def test_ignoring_corrupt_files_keeps_what_came_before_and_warns(tmp_path, caplog):
    data = gzip.compress(b"a\nb\n") + b"noise"
    assert read(text(), tmp_path / "f.gz", data, settings={"spark.files.ignoreCorruptFiles": "true"}) == ["a", "b"]
    assert "f.gz is damaged" in caplog.text


def test_file_that_changed_after_it_was_listed(tmp_path):
    def run(settings=None):
        return list(read_splits(text(), [Split(str(tmp_path / "f"), 0, 9, 9)], Settings(settings), TaskMetrics()))

    with pytest.raises(InputError, match=r"/f was there when the driver listed it.*only the driver's host"):
        run()
    assert run({"spark.files.ignoreMissingFiles": "true"}) == []
    (tmp_path / "f").write_text("short\n")
    with pytest.raises(InputError, match="/f is shorter than the 9 bytes"):
        run()


def test_metrics_count_each_byte_and_line_once(tmp_path):
    metrics = TaskMetrics()
    read(text(), tmp_path / "f", NUMBER_BYTES, [1000, 200_000], metrics=metrics)
    assert (metrics.input_bytes, metrics.input_records) == (len(NUMBER_BYTES), len(NUMBERS))


def test_records_become_lines():
    chunks = [["é", ""], [], [b"\xff", "a"]]
    assert b"".join(encode_lines(chunks)) == b"\xc3\xa9\n\n\xff\na\n"


@pytest.mark.parametrize("delimiter", [None, b"ab", b"\n\n"])
def test_long_lines_are_passed_over_wherever_blocks_and_splits_end(delimiter):
    rng = random.Random(7)
    for _ in range(300):
        data = b"".join(rng.choices([b"x", b"xxxxxxxxx", b"a", b"b", b"\n", b"\r"], k=rng.randrange(25)))
        ending = re.escape(delimiter) if delimiter else rb"\r\n|\r|\n"
        found = re.finditer(rb"(?s)(.*?)(?:%s|\Z)" % ending, data)
        expected = [(line.start(), line[1]) for line in found if 0 < len(line[0]) < 6]
        lines, cut, read_back = Lines(delimiter, too_long=6), rng.randint(min(1, len(data)), len(data)), []
        for start, end in ((0, cut), (cut, len(data))) if cut < len(data) else ((0, cut),):
            owned, following = in_random_blocks(data[start:end], rng), in_random_blocks(data[end:], rng)
            for offset, block in lines.of_split(owned, following, is_first=start == 0):
                offsets = accumulate(lines.lengths(block), initial=start + offset)
                read_back += zip(offsets, lines.split_bytes(block), strict=False)
        assert read_back == expected, data


def test_a_line_that_is_too_long_is_never_all_in_memory():
    blocks = chain([b"a\n"], repeat(b"x" * 2**16, 1000), [b"\nb"])
    tracemalloc.start()
    try:
        kept = [block for _, block in Lines(too_long=100).of_split(blocks, (), is_first=True)]
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()
    assert kept == [b"a\n", b"b"]
