"""Encoding and caching must give back what they were given: equal values of the same types."""

import pickle
import random
import subprocess
import sys
from collections import OrderedDict, namedtuple
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from enum import IntEnum

import numpy as np
import pytest

from emberline.errors import TaskAbortError
from emberline.records import codec
from emberline.records.batch import Groups, Structs
from emberline.records.frozen import copier, freeze, from_encoded
from emberline.records.result_iterable import ResultIterable
from emberline.records.tuples import is_grouped, tuples

Point = namedtuple("Point", "x y")


class Name(str):
    pass


class Colour(IntEnum):
    RED = 1


class Tagged(namedtuple("Tagged", "value")):
    """Has a __dict__, so it is mutable although it is a tuple."""


MAKERS = [
    lambda r: r.randrange(-5, 5),
    lambda r: r.choice([2**63, -(2**63) - 1, 1]),
    lambda r: r.choice([1, True, 1.0]),
    lambda r: r.choice([-0.0, 0.1, float("inf")]),
    lambda r: f"word{r.random()}",
    lambda r: r.choice(["", "\0", "\ud800", "é"]) + str(r.random()) * r.randrange(2),
    lambda r: r.choice([str, Name])(r.random()),
    lambda r: r.choice([b"ab", bytearray(b"ab")]),
    lambda r: r.choice([None, Colour.RED, date(2020, 1, 2), Decimal("1.10")]),
    lambda r: (),
    lambda r: (1,) * r.randrange(3),
    lambda r: frozenset({r.randrange(3)}),
    lambda r: r.choice(["ab", "cd"]) + r.choice("12"),
    lambda r: r.randrange(2**8 + 1) + 2**16 - 2**8,
    lambda r: datetime(2020, 1, r.randint(1, 9), tzinfo=r.choice([None, UTC]), fold=r.randrange(2)),
    lambda r: time(r.randrange(24), fold=1),
    lambda r: timedelta(-r.random()),
    lambda r: Decimal(r.choice(["-0", "1.10", "1E+400", "NaN"])),
    lambda r: np.float32(r.random()),
    lambda r: np.uint64(2**64 - 1 - r.randrange(9)),
    lambda r: np.array([r.random(), 1], ">f4"),
    lambda r: np.array([[r.randrange(9), 1], [2, 3]]).T,
    lambda r: np.array(r.random()),
    lambda r: np.zeros(r.randrange(2), r.choice([int, float])),
    lambda r: np.array([str(r.random()), None]),
]


def maker(rng, depth=0):
    if depth == 3 or rng.random() < 0.4:
        return rng.choice(MAKERS)
    first, second = maker(rng, depth + 1), maker(rng, depth + 1)
    return rng.choice(
        [
            lambda r: (first(r), second(r)),
            lambda r: (first(r), second(r)),
            lambda r: Point(first(r), second(r)),
            lambda r: [first(r), second(r)],
            lambda r: {"a": first(r), 1: second(r)},
            lambda r: OrderedDict(a=first(r)),
            lambda r: r.choice([first, second])(r),
        ]
    )


def described(value):
    parts = value.items() if isinstance(value, dict) else value if isinstance(value, tuple | list) else ()
    order = value.flags.f_contiguous if isinstance(value, np.ndarray) else None
    return type(value).__name__, repr(value), order, [described(part) for part in parts]


