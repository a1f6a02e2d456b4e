"""The kernels for whole columns, against Python's `hash`, `sorted`, `bisect` and `dict`."""

import random
import struct
from array import array
from bisect import bisect_left, bisect_right
from collections import namedtuple

import pytest

from emberline.compiler.kernels.comparable import comparable
from emberline.compiler.kernels.matching import number
from emberline.compiler.kernels.moving import concatenate, join_lines, split_lines, take
from emberline.compiler.kernels.ordering import order, ranks
from emberline.compiler.kernels.placing import hashes, remainders
from emberline.compiler.translate.classes import is_plain_class
from emberline.operators.buckets import spill_parts
from emberline.records import codec
from emberline.records.batch import Objects, Strings
from emberline.records.lines import TextLines
from emberline.records.tuples import is_typed, tuples
from emberline.shuffle.hashing import portable_hash
from tests.rdd.test_columns import KEYS, NAN, VALUES, typed


def any_float(rng):
    value = struct.unpack("d", rng.randbytes(8))[0]
    return rng.choice([value if value == value else -0.0, float(rng.randint(-9, 9)), 5e-324 * rng.randrange(99)])


def text(rng, alphabet="\0aé\x7fĀ€\uffff😀"):
    return "".join(rng.choices(alphabet[: rng.randint(1, len(alphabet))], k=rng.randrange(20)))


RANDOM_KEYS = {
    "integers": lambda rng: rng.randrange(-(2**63), 2**63) >> rng.randrange(64),
    "few integers": lambda rng: rng.randrange(-3, 3),
    "floats": any_float,
    "text": text,
    "bytes": lambda rng: bytes(rng.choices(b"\0\xff\1", k=rng.randrange(18))),
    "long prefixes": lambda rng: "x" * rng.choice([6, 7, 8, 100]) + text(rng, "ab"),
    "tuples of any length": lambda rng: (tuple(rng.choices([-1, 0, 256], k=rng.randrange(1, 4))), rng.randrange(2)),
    "tuples": lambda rng: (text(rng, "\0a")[:3], rng.random() < 0.5, (any_float(rng), text(rng))),
}


@pytest.mark.parametrize("name", RANDOM_KEYS)
@pytest.mark.parametrize("count", [1, 2, 30, 9000])
def test_keys_are_hashed_ordered_and_numbered_as_python_does(name, count):
    rng = random.Random(count)
    keys = [RANDOM_KEYS[name](rng) for _ in range(count)]
    column = typed(keys)
    assert list(hashes(column, portable=True)) == list(map(portable_hash, keys))
    assert list(hashes(column, portable=False)) == list(map(hash, keys))
    for divisor in (1, 8, 11):
        assert list(remainders(hashes(column, portable=True), divisor)) == [portable_hash(k) % divisor for k in keys]
    found = comparable(column)
    for ascending in (True, False):
        assert list(order(found, ascending)) == sorted(range(count), key=keys.__getitem__, reverse=not ascending)
    bounds = sorted(rng.choices(keys, k=rng.randint(1, 20)))
    for right, bisect in enumerate([bisect_left, bisect_right]):
        assert list(ranks(found, comparable(typed(bounds)), right=right)) == [bisect(bounds, key) for key in keys]
    ids, firsts = number(found)
    expected = {}
    assert list(ids) == [expected.setdefault(key, len(expected)) for key in keys]
    assert repr([keys[first] for first in firsts]) == repr(list(expected))


@pytest.mark.parametrize("key", KEYS)
def test_awkward_keys_are_placed_as_single_keys_are(key):
    keys = list(map(key, range(60)))
    found = hashes(typed(keys), portable=True)
    assert hasattr(keys[0], "year") if found is None else list(found) == list(map(portable_hash, keys))
    assert list(spill_parts(typed(keys), -2, 32, native=True)) == spill_parts(keys, -2, 32, native=False)


def test_nan_is_placed_but_left_for_python_to_compare():
    assert list(hashes(typed([NAN, -NAN]), portable=True)) == [portable_hash(NAN)] * 2
    assert comparable(typed([(1, 0.5), (1, -NAN)])) is None


def test_a_tuple_with_its_own_comparison_is_left_to_python():
    class Reversed(type(KEYS[12](0))):
        __slots__ = ()
        __lt__ = tuple.__gt__

    assert comparable(typed([Reversed(1, 2)])) is None


@pytest.mark.parametrize("value", VALUES)
def test_records_are_moved_whole_and_a_few_objects_become_typed(value):
    records = list(map(value, range(100)))
    whole = concatenate([Objects(records[:3]), typed(records)[3:50], Objects([]), typed(records[50:])])
    assert is_typed(whole) == (value is not complex)
    positions = array("q", random.Random(0).choices(range(7, 100), k=300))
    assert repr(list(take(whole[7:], array("q", [at - 7 for at in positions])))) == repr(
        [records[at] for at in positions]
    )
    assert repr(list(concatenate([whole, Objects([None]), Objects([2**70])]))) == repr([*records, None, 2**70])
    assert list(take(whole, array("q"))) == []


def test_equal_columns_travel_once():
    lines = [f"line {n}" for n in range(100)]
    key, value = take(codec.loads(codec.dumps(tuples(typed(lines), typed(lines)))), array("q", [5, 1])).columns
    assert key is value
    assert join_lines(key) == b"line 5\nline 1\n"
    unlike = tuples(typed([0.0] * 40), typed([-0.0] * 40), typed([0] * 40), typed([False] * 40))
    assert repr(codec.loads(codec.dumps(unlike))[0]) == "(0.0, -0.0, 0, False)"


def test_a_class_that_travels_with_its_records_can_still_be_compiled():
    local = namedtuple("local", "x y")
    assert type(codec.loads(codec.dumps(typed([local(1, 2)] * 40)))[0]) is local
    assert is_plain_class(local)


@pytest.mark.parametrize("seed", range(20))
def test_a_files_lines_become_a_column(seed):
    rng = random.Random(seed)
    data = "".join(rng.choices(["\n", "\r", "\r\n", "a", "é", "b" * 31], k=rng.randint(1, 40))).encode()
    column = split_lines(TextLines(data))
    assert isinstance(column, Strings)
    assert list(column) == list(TextLines(data))
    assert list(concatenate([TextLines(data, b"a"), column])) == [*TextLines(data, b"a"), *column]
