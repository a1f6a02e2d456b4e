import io
import json
import random
import struct
from pathlib import Path

import pytest
import zstandard

from emberline.errors import DamagedDataError
from emberline.events.codecs import CODECS, Writer, decode, sniff

SPARK_LOGS = Path(__file__).parents[1] / "data" / "eventlogs"
DATA = b"a line of text\n" * 5000 + random.Random(1).randbytes(70_000)


def encoded(codec, *pieces):
    file = io.BytesIO()
    writer = Writer(file, codec)
    for piece in pieces:
        writer.write(piece)
    return file.getvalue()


def decoded(codec, data):
    """The text, and whether it was cut short."""
    text = b""
    try:
        for block in decode(io.BytesIO(data), codec):
            text += block
    except EOFError:
        return text, True
    return text, False


@pytest.mark.parametrize("codec", CODECS)
def test_what_is_written_is_read_back_without_closing(codec):
    data = encoded(codec, DATA, b"", b"end")
    assert sniff(data[:8]) == codec
    assert decoded(codec, data) == (DATA + b"end", False)


@pytest.mark.parametrize("codec", CODECS)
def test_a_cut_inside_a_block_is_reported_and_keeps_all_before_it(codec):
    first = encoded(codec, b"first\n")
    whole = encoded(codec, b"first\n", b"second " * 9)
    for end in range(len(first) + 1, len(whole)):
        assert decoded(codec, whole[:end]) == (b"first\n", True)


@pytest.mark.parametrize("codec", CODECS)
def test_damage_raises_only_our_error(codec):
    rng, data, refused = random.Random(2), encoded(codec, b"some words " * 20, b"more " * 20), 0
    for _ in range(300):
        damaged = bytearray(data)
        damaged[rng.randrange(len(data))] ^= rng.randrange(1, 256)
        try:
            decoded(codec, damaged)
        except DamagedDataError:
            refused += 1
    assert refused


@pytest.mark.parametrize(
    "name", ["app-20261225085746-0000.lz4", "app-20261225085827-0000.snappy", "*085610-0000/events_1_*.zstd"]
)
def test_streams_of_real_spark(name):
    data = next(SPARK_LOGS.glob(name)).read_bytes()
    text, cut_short = decoded(sniff(data), data)
    assert [json.loads(line) for line in text.splitlines()][-1]["Event"] == "SparkListenerApplicationEnd"
    assert not cut_short


def test_an_lzf_block_of_real_spark():
    data = (Path(__file__).parent / "data" / "block-from-spark.lzf").read_bytes()
    text, _ = decoded("lzf", data)
    assert len(text) > 4 * len(data)
    assert {json.loads(line)["Event"] for line in text.splitlines()[1:-1]} >= {"SparkListenerTaskEnd"}


def test_zstd_checksums_and_skippable_frames():
    skippable = struct.pack("<II", 0x184D2A53, 3) + b"abc"
    frame = zstandard.ZstdCompressor(write_checksum=True).compress(DATA)
    assert decoded("zstd", frame + skippable + frame) == (DATA * 2, False)


def test_a_highly_compressed_stream_comes_in_small_pieces():
    sizes = [len(piece) for piece in decode(io.BytesIO(zstandard.compress(bytes(50_000_000))), "zstd")]
    assert sum(sizes) == 50_000_000
    assert max(sizes) <= 128 * 1024


@pytest.mark.parametrize(
    ("codec", "data"),
    [
        ("lz4", b"LZ4Block\x25" + struct.pack("<III", 1, 2**31, 0) + b"x"),
        ("snappy", encoded("snappy") + struct.pack(">I", 2**31)),
        ("snappy", encoded("snappy") + struct.pack(">I", 5) + b"\xff\xff\xff\xff\x07"),
    ],
)
def test_a_huge_length_is_not_believed(codec, data):
    with pytest.raises(DamagedDataError, match="limit"):
        decoded(codec, data)
