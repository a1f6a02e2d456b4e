"""Steps that run on whole columns give what Python gives, or leave the batch to the loop.

EMBERLINE_FUSION_SEEDS=20000 runs a long search.
"""

import os
import random
import subprocess
import sys
from array import array
from collections import Counter
from operator import add

import pytest

from emberline.fusion import run
from emberline.fusion.sinks import Append, Combine, Count, Fold
from emberline.fusion.steps import CrossValues, Filter, Map
from emberline.fusion.vector import arithmetic
from emberline.fusion.vector.evaluate import Evaluator
from emberline.records.tuples import tuples
from tests.fusion.arithmetic import Program
from tests.fusion.reference import INLINED, batched, load, naive_drain, naive_stream

SEEDS = 2 * int(os.environ.get("EMBERLINE_FUSION_SEEDS", "250"))
pytestmark = pytest.mark.filterwarnings("ignore:Bitwise inversion")


@pytest.fixture(autouse=True)
def by_columns(monkeypatch):
    """Lists the batches that the evaluator has finished."""
    finished, evaluate = [], Evaluator.run

    def watched(self, batch, only_count):
        result = evaluate(self, batch, only_count)
        finished.append(batch)
        return result

    monkeypatch.setattr(Evaluator, "run", watched)
    return finished


def outcome(drain, sink):
    try:
        drain(sink)
    except Exception as error:
        return repr(sink), repr(error)
    return repr(sink), None


def records(steps, batches, options=INLINED):
    return [record for batch in run.batches(steps, batched(batches), options) for record in batch]


