"""By-key operations against plain Python, in memory and when everything spills."""

import random
from collections import Counter, defaultdict
from operator import add

import pytest

from emberline import SparkConf, SparkContext
from emberline.errors import JobFailedError
from emberline.events.types import TaskEnd

KEYS = [None, 0, 1, "a", (1, None), frozenset({1}), frozenset({2}), 2.5, b"b"]


@pytest.fixture(scope="module", params=["in memory", "spilling"])
def sc(request):
    conf = SparkConf()
    if request.param == "spilling":
        conf.set("spark.python.worker.memory", "100k")
    with SparkContext("local[2]", conf=conf) as context:
        context.spilling = request.param == "spilling"
        yield context


@pytest.fixture
def spilled(sc):
    """Fails the test unless it spilled exactly when it was meant to."""
    events = []
    sc._bus.subscribe(events.append)
    yield
    sc._bus.unsubscribe(events.append)
    assert any(event.metrics.disk_spilled_bytes for event in events if isinstance(event, TaskEnd)) == sc.spilling


def pairs(seed, count=12_000):
    rng = random.Random(seed)
    keys = [lambda: "heavy", lambda: rng.choice(KEYS), lambda: rng.randrange(9000), lambda: (rng.randrange(9000), "x")]
    return [(rng.choice(keys)(), index) for index in range(count)]


def groups_of(records):
    groups = defaultdict(list)
    for key, value in records:
        groups[key].append(value)
    return dict(groups)


def as_dict(rdd):
    records = rdd.collect()
    assert len(records) == len(dict(records))
    return dict(records)


@pytest.mark.usefixtures("spilled")
class TestAnswers:
    def test_groups_keep_the_order_of_their_values(self, sc):
        assert as_dict(sc.parallelize(pairs(1), 3).groupByKey(2).mapValues(list)) == groups_of(pairs(1))

    def test_groups_can_be_collected_measured_and_read_twice(self, sc):
        grouped = sc.parallelize(pairs(2), 3).groupByKey(1)
        expected = groups_of(pairs(2))
        assert {key: list(group) for key, group in grouped.collect()} == expected
        measured = grouped.mapValues(lambda group: (len(group), sum(group), max(group)))
        assert as_dict(measured) == {key: (len(group), sum(group), max(group)) for key, group in expected.items()}

    def test_reduce(self, sc):
        expected = {key: sum(values) for key, values in groups_of(pairs(3)).items()}
        assert as_dict(sc.parallelize(pairs(3), 3).reduceByKey(add, 2)) == expected

    def test_each_key_folds_into_its_own_zero(self, sc):
        def append(values, value):
            values[0].append(value)
            return values

        folded = sc.parallelize(pairs(4), 3).aggregateByKey([[]], append, lambda a, b: [a[0] + b[0]], 2)
        assert as_dict(folded.mapValues(lambda values: values[0])) == groups_of(pairs(4))

    def test_distinct(self, sc):
        keys = [key for key, _ in pairs(5)]
        assert Counter(sc.parallelize(keys, 3).distinct(2).collect()) == Counter(set(keys))

    @pytest.mark.parametrize("method", ["join", "leftOuterJoin", "rightOuterJoin", "fullOuterJoin"])
    def test_joins(self, sc, method):
        left, right = pairs(6), [*dict(pairs(7)).items(), ("heavy", -1), (1, -1)]
        lefts, rights = groups_of(left), groups_of(right)
        no_left = [None] if method in ("rightOuterJoin", "fullOuterJoin") else []
        no_right = [None] if method in ("leftOuterJoin", "fullOuterJoin") else []
        expected = [
            (key, (a, b)) for key in lefts | rights for a in lefts.get(key, no_left) for b in rights.get(key, no_right)
        ]
        joined = getattr(sc.parallelize(left, 2), method)(sc.parallelize(right, 3), 2)
        assert Counter(joined.collect()) == Counter(expected)

    @pytest.mark.parametrize("late_repeats", [(0, 0), (0, 1), (1, 0), (1, 1)])
    def test_joins_of_sides_whose_keys_repeat_late_or_never(self, sc, late_repeats):
        left = [(key, (key, "left")) for key in range(0, 24_000, 2)] + [(6, None)] * late_repeats[0]
        right = [(key, key % 5 or None) for key in range(0, 24_000, 3)] + [(6, -1)] * late_repeats[1]
        lefts, rights = groups_of(left), groups_of(right)
        sides = sc.parallelize(left, 2), sc.parallelize(right, 2)
        for method, missing in (("join", []), ("fullOuterJoin", [None])):
            joined = getattr(sides[0], method)(sides[1], 1).collect()
            expected = [
                (k, (a, b)) for k in lefts | rights for a in lefts.get(k, missing) for b in rights.get(k, missing)
            ]
            assert Counter(joined) == Counter(expected) if sc.spilling else joined == expected

    def test_cogroup(self, sc):
        sides = [groups_of(pairs(seed)) for seed in (8, 9)]
        grouped = sc.parallelize(pairs(8), 2).cogroup(sc.parallelize(pairs(9), 2), 2)
        expected = {key: [side.get(key, []) for side in sides] for key in sides[0] | sides[1]}
        assert as_dict(grouped.mapValues(lambda groups: [list(group) for group in groups])) == expected

    @pytest.mark.parametrize("ascending", [True, False])
    @pytest.mark.parametrize("partitions", [1, 3])
    def test_sorts_are_stable_and_honour_the_key_function(self, sc, ascending, partitions):
        records = [(str(index * 7919 % 1009), index) for index in range(30_000)]
        ordered = sc.parallelize(records, 4).sortByKey(ascending, partitions, int)
        assert ordered.collect() == sorted(records, key=lambda pair: int(pair[0]), reverse=not ascending)


