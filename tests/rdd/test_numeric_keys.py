"""By-key operations give the same records, in the same order, whether NumPy sorts the keys or tables gather them."""

import random
from array import array
from collections import Counter
from types import SimpleNamespace

import pytest

from emberline.config.setting import Settings
from emberline.events.values import TaskMetrics
from emberline.fusion import choose
from emberline.fusion.vector.keys import NumpyColumns
from emberline.lineage.flow import Flow
from emberline.operators import reduce_side, sorting, summaries
from emberline.operators.buckets import Buckets
from emberline.operators.draws import draws_below
from emberline.records.batch import Groups, Objects, batch_of
from emberline.records.shapes import in_columns
from emberline.records.tuples import is_grouped, tuples
from emberline.shuffle.hashing import portable_hash
from emberline.shuffle.placement import reducer_of
from emberline.shuffle.spill import SpillSpace
from emberline.storage.memory import MemoryPool
from tests.fusion.reference import batched

NAN = float("nan")
KEYS = [
    lambda i: i,
    lambda i: i * 1000 - 9001,
    lambda i: i - 3,
    lambda i: (i - 9) * 2**57,
    lambda i: [-(2**63), 2**63 - 1, 0][i % 3],
    lambda i: [0.0, -0.0, 0.5, float("inf"), -1e300][i % 5],
    lambda i: (i % 3, -i),
    lambda i: ((i % 2, i * 70_000), 255),
    lambda i: (i * 2**40, -i * 2**40),
    lambda i: (i, float("inf")),
    lambda i: (i,),
]
ODD_NUMBERS = [True, 1.0, 2**64, NAN]
VALUES = [lambda i: i, lambda i: i / 2, str, lambda i: (i, str(i)), lambda i: [i], lambda i: None if i % 2 else i]


@pytest.fixture
def flow(tmp_path):
    settings = Settings({})
    spills = SpillSpace(str(tmp_path), settings, MemoryPool(1 << 34, settings), TaskMetrics())
    task = SimpleNamespace(spills=spills, settings=settings, metrics=TaskMetrics(), source_text=lambda name: None)
    yield lambda batches: Flow(batched(batches), 0, task)
    spills.close()


def partition(rng, key):
    """A few batches of pairs, in any of their forms. Now and then a key is of another kind."""
    batches, count, value = [], rng.choice([4, 60]), rng.choice(VALUES)
    for _ in range(rng.choice([0, 1, 3, 3])):
        keys = [key(rng.randrange(count)) for _ in range(rng.randint(1, 20))]
        if type(keys[0]) is not tuple and rng.random() < 0.1:
            keys[-1] = rng.choice(ODD_NUMBERS)
        values = [value(rng.randrange(1000)) for _ in keys]
        forms = [
            list(zip(keys, values, strict=True)),
            tuples(keys, values),
            tuples(in_columns(Objects(keys)), in_columns(Objects(values))),
        ]
        batches.append(rng.choice(forms))
    return batches


def joined(kind):
    def operation(flow, left, right):
        return reduce_side.Join(kind).apply([flow(left), flow(right)])

    return operation


