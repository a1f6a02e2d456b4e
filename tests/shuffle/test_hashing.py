import random
import subprocess
import sys

import pytest

from emberline.records.batch import Objects
from emberline.records.shapes import in_columns
from emberline.records.tuples import tuples
from emberline.shuffle.hashing import portable_hash
from emberline.shuffle.placement import hashes_of, reducer_of, reducers_of

AWKWARD_KEYS = """
from dataclasses import dataclass
from collections import namedtuple
from emberline.shuffle.hashing import portable_hash

@dataclass(frozen=True)
class Pair:
    a: object
    b: object

class Custom:
    def __hash__(self):
        return hash(("x", None))

keys = [None, int, Pair, len, float("nan"), frozenset({None, 1}), Pair(None, (str, frozenset({None}))), Custom()]
print([portable_hash(key) for key in keys], portable_hash(tuple(keys)))
"""


def test_keys_hash_alike_in_interpreters_with_other_addresses():
    def hashes():
        return subprocess.check_output([sys.executable, "-c", AWKWARD_KEYS], env={"PYTHONHASHSEED": "0"})

    assert hashes() == hashes()


def test_hashes_are_pysparks():
    assert [portable_hash(key) for key in (None, -1, 2.0, (None, 1))] == [0, -2, 2, 3430028580079870073]


def test_equal_keys_hash_alike():
    assert len({portable_hash((key, frozenset({key}))) for key in (1, 1.0, True)}) == 1


@pytest.mark.parametrize("modulus", [1, 2, 7, 8, 200, 256, 1024])
@pytest.mark.parametrize("seed", range(40))
def test_a_column_hashes_as_its_keys_do(seed, modulus):
    rng = random.Random(seed)

    atoms = [
        lambda: rng.randrange(-(2**70), 2**70),
        lambda: rng.randrange(2**63),
        lambda: rng.randrange(2**56),
        lambda: rng.randrange(-2, 300),
        lambda: rng.random() - 0.5,
        lambda: rng.choice([0.5, float("nan")]),
        lambda: str(rng.random()),
        lambda: rng.choice([None, True, "a", (1,), (2, 3)]),
        lambda: (-1,) * rng.randrange(3),
    ]

    def maker(depth):
        if depth == 2 or rng.random() < 0.3:
            return rng.choice(atoms)
        parts = [maker(depth + 1) for _ in range(rng.randrange(5))]
        return lambda: tuple(part() for part in parts)

    make = maker(0)
    keys = [make() for _ in range(rng.choice([1, 50]))]
    for column in (keys, tuples(keys, keys), in_columns(Objects(keys))):
        assert list(reducers_of(column, modulus)) == [reducer_of(portable_hash, modulus, key) for key in column]
        assert list(hashes_of(column)) == list(map(portable_hash, column))