@pytest.mark.parametrize("ascending", [True, False])
@pytest.mark.parametrize(
    "key", [lambda n: n % 4, lambda n: n / 7 if n % 2 else n, lambda n: (n % 9, str(n)), lambda n: [n % 50]]
)
def test_a_sort_puts_each_key_where_its_partitioner_says(sc, key, ascending):
    records = [(key(index * 7919 % 1009), index) for index in range(9000)]
    ordered = sc.parallelize(records, 2).sortByKey(ascending, 7)
    parts = ordered.glom().collect()
    assert [pair for part in parts for pair in part] == sorted(records, key=lambda pair: pair[0], reverse=not ascending)
    assert all(ordered.partitioner(key) == index for index, part in enumerate(parts) for key, _ in part)


def test_a_nan_does_not_move_other_keys_out_of_their_partitions(sc):
    records = [(float(index * 7919 % 1009) if index != 2500 else float("nan"), index) for index in range(5000)]
    ordered = sc.parallelize(records, 1).sortByKey(True, 3)
    parts = ordered.glom().collect()
    assert all(ordered.partitioner(key) == index for index, part in enumerate(parts) for key, _ in part)


def test_grouping_that_is_dropped_and_tried_again_keeps_the_order(sc):
    count = 700_000 if not sc.spilling else 40_000
    keyed = sc.range(count, numSlices=1).map(lambda n: (n if n < 20_000 else n % 3, n))
    in_order = keyed.groupByKey(2).values().map(lambda group: (len(group), list(group) == sorted(group)))
    assert in_order.reduce(lambda a, b: (a[0] + b[0], a[1] and b[1])) == (count, True)


def test_a_partitioned_side_is_not_shuffled_again(sc):
    placed = sc.parallelize([(1, "a"), (2, "b")], 2).partitionBy(3)
    joined = placed.join(placed.mapValues(str.upper)).reduceByKey(add)
    assert sorted(joined.collect()) == [(1, ("a", "A")), (2, ("b", "B"))]
    assert joined.getNumPartitions() == 3
    assert joined.toDebugString().count(b"+-") == 1


def test_a_join_takes_the_first_two_items_of_longer_records(sc):
    assert sc.parallelize([(1, "a", "extra")]).join(sc.parallelize([[1, "b"]])).collect() == [(1, ("a", "b"))]


@pytest.mark.parametrize(
    "operation",
    [
        lambda rdd: rdd.groupByKey(),
        lambda rdd: rdd.reduceByKey(add),
        lambda rdd: rdd.partitionBy(2),
        lambda rdd: rdd.join(rdd),
        lambda rdd: rdd.sortByKey(),
    ],
)
def test_a_record_that_is_no_pair_is_shown(sc, operation):
    with pytest.raises(JobFailedError, match=r"pairs, but got the record 4242"):
        operation(sc.parallelize([4242], 2)).collect()


@pytest.mark.parametrize("operation", [lambda r: r.groupByKey(), lambda r: r.partitionBy(2), lambda r: r.distinct()])
def test_an_unhashable_key_is_shown(sc, operation):
    with pytest.raises(JobFailedError, match=r"\[4242\].*tuple in place of a list"):
        operation(sc.parallelize([([4242], 1)])).collect()