OPERATIONS = {
    "group": lambda flow, left, _: flow(left).then([reduce_side.GroupByKey()]),
    "distinct": lambda flow, left, _: flow([[key for key, _ in batch] for batch in left]).then(
        [reduce_side.Distinct()]
    ),
    "sort": lambda flow, left, _: flow(left).then([sorting.SortByKey(None, True)]),
    "sort descending": lambda flow, left, _: flow(left).then([sorting.SortByKey(None, False)]),
    **{f"join {kind}": joined(kind) for kind in ("inner", "left", "right", "full")},
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_both_ways_agree(name, flow, monkeypatch):
    used, take = Counter(), NumpyColumns.take
    monkeypatch.setattr(NumpyColumns, "take", lambda *arguments: used.update([seed]) or take(*arguments))
    for seed in range(300):
        rng = random.Random(seed)
        monkeypatch.setattr("emberline.operators.buffer.MOST_RECORDS", rng.choice([1, 100]))
        key = rng.choice(KEYS)
        sides, results = (partition(rng, key), partition(rng, key if seed % 9 else rng.choice(KEYS))), []
        for pays in (True, False):
            monkeypatch.setattr(choose, "_numpy_pays", lambda source, pays=pays: pays)
            results.append(repr(list(OPERATIONS[name](flow, *sides))))
        assert results[0] == results[1], seed
    assert 30 < len(used) < 280


def test_a_partition_that_outgrows_its_share_is_read_again_from_the_start(flow, monkeypatch):
    spills = flow([]).task.spills
    monkeypatch.setattr(spills, "_settings", Settings({"spark.python.worker.memory": "1m"}))
    batches = [tuples(array("q", [n % 7 for n in range(1000)]), range(start, start + 1000)) for start in range(20)]
    monkeypatch.setattr(choose, "_numpy_pays", lambda source: True)
    monkeypatch.setattr(NumpyColumns, "ids", None)
    groups = {key: list(values) for key, values in flow(batches).then([reduce_side.GroupByKey()])}
    assert groups == {key: [v for batch in batches for k, v in batch if k == key] for key in range(7)}


@pytest.mark.parametrize("key", KEYS)
def test_typed_keys_are_placed_as_single_keys_are(key):
    keys = [key(i % 60) for i in range(300)]
    columns = NumpyColumns()
    typed = columns.admit(Objects(keys))
    assert repr(list(typed)) == repr(keys)
    for count in (1, 7, 8, 300, 70_000):
        reducers = columns.place(typed, count)
        assert reducers is None or list(reducers) == [reducer_of(portable_hash, count, each) for each in keys]
        assert reducers is not None or any(mark in repr(keys) for mark in ("-", ".", "inf"))
    for ascending in (True, False):
        ranges = sorting.RangePartition(sorted(keys[3:60:20]), None, ascending)
        placed = ranges.place(typed, columns)
        assert placed is None or list(placed[1]) == list(map(ranges, keys))
        assert (placed is None) == (columns.ids(typed) is None)


@pytest.mark.parametrize("seed", range(20))
def test_buckets_keep_order_and_form_whatever_mix_of_batches_comes(seed):
    rng, found, expected = random.Random(seed), {}, {}
    buckets = Buckets(
        5,
        lambda number, batch: found.setdefault(number, []).extend((is_grouped(batch), r) for r in batch),
        NumpyColumns() if seed % 2 else None,
    )
    for start in range(0, 600, 30):
        numbers = [rng.randrange(5) for _ in range(30)]
        keys = range(start, start + 30)
        keys = rng.choice([keys, list(keys), array("q", keys), array("d", keys), tuples(keys, list(map(str, keys)))])
        batch = rng.choice([batch_of(keys), tuples(keys, numbers), tuples(keys, Groups([[n] for n in numbers]))])
        buckets.add(rng.choice([numbers, bytes(numbers), array("B", numbers)]), batch)
        for number, record in zip(numbers, batch, strict=True):
            expected.setdefault(number, []).append((is_grouped(batch), record))
    buckets.flush()
    assert repr(sorted(found.items())) == repr(sorted(expected.items()))


@pytest.mark.parametrize(
    "batches",
    [
        [range(1000), array("q", [255] * 1000), array("q", [-(2**31)] * 1000)],
        [array("q", [2**62] * 1000), range(2**70, 2**70 + 1000)],
        [[2.0**53], array("q", [1] * 1000)],
        [array("d", [0.1] * 1000), range(1000)],
    ],
)
def test_a_sum_is_pythons(batches, flow):
    assert repr(list(flow(batches).then([summaries.Sum()]))) == repr([sum(batched(batches))])


@pytest.mark.parametrize("fraction", [0.0, 0.001, 1 / 256, 0.3, 1.0])
def test_draws_in_bulk_are_the_generators_own(fraction):
    bulk, single = random.Random(5), random.Random(5)
    for count in (1, 5000, 7):
        draws = [single.random() for _ in range(count)]
        assert list(draws_below(fraction, bulk, count)) == [pair for pair in enumerate(draws) if pair[1] < fraction]