def test_random_arithmetic_agrees_with_python(by_columns):
    seen = Counter()
    for seed in range(SEEDS):
        program = Program(seed)
        names, options = load(program.text)
        steps, source = names["steps"], batched(program.batches)
        by_columns.clear()
        for new_sink in (lambda: Append([]), Count):
            expected = outcome(lambda sink: naive_drain(steps, source, sink), new_sink())  # noqa: B023
            found = outcome(lambda sink: run.drain(steps, source, sink, options), new_sink())  # noqa: B023
            assert found == expected, f"seed {seed}\n{program.text}"
        seen[min(len(by_columns), 6) // 2, expected[1] is None] += 1
    # Every mix of the two ways was met, and so were failures after some batches had gone by columns.
    assert min(seen[batches, True] for batches in range(4)) > SEEDS // 100, seen
    assert seen[3, True] > SEEDS // 4, seen
    assert seen[1, False] > 0, seen


@pytest.mark.parametrize(
    ("expression", "by_numpy"),
    [
        ("x * 2**40 + 1", True),
        ("x * 2**60", False),
        ("100 // (x + 1)", True),
        ("100 // x if x else 0", True),
        ("x and 100 // x", True),
        ("x > 0 and 100 // x > 9", True),
        ("x < 30 or 1 // 0", True),
        ("(x + 2**53) / 3", False),
        ("x * 1e308", False),
        ("(x / 3) ** 2", False),
        ("x if x % 2 else 0.5", True),
        ("f'{x + 1:600}'", False),
        ("(x + 1, large)", False),
        ("(x + 1, shared)", False),
        ("f'{x + 1}{shared}'", False),
        ("str(x + 1)", False),
        ("Checked(x + 1, 2)", False),
        ("x", False),
    ],
)
def test_what_goes_by_columns(expression, by_numpy, by_columns):
    names, options = load(
        "from collections import namedtuple\n"
        "class Checked(namedtuple('Pair', 'a b')):\n"
        "    __slots__ = ()\n"
        "    def __new__(cls, a, b): return super().__new__(cls, -a, b)\n"
        f"large, shared = 'x' * 1000, []\nf = lambda x: {expression}"
    )
    steps = [Map(names["f"])]
    assert repr(records(steps, [range(20)], options)) == repr(list(naive_stream(steps, range(20))))
    assert bool(by_columns) == by_numpy


def test_each_record_gets_a_container_of_its_own(by_columns):
    first, second = records([Map(lambda x: {"n": x * 0, "seen": []})], [range(2)])
    first["seen"].append(1)
    assert (second, len(by_columns)) == ({"n": 0, "seen": []}, 1)


def test_strings_of_a_short_range_are_made_once(by_columns):
    names = records([Map(lambda x: f"host{x % 3}")], [range(9), range(9, 18), range(-9, 0)])
    assert names == ["host0", "host1", "host2"] * 9
    assert len(set(map(id, names[9:]))) == 3


def test_the_end_of_a_join_takes_single_matches_and_several():
    steps = [CrossValues(), Map(lambda kv: kv[1][0] - kv[1][1])]
    single, several = tuples(range(2), tuples(array("q", [5, 6])), tuples(range(2))), tuples(range(1), [[7, 8]], [[1]])
    assert records(steps, [single, several]) == [5, 5, 6, 7]


def test_what_a_filter_leaves_is_put_together():
    source = batched([range(start, start + 100) for start in range(0, 1000, 100)])
    [batch] = run.batches([Filter(lambda x: x % 100 == 0)], source, INLINED)
    assert list(batch) == list(range(0, 1000, 100))


def test_a_name_that_the_consumer_rebinds_is_seen_by_the_next_record(by_columns):
    names, options = load(
        "step = 1\nf = lambda x: x * step + 0\ndef bump():\n    global step\n    step += 1\n"
        "merge = lambda a, b: bump() or a + b"
    )
    sink = Fold(names["merge"], 0)
    run.drain([Map(names["f"])], batched([range(1, 4)]), sink, options)
    assert (sink.value, by_columns) == (1 * 1 + 2 * 2 + 3 * 3, [])
    run.drain([Map(names["f"])], batched([range(1, 4)]), sink := Fold(add, 0), options)
    assert (sink.value, len(by_columns)) == (24, 1)


def test_it_is_off_with_inlining_and_under_a_debugger(by_columns):
    steps = [Map(lambda x: x + 1)]
    assert records(steps, [range(2)], INLINED._replace(inline=False)) == [1, 2]
    before = sys.gettrace()
    sys.settrace(lambda *_: None)
    try:
        assert records(steps, [range(2)]) == [1, 2]
    finally:
        sys.settrace(before)
    assert by_columns == []


@pytest.mark.parametrize(
    ("prelude", "count", "imported"),
    [("", 100_000, False), ("", 1_000_000, True), ("sys.modules['numpy'] = None", 1_000_000, False)],
)
def test_numpy_is_imported_only_for_enough_work_and_is_never_needed(prelude, count, imported):
    program = f"""
import sys
{prelude}
from emberline.fusion import run
from emberline.fusion.steps import Map
from emberline.fusion.plan import Batches, Source
from emberline.records.batch import Numbers
from emberline.records.frozen import freeze
from tests.fusion.reference import load
names, options = load("f = lambda x: x % 1000")
batches = [Numbers(range(start, start + 10_000)) for start in range(0, {count}, 10_000)]
source = Batches(batches, Source("range", stage_records={count}))
total = sum(sum(freeze(batch).thaw()) for batch in run.batches([Map(names["f"])], source, options))
print(total, bool(sys.modules.get("numpy")))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == f"{count * 999 // 2} {imported}\n"


@pytest.mark.parametrize("merge", ["add", "lambda a, b: b + a", "lambda a, b: a + a", "lambda a, b: a - b"])
def test_sums_made_ahead_agree_with_python(merge, monkeypatch):
    names, options = load(f"from operator import add\nmerge = {merge}")
    shortened, presummed = Counter(), arithmetic.presum

    def watched(batches, sink, *others):
        for batch in presummed(batches, sink, *others):
            shortened[type(sink)] += len(batch) < 20
            yield batch

    monkeypatch.setattr(arithmetic, "presum", watched)
    for seed in range(100):
        rng = random.Random(seed)
        pools = [("q", [1, 255]), ("q", [-7, 3]), ("q", [2**62, 5]), ("d", [2.0**53, 0.1])]
        columns = [array(code, rng.choices(pool, k=20)) for code, pool in rng.choices(pools, k=8)]
        keys = [rng.choice([column, tuples(column, columns[0]), range(20)]) for column in columns[4:]]
        cases = [
            (columns, lambda: Fold(names["merge"], empty=True)),
            (columns, lambda: Fold(names["merge"], 2.0**53)),
            (list(map(tuples, keys, columns)), lambda: Combine(None, names["merge"], {})),
            (list(map(tuples, keys, columns)), lambda: Combine(abs, names["merge"], {})),
        ]
        for batches, new_sink in cases:
            naive_drain([], batched(batches), expected := new_sink())
            run.drain([], batched(batches), found := new_sink(), options, pause=rng.choice([None, lambda: None]))
            assert repr(found) == repr(expected), seed
    assert (shortened[Fold] > 20 and shortened[Combine] > 20) == (merge in ("add", "lambda a, b: b + a"))
