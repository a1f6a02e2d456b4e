"""Sinks give the same records, in the same order, whether kernels do the work on columns or Python's tables do."""

import datetime
import random
from array import array
from collections import Counter, namedtuple
from functools import partial
from operator import add
from types import SimpleNamespace

import pytest

from emberline.api.values.stat_counter import StatCounter
from emberline.config.setting import Settings
from emberline.events.values import TaskMetrics
from emberline.fusion.native.payoff import why_unavailable
from emberline.fusion.steps import AsText, FirstTwo, Item, Map, Pair
from emberline.lineage.flow import Flow
from emberline.operators import map_side, reduce_side, sorting, summaries
from emberline.operators.buckets import Buckets
from emberline.operators.draws import draws_below
from emberline.records import codec
from emberline.records.batch import Groups, Objects, batch_of
from emberline.records.conform import in_layout
from emberline.records.shapes import in_columns
from emberline.records.tuples import columns_of, is_grouped, is_typed, tuples
from emberline.shuffle.hashing import portable_hash
from emberline.shuffle.spill import SpillSpace
from emberline.storage.memory import MemoryPool
from tests.compiler.harness import exactly, outcome
from tests.fusion.reference import batched

Point = namedtuple("Point", "x y")
NAN = float("nan")
TEXTS = ["", "\0", "a", "a\0", "a\0b", "abcdefg", "abcdefgh", "é", "ÿĀ", "€uro", "😀", "\uffff", "x" * 70, "x" * 71]
ORDERED_KEYS = [
    lambda i: i,
    lambda i: i * 1000 - 9001,
    lambda i: (i % 120 - 60) * 2**57,
    lambda i: [-(2**63), 2**63 - 1, 0, -1, 2**61 - 1][i % 5],
    lambda i: [0.0, -0.0, 0.5, float("inf"), -1e300, 5e-324, -2.0][i % 7],
    lambda i: i % 2 == 0,
    lambda i: TEXTS[i % len(TEXTS)],
    lambda i: TEXTS[i % len(TEXTS)].encode(),
    lambda i: f"https://example.org/a/long/common/prefix/{i * 7919 % 1000}",
    lambda i: (i % 3, -i),
    lambda i: (TEXTS[i % 5], TEXTS[i % 7], i % 2 / 2),
    lambda i: ((i % 2, i * 70_000), "z"),
    lambda i: Point(i % 4, str(i)),
    lambda i: datetime.date(2000 + i % 3, 1 + i % 12, 1),
    lambda i: tuple(TEXTS[i % 4 : 4 + i % 3]),
]
KEYS = [*ORDERED_KEYS, lambda i: i or None, lambda i: None, lambda i: (None if i % 3 else (i, "a"), None, i % 2)]
ODD_KEYS = [True, 1.0, 2**64, NAN, "\ud800", None, (1,), [1]]
VALUES = [
    lambda i: i,
    lambda i: i / 2,
    lambda i: "é" * (i % 40),
    lambda i: (i, str(i), i % 2 == 0),
    lambda i: [str(i)] * (i % 3),
    lambda i: None if i % 2 else i,
    lambda i: {"a": [(i, None)]},
    complex,
]


class Rig:
    """A task with no cluster."""

    def __init__(self, folder, mode, memory="1g"):
        settings = Settings({"spark.emberline.compile": mode, "spark.python.worker.memory": memory})
        self.metrics, self.settings, self.written = TaskMetrics(), settings, {}
        self.pool_bytes = 1 << 34
        self.spills = SpillSpace(str(folder), settings, MemoryPool(self.pool_bytes, settings), self.metrics)
        self.shuffles = SimpleNamespace(writer=lambda *_: self)
        self.source_text = self.commit = self.abort = lambda *_: None

    def write(self, reducer, frame, _):
        self.written.setdefault(reducer, []).append(codec.loads(frame))

    def flow(self, batches):
        return Flow(batched(batches), 0, self)

    @property
    def used_kernels(self):
        return any(each.engine == "columns" for each in self.metrics.executions)


@pytest.fixture
def rig(tmp_path):
    made = []
    yield lambda *arguments: made.append(Rig(tmp_path, *arguments)) or made[-1]
    for each in made:
        each.spills.close()


def typed(records):
    return in_layout(Objects(records)) or Objects(records)


