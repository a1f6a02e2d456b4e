"""A checkpoint's frames name the functions that unpack them. These stored ones must open in every release."""

from collections import namedtuple
from datetime import date
from pathlib import Path

import numpy as np

from emberline.records import codec
from emberline.records.groups import ResultIterable

SAMPLE = Path(__file__).parent / "frame-v1.bin"
Point = namedtuple("Point", "x y")


def records():
    return [
        (n, f"word{n}", Point(n, n / 2), date(2024, 1, 1 + n % 9), np.arange(n, n + 2), ResultIterable([n]))
        for n in range(40)
    ]


def test_a_stored_frame_still_opens():
    assert repr(list(codec.loads(SAMPLE.read_bytes()))) == repr(records())