@pytest.mark.parametrize("seed", range(300))
def test_records_come_back_unchanged(seed):
    rng = random.Random(seed)
    make = maker(rng)
    records = [make(rng) for _ in range(rng.choice([1, 5, 70]))]
    frozen = freeze(records)
    for copy in (codec.loads(codec.dumps(records)), frozen.thaw(), from_encoded(frozen.encoded()).thaw()):
        assert described(list(copy)) == described(records)
    assert frozen.count == len(records)


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (lambda: [1], lambda record: record.append(2)),
        (lambda: [[1]], lambda record: record[0].append(2)),
        (lambda: {"n": 1}, lambda record: record.update(n=2)),
        (lambda: {"n": {1}}, lambda record: record["n"].add(2)),
        (lambda: ("key", (1, [1])), lambda record: record[1][1].append(2)),
        (lambda: Point(1, [1]), lambda record: record.y.append(2)),
        (lambda: ("key", ResultIterable([1])), lambda record: record[1].append(2)),
        (lambda: bytearray(b"a"), lambda record: record.append(2)),
        (lambda: np.zeros(2), lambda record: record.fill(2)),
        (lambda: np.array([[1], None], object), lambda record: record[0].append(2)),
        (lambda: Tagged(1), lambda record: setattr(record, "note", 2)),
    ],
)
def test_nobody_can_change_what_is_cached(make, change):
    records = [make() for _ in range(40)]
    frozen = freeze(records)
    change(records[0])
    change(frozen.thaw()[1])
    assert [(repr(record), getattr(record, "__dict__", {})) for record in frozen.thaw()] == [(repr(make()), {})] * 40


class Zone(tzinfo):
    pass


def test_a_time_is_shared_only_if_its_zone_cannot_change():
    fixed, changeable = datetime(2020, 1, 1, tzinfo=UTC), datetime(2020, 1, 1, tzinfo=Zone())
    assert freeze([fixed]).thaw()[0] is fixed
    assert freeze([changeable]).thaw()[0].tzinfo is not changeable.tzinfo


def test_immutable_data_is_shared_and_numbers_are_packed():
    records = [(index, f"word{index}") for index in range(1000)]
    thawed = freeze(records).thaw()
    assert isinstance(thawed, Structs)
    assert thawed[7][1] is records[7][1]
    assert freeze([(index, index / 2) for index in range(1000)]).size < 20_000


def test_a_named_tuple_from_the_users_script_is_as_cheap_as_any():
    script = "import collections, cloudpickle, sys; P = collections.namedtuple('P', 'x'); sys.stdout.buffer.write"
    rebuilt = pickle.loads(subprocess.check_output([sys.executable, "-c", script + "(cloudpickle.dumps(P))"]))
    records = [rebuilt(index) for index in range(100)]
    assert freeze(records).thaw()[7] is records[7]


@pytest.mark.parametrize("edge", [-(2**63) - 1, -(2**31) - 1, -1, 255, 256, 2**16 - 1, 2**16, 2**31, 2**63, True])
def test_long_columns_of_integers_come_back_unchanged(edge):
    numbers = [*[7] * 2000, edge]
    assert described(list(freeze(numbers).thaw())) == described(numbers)


def test_strings_that_repeat_are_kept_once():
    frozen = freeze([f"host{index % 10}" for index in range(1000)])
    assert len(set(map(id, frozen.thaw()))) == 10
    assert frozen.size < 10_000


@pytest.mark.parametrize("make", [str, float, lambda n: (n, str(n)), lambda n: Point(n, [n])])
def test_groups_come_back_unchanged(make):
    groups = [[make(n) for n in range(length)] for length in (40, 0, 1, 7)]
    copy = codec.loads(codec.dumps(tuples(list("abcd"), Groups(groups))))
    assert is_grouped(copy)
    assert described(list(copy)) == described(list(zip("abcd", groups, strict=True)))


def test_size_counts_long_values():
    assert 1_000_000 < freeze([(index, [str(index % 10) * 1000]) for index in range(1000)]).size < 1_500_000


def test_copier_gives_independent_copies():
    for zero in ([], {"a": []}, ([], 0)):
        copy = copier(zero)
        assert copy() == zero
        assert copy() is not zero
    assert copier(([], 0))()[0] is not zero[0]


def test_a_record_that_cannot_be_pickled_says_what_to_do():
    with pytest.raises(TaskAbortError, match=r"generator.*into lists"):
        codec.dumps([(x for x in ())])