def partition(rng, key, odd=0.1):
    """A few batches of pairs, in any of their forms, and whether a key is of another kind."""
    batches, count, value, is_odd = [], rng.choice([9, 60]), rng.choice(VALUES), False
    for _ in range(rng.choice([1, 3, 3])):
        keys = [key(rng.randrange(count)) for _ in range(rng.choice([1, 5, 12, 50]))]
        if rng.random() < odd:
            keys[-1], is_odd = rng.choice(ODD_KEYS), True
        values = [value(rng.randrange(1000)) for _ in keys]
        form = rng.choice([None, Objects, lambda items: in_columns(Objects(items)), typed, typed, typed])
        batch = tuples(form(keys), form(values)) if form else list(zip(keys, values, strict=True))
        batches.append(batch[len(keys) // 3 :])  # so that offsets do not start at 0
    return batches, is_odd


def keys_of(batches):
    return [columns_of(batch)[0] if columns_of(batch) else [key for key, _ in batch] for batch in batches]


def joined(kind):
    return lambda task, left, right: reduce_side.Join(kind).apply([task.flow(left), task.flow(right)])


def applied(operator, select=list):
    return lambda task, left, _: task.flow(select(left)).then([operator])


OPERATIONS = {
    "group": applied(reduce_side.GroupByKey()),
    "distinct": applied(reduce_side.Distinct(), keys_of),
    **{f"join {kind}": joined(kind) for kind in ("inner", "left", "right", "full", "cogroup")},
    "sort": applied(sorting.SortByKey(None, True)),
    "sort descending": applied(sorting.SortByKey(None, False)),
    "sort by text": applied(sorting.SortByKey(ascii, False)),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_both_ways_agree(name, rig, monkeypatch):
    for seed in range(40):
        rng = random.Random(seed)
        for module in ("buffer", "sorter"):
            monkeypatch.setattr(f"emberline.operators.{module}.LONGEST_BATCH", rng.choice([7, 1000]))
        key = rng.choice(KEYS)
        other = key if seed % 9 else rng.choice(KEYS)
        (left, left_odd), (right, right_odd) = partition(rng, key), partition(rng, other)
        tasks = rig("always"), rig("never")
        native, python = (outcome(partial(OPERATIONS[name], task, left, right)) for task in tasks)
        assert native == python or (name.startswith("sort") and native[0] is python[0] is TypeError), seed
        assert not tasks[1].used_kernels
        if not (left_odd or right_odd) and key is other and (key in ORDERED_KEYS or not name.startswith("sort")):
            assert tasks[0].used_kernels, seed


@pytest.mark.parametrize("name", [*OPERATIONS, "combine"])
@pytest.mark.parametrize("key", [lambda i: i, lambda i: (f"é{i % 50}", i // 50)], ids=["number", "tuple"])
def test_what_spills_stays_in_columns(name, key, rig):
    rng = random.Random(1)
    left, right = (
        [tuples(typed([key(rng.randrange(3000)) for _ in range(500)]), range(n, n + 500)) for n in range(0, end, 500)]
        for end in (5000, 1000)
    )
    operation = OPERATIONS.get(name) or applied(reduce_side.CombineByKey(None, add, add))
    task = rig("always", "128k" if name == "combine" else "256k")
    batches = list(Flow.of(operation(task, left, right), 0, task).batches())
    found, expected = (
        [exactly(r) for batch in batches for r in batch],
        outcome(lambda: operation(rig("never"), left, right)),
    )
    assert task.metrics.disk_spilled_bytes
    assert name == "combine" or (task.used_kernels and (name == "sort by text" or all(map(is_typed, batches))))
    if name.startswith("sort"):
        assert found == expected
    else:  # a key's own records keep their order
        by_key = str if name == "distinct" else lambda record: str(record[2][0])
        assert sorted(found, key=by_key) == sorted(expected, key=by_key)


def test_equal_keys_of_other_types_meet_after_a_spill_and_a_heavy_key_does_too(rig):
    batches = [tuples(array("q", [n % 2 * n for n in range(1000)]), range(start, start + 1000)) for start in range(20)]
    batches += [[(1.0, -1), (False, -2), (2**70, -3)]]
    task, expected = rig("always", "256k"), {}
    for batch in batches:
        for key, value in batch:
            expected.setdefault(key, []).append(value)
    assert {key: list(values) for key, values in task.flow(batches).then([reduce_side.GroupByKey()])} == expected
    assert task.used_kernels
    assert task.metrics.disk_spilled_bytes


def test_repeats_are_dropped_rather_than_spilled(rig):
    task = rig("always", "8m")
    batches = [array("q", range(start % 3, 5000)) for start in range(40, 0, -1)]
    assert list(task.flow(batches).then([reduce_side.Distinct()])) == [*range(1, 5000), 0]
    assert task.used_kernels
    assert not task.metrics.disk_spilled_bytes


def test_groups_from_a_map_task_in_python_join_the_columns(rig):
    task, batches = rig("always"), [tuples([1, 2], Groups([[5, 6], [7]])), tuples(range(9), range(9))]
    groups = [(key, list(values)) for key, values in task.flow(batches).then([reduce_side.GroupByKey()])]
    assert groups[:3] == [(1, [5, 6, 1]), (2, [7, 2]), (0, [0])]
    assert task.used_kernels


@pytest.mark.parametrize("kind", ["inner", "full"])
@pytest.mark.parametrize(("value", "other"), [([1], [2]), ("large" * 1000, "")], ids=["mutable", "large"])
def test_a_value_with_several_matches_is_one_object(kind, value, other, rig):
    task, left = rig("always"), typed([(1, (0, value)), (2, (0, other))])
    first, second, *_ = joined(kind)(task, [left], [typed([(1, "a"), (1, "b")])])
    assert first[1][0][1] is second[1][0][1]
    assert task.used_kernels


def writers(rng, key):
    count = rng.choice([1, 7, 8, 300])
    by_hash = map_side.Destination(0, count, portable_hash)
    yield from (map_side.WritePairs(by_hash), map_side.WriteEvenly(by_hash, 3), map_side.WriteGroups(by_hash, True))
    yield map_side.WriteDistinct(by_hash)
    if key in ORDERED_KEYS:
        bounds = sorted(key(rng.randrange(60)) for _ in range(rng.choice([0, 1, 2, 6])))
        ranges = sorting.RangePartition(bounds, None, rng.random() < 0.5)
        yield map_side.WriteRanges(map_side.Destination(0, len(bounds) + 1, ranges))


def test_every_writer_gives_each_reducer_the_same(rig):
    readers = {
        map_side.WriteGroups: [reduce_side.GroupByKey()],
        map_side.WriteDistinct: [reduce_side.Distinct()],
        map_side.WriteRanges: [sorting.SortByKey(None, True)],
    }

    def received(task, writer, batches):
        list(task.flow(keys_of(batches) if type(writer) is map_side.WriteDistinct else batches).then([writer]))
        reader, steps = rig("never"), readers.get(type(writer), [])
        return [(reducer, list(reader.flow(own).then(steps))) for reducer, own in sorted(task.written.items())]

    for seed in range(4 * len(KEYS)):
        rng, key = random.Random(seed), KEYS[seed % len(KEYS)]
        batches, is_odd = partition(rng, key)
        for writer in writers(rng, key):
            tasks = rig("always"), rig("never")
            native, python = (outcome(lambda t=task, w=writer, b=batches: received(t, w, b)) for task in tasks)
            assert native == python or (is_odd and "nan" in str(python)) or native[0] is python[0] is TypeError, seed
            if not is_odd and all(is_typed(batch_of(batch)) for batch in batches):
                assert tasks[0].used_kernels, seed


SUMMARIES = {
    "max": summaries.Extreme(True, None),
    "min": summaries.Extreme(False, None),
    "count by value": summaries.CountByValue(),
    **{f"top {n} {largest}": summaries.Top(n, largest, None) for n in (1, 5, 1000) for largest in (True, False)},
}


@pytest.mark.parametrize("name", SUMMARIES)
def test_summaries_agree(name, rig):
    for seed in range(40):
        rng = random.Random(seed)
        key = rng.choice(KEYS if seed % 2 else [lambda i: i / 2 if i % 20 else NAN, lambda i: (i % 7, i % 5 / 2)])
        batches, is_odd = partition(rng, key)
        batches, tasks = [*keys_of(batches), typed([key(i) for i in range(50)])], (rig("always"), rig("never"))
        native, python = (outcome(lambda t=task, b=batches: t.flow(b).then([SUMMARIES[name]])) for task in tasks)
        assert native == python, seed
        assert tasks[0].used_kernels or is_odd or key not in ORDERED_KEYS


def rank(pair):
    return -pair[1], pair[0][:1]


@pytest.mark.parametrize("largest", [True, False])
def test_a_key_function_is_compiled_and_ties_keep_their_order(largest, rig):
    rng, task = random.Random(2), rig("always")
    task.source_text = lambda name: open(name).read()  # noqa: SIM115
    batches = [typed([(str(rng.randrange(999)), rng.randrange(9)) for _ in range(500)]) for _ in range(4)]
    expected = sorted(batched(batches), key=rank, reverse=largest)
    assert list(task.flow(batches).then([summaries.Top(70, largest, rank)])) == [expected[:70]]
    assert task.used_kernels
    assert list(task.flow(batches).then([summaries.Extreme(largest, rank)])) == expected[:1]
    assert [each.compiled > 1990 for each in task.metrics.executions if each.engine == "native"] == [True, True]


def floats(seed):
    rng = random.Random(seed)
    return array("d", [rng.uniform(-1, 1) * 10 ** rng.randrange(20) for _ in range(1000)])


NUMBERS = [
    [range(1000), array("q", [255] * 1000), [1, True], typed([True, False])],
    [array("q", [2**62] * 1000), range(2**70, 2**70 + 1000)],
    [range(9), array("q", [2**62, 2**62, -(2**62), -(2**62)]), floats(0)],
    [[2.0**53], array("d", [1] * 1000), array("q", [1] * 1000), floats(1)],
    [[0.1, 0.2], floats(2), [0.3], floats(3)],
    [floats(4), [1, 0.5], floats(5), [1j], floats(6)],
    [floats(7), array("d", [1e308, 1e308, -1e308]), array("d", [NAN]), floats(8)],
    [array("d", [-0.0]), array("d", [0.0, -0.0])],
    [floats(9), [0.25] * 2000, floats(10)],
    [range(5), ["a"]],
]


@pytest.mark.parametrize("batches", NUMBERS)
def test_sums_and_moments_are_pythons(batches, rig):
    adding, measuring = rig("always"), rig("always")
    assert outcome(lambda: adding.flow(batches).then([summaries.Sum()])) == outcome(lambda: [sum(batched(batches))])
    assert adding.used_kernels or batches is NUMBERS[1]
    found = outcome(lambda: map(vars, measuring.flow(batches).then([summaries.Stats(StatCounter)])))
    assert found == outcome(lambda: [vars(StatCounter(batched(batches)))])
    assert measuring.used_kernels


@pytest.mark.parametrize("steps", [[Item(1), Item(0), AsText()], [Pair(), Item(0), AsText()], [FirstTwo(), Item(1)]])
def test_ops_that_only_pick_columns(steps, rig):
    batches = [typed([(n, (str(n), n)) for n in range(50)]), [(1, "ab")], typed([(1, "ab", 3)])]
    native, python = (outcome(lambda mode=mode: rig(mode).flow(batches).then(steps)) for mode in ("always", "never"))
    assert native == python


def test_an_executor_with_no_room_for_the_compiler_stays_in_python(rig):
    task = rig("auto")
    task.pool_bytes = 100 << 20
    assert list(task.flow([range(500_000)]).then([Map(abs), reduce_side.Distinct(), summaries.Count()])) == [500_000]
    assert {each.reason for each in task.metrics.executions} == {
        "spark.executor.memory leaves no room for the compiler"
    }


def test_large_combiners_are_left_to_python(rig):
    task, batches = rig("always"), [[(1, "a")], [(1, "b")] * 9, [(2, "x" * (1 << 20))], [(1, "c")] * 99]
    assert dict(task.flow(batches).then([reduce_side.CombineByKey(None, add, add)]))[1] == "a" + "b" * 9 + "c" * 99
    assert "combiners so large" in task.metrics.executions[0].blocker


def test_little_work_never_reaches_the_kernels_unless_forced(rig, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    assert not why_unavailable()  # Loads the compiler, whose cost would otherwise count too.
    monkeypatch.setattr("emberline.fusion.columns._saved", Counter())
    monkeypatch.setattr("emberline.fusion.columns._in_use", set())
    little, much = rig("auto"), rig("auto")
    for task, count in ((little, 2000), (much, 500_000)):
        assert list(task.flow([range(count)]).then([reduce_side.Distinct(), Map(abs), summaries.Count()])) == [count]
    assert (little.used_kernels, much.used_kernels) == (False, True)


@pytest.mark.parametrize("seed", range(20))
def test_buckets_keep_order_and_form_whatever_mix_of_batches_comes(seed):
    rng, found, expected = random.Random(seed), {}, {}
    buckets = Buckets(
        5, lambda number, batch: found.setdefault(number, []).extend((is_grouped(batch), r) for r in batch)
    )
    for start in range(0, 600, 30):
        numbers = [rng.randrange(5) for _ in range(30)]
        keys = range(start, start + 30)
        keys = rng.choice([keys, list(keys), array("q", keys), array("d", keys), tuples(keys, list(map(str, keys)))])
        batch = rng.choice([batch_of(keys), tuples(keys, numbers), tuples(keys, Groups([[n] for n in numbers]))])
        buckets.add(
            rng.choice([numbers, bytes(numbers), array("q", numbers)]), batch, native=rng.random() < seed % 3 / 2
        )
        for number, record in zip(numbers, batch, strict=True):
            expected.setdefault(number, []).append((is_grouped(batch), record))
    buckets.flush()
    assert repr(sorted(found.items())) == repr(sorted(expected.items()))


@pytest.mark.parametrize("fraction", [0.0, 0.001, 1 / 256, 0.3, 1.0])
def test_draws_in_bulk_are_the_generators_own(fraction):
    bulk, single = random.Random(5), random.Random(5)
    for count in (1, 5000, 7):
        draws = [single.random() for _ in range(count)]
        assert list(draws_below(fraction, bulk, count)) == [pair for pair in enumerate(draws) if pair[1] < fraction]
