"""SequenceFiles, pickle files and fixed-length records."""

import random
from collections import namedtuple
from functools import partial

import pytest

from emberline.errors import InputError, TaskAbortError
from emberline.formats.binary import read_fixed_records
from emberline.formats.compression import CODECS, codec_named
from emberline.formats.pickles import encode_pickles, read_pickles
from emberline.formats.sequence import Layout, encode_pairs, read_pairs
from emberline.formats.writables import INT, PACKAGE, TEXT, as_java_text, writable_for, writable_named
from tests.formats.reading import by_split, read

PAIRS = [(number, random.Random(number).randbytes(150).hex()) for number in range(2000)]


def sequence_file(pairs, codec=None, by_block=False):
    return b"".join(encode_pairs(pairs, Layout(INT, TEXT, codec and codec_named(codec), by_block), 100_000))


@pytest.mark.parametrize(("codec", "by_block"), [(None, False), ("deflate", False), ("gzip", True)])
def test_each_pair_is_read_once_wherever_the_file_is_cut(tmp_path, codec, by_block):
    data = sequence_file(PAIRS, codec, by_block)
    mark = data.rindex(b"\xff" * 4 + data[data.index(b"Codec" if codec else b"Text") + (9 if codec else 10) :][:16])
    for cuts in ([1, 50, 200], [mark - 1], [mark], [mark + 1, mark + 19], range(7000, len(data), 7000)):
        splits = by_split(read_pairs, tmp_path / "f", data, cuts)
        assert [pair for split in splits for pair in split] == PAIRS
    assert sum(map(bool, splits)) > 2


@pytest.mark.parametrize("codec", [codec.name for codec in CODECS])
@pytest.mark.parametrize("by_block", [False, True])
@pytest.mark.parametrize("count", [0, 5])
def test_every_codec(tmp_path, codec, by_block, count):
    assert read(read_pairs, tmp_path / "f", sequence_file(PAIRS[:count], codec, by_block)) == PAIRS[:count]


@pytest.mark.parametrize("codec", [None, "gzip"])
def test_a_file_cut_inside_a_record_is_named(tmp_path, codec):
    data, header = sequence_file([(1, "one")], codec, bool(codec)), len(sequence_file([], codec))
    for size in set(range(1, len(data))) - {header}:
        with pytest.raises(InputError, match="/f is cut short"):
            read(read_pairs, tmp_path / "f", data[:size])


@pytest.mark.parametrize(
    ("reader", "data", "message"),
    [
        (read_pairs, b"just some text\n", "is not a SequenceFile"),
        (read_pairs, b"SEQ\x04", "is a SequenceFile of version 4"),
        (read_pairs, b"SEQ\x06\x08com.Acme", "cannot be read. The class com.Acme"),
        (read_pickles, sequence_file([]), "was not written by saveAsPickleFile"),
        (read_pickles, b"".join(encode_pickles([random.Random], 1)).replace(b"random", b"absent"), "holds .*absent"),
        (partial(read_fixed_records, 4), b"123456", "has 6 bytes, .* 4-byte records"),
    ],
    ids=range(6),
)
def test_files_of_another_kind(tmp_path, reader, data, message):
    with pytest.raises(InputError, match=f"/f {message}"):
        read(reader, tmp_path / "f", data)


@pytest.mark.parametrize(
    "value", [None, True, -(2**31), 2**31, 1.5, "é" * 200, bytearray(b"\0\xff"), {"a": {b"k": 1.0}, 2: None}], ids=type
)
def test_values_come_back_from_the_class_chosen_for_them(value):
    writable = writable_for(value)
    assert repr(writable.decode(writable.encode(value))) == repr(value)


@pytest.mark.parametrize(
    ("value", "encoded"), [(-112, "90"), (127, "7f"), (128, "8f80"), (-113, "8770"), (2**63 - 1, "887fffffffffffffff")]
)
def test_variable_length_integers(value, encoded):
    writable = writable_named(PACKAGE + "VLongWritable")
    assert writable.encode(value).hex() == encoded
    assert writable.decode(bytes.fromhex(encoded)) == value


@pytest.mark.parametrize("value", [2**31, "1", 1.0, None])
def test_a_value_that_does_not_fit_its_class(value):
    with pytest.raises(TaskAbortError, match="as IntWritable"):
        INT.encode(value)


def test_java_spelling():
    values = [True, 1e10, 1.5e-5, 100.0, -1234567.5, float("-inf"), b"ab", {"a": 1}]
    assert (
        " | ".join(map(as_java_text, values))
        == "true | 1.0E10 | 1.5E-5 | 100.0 | -1234567.5 | -Infinity | 61 62 | {a=1}"
    )


@pytest.mark.parametrize("batch_size", [0, 1, 10])
def test_pickles_keep_local_classes_and_text_that_looks_like_a_module(tmp_path, batch_size):
    point = namedtuple("point", "x")
    records = [point(1), "cloudpickle.cloudpickle", *range(200)]
    data = b"".join(encode_pickles(records, batch_size))
    assert b"pyspark.cloudpickle" in data
    found = read(read_pickles, tmp_path / "f", data)
    assert found == records
    assert found[0].x == 1


def test_fixed_records(tmp_path):
    records = [number.to_bytes(3) for number in range(30_000)]
    assert read(partial(read_fixed_records, 3), tmp_path / "f", b"".join(records), [300]) == records
