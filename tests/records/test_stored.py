"""A checkpoint's frames name the functions that unpack them. These stored ones must open in every release."""

import pickle
from collections import namedtuple
from datetime import date
from pathlib import Path

import numpy as np
import pytest

from emberline.records import codec
from emberline.records.result_iterable import ResultIterable

SAMPLE = Path(__file__).parent / "frame-v1.bin"
Point = namedtuple("Point", "x y")


def records():
    return [
        (n, f"word{n}", Point(n, n / 2), date(2024, 1, 1 + n % 9), np.arange(n, n + 2), ResultIterable([n]))
        for n in range(40)
    ]


def test_a_stored_frame_still_opens():
    assert repr(list(codec.loads(SAMPLE.read_bytes()))) == repr(records())


@pytest.mark.parametrize(
    "data",
    [
        b"ccopy_reg\n_reconstructor\np0\n(cemberline.records.groups\nResultIterable\n"
        b"p1\nc__builtin__\nlist\np2\n(lp3\nI1\naVa\np4\natp5\nRp6\n.",
        b"ccopy_reg\n_reconstructor\nq\x00(cemberline.records.groups\nResultIterable\nq"
        b"\x01c__builtin__\nlist\nq\x02]q\x03(K\x01X\x01\x00\x00\x00aq\x04etq\x05Rq\x06.",
        b"\x80\x02cemberline.records.groups\nResultIterable\nq\x00)\x81q\x01(K\x01X\x01\x00\x00\x00aq\x02e.",
        b"\x80\x05\x95:\x00\x00\x00\x00\x00\x00\x00\x8c\x18emberline.records.groups\x94\x8c\x0eResultIterable\x94\x93\x94)\x81\x94(K\x01\x8c\x01a\x94e.",
    ],
    ids=["protocol 0", "protocol 1", "protocol 2", "protocol 5"],
)
def test_a_group_that_was_pickled_as_a_list_still_loads(data):
    group = pickle.loads(data)
    assert isinstance(group, ResultIterable)
    group.data.append(2)
    assert (list(group), len(group), repr(group)) == ([1, "a", 2], 3, "ResultIterable([1, 'a', 2])")
    again = pickle.loads(pickle.dumps(group, 0))
    assert (type(again), again.data) == (ResultIterable, [1, "a", 2])
