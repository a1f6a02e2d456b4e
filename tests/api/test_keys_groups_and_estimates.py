"""Groups, key hashes, statistics and estimates. The expected values are PySpark 4.3's."""

import functools
import math
import pickle
import threading
from operator import add

import numpy as np
import pytest

from emberline import SparkConf, SparkContext
from emberline.api.values.approximate import estimate_mean, estimate_sum
from emberline.errors import IllegalArgumentException, JobFailedError
from emberline.rdd import portable_hash
from emberline.resultiterable import ResultIterable
from emberline.statcounter import StatCounter


def test_a_groups_data_is_its_own_list(ctx):
    def change(group):
        group.data.sort()
        group.data.append(0)
        return type(group.data), list(group), len(group)

    pairs = ctx.parallelize([(1, 9), (1, 5), (2, 7)], 1)
    cached = pairs.groupByKey().cache()
    for _ in range(2):
        assert cached.mapValues(change).collect() == [(1, (list, [5, 9, 0], 3)), (2, (list, [7, 0], 2))]
    unmatched = pairs.cogroup(ctx.parallelize([], 1), 1).map(lambda pair: change(pair[1][1]))
    assert unmatched.collect() == [(list, [0], 1)] * 2


def test_a_group_is_no_list_and_equals_only_itself():
    group = ResultIterable(data=[1, 2])
    assert not isinstance(group, list)
    assert (group == [1, 2], [1, 2] == group, group != [1, 2]) == (False, False, True)  # noqa: SIM300
    assert len({group, group, ResultIterable([1, 2])}) == 2
    assert (group[0], group[:1], group + [3], [0] + group) == (1, [1], [1, 2, 3], [0, 1, 2])  # noqa: RUF005


def test_a_group_keeps_its_attributes_through_pickling():
    group = ResultIterable([1])
    group.note = "kept"
    assert vars(pickle.loads(pickle.dumps(group))) == {"data": [1], "note": "kept"}


class Place:
    def __init__(self, town):
        self.town, self.street = town, None

    def __eq__(self, other):
        return self.town == other.town

    __hash__ = None


class RemembersOnce(Place):
    def __hash__(self):
        if "known" not in vars(self):
            self.known = hash((self.town, self.street))
        return self.known


class RemembersByCall(Place):
    def __hash__(self):
        return vars(self).setdefault("known", hash((self.town, self.street)))


class RemembersEachTime(Place):
    def __hash__(self):
        self.known = hash((self.town, self.street))
        return self.known


class RemembersInProperty(Place):
    @functools.cached_property
    def known(self):
        return hash((self.town, self.street))

    def __hash__(self):
        return self.known


@pytest.mark.parametrize("kind", [RemembersOnce, RemembersByCall, RemembersEachTime, RemembersInProperty])
def test_a_key_only_ever_remembers_its_real_hash(kind):
    fresh, used = kind(1), kind(1)
    hash(used)
    assert portable_hash(fresh) == portable_hash(used)
    assert fresh.known == hash((1, None))


def test_keys_that_remember_their_hash_meet_in_a_join(ctx):
    visits = ctx.range(40, numSlices=1).map(lambda n: (RemembersOnce(n % 10), 1))
    assert visits.partitionBy(2).join(visits.reduceByKey(add, 1), 2).count() == 40


SALT = 1


class Salted:
    def __hash__(self, *, extra=0):
        return hash(SALT + extra)


def test_a_keys_hash_reads_live_globals(monkeypatch):
    assert portable_hash(Salted()) == 1
    monkeypatch.setitem(globals(), "SALT", 2)
    assert portable_hash(Salted()) == 2


@pytest.mark.parametrize("kind", [complex, np.complex64, np.complex128])
def test_complex_numbers_have_statistics(ctx, kind):
    stats = ctx.parallelize([kind(1j), kind(2 + 1j), kind(1 + 4j)], 2).stats()
    assert (stats.mean(), stats.min(), stats.max()) == (1 + 2j, 1j, 2 + 1j)
    assert stats.stdev() == pytest.approx(math.sqrt(4 / 3) * 1j)


def test_approximate_actions_answer_from_what_finished_in_time(ctx):
    stuck = ctx.range(8, numSlices=2).mapPartitions(lambda numbers: [threading.Event().wait()])
    assert stuck.countApprox(1) == 0
    for estimate in (stuck.sumApprox(1), stuck.meanApprox(0)):
        assert (estimate, estimate.confidence, estimate.low, estimate.high) == (0, 0, -math.inf, math.inf)
    half = ctx.range(8, numSlices=2).map(lambda n: n if n < 4 else threading.Event().wait())
    timeouts = (20 * 2**attempt for attempt in range(12))
    assert next(filter(None, map(half.sumApprox, timeouts))) == 12


def test_approximate_actions_are_exact_given_time(ctx):
    numbers, forever = ctx.range(10, numSlices=3), 2**63
    total = numbers.sumApprox(forever)
    assert (numbers.countApprox(forever), numbers.meanApprox(forever)) == (10, 4.5)
    assert (total, total.confidence, total.low, total.high) == (45, 1, 45, 45)
    with pytest.raises(JobFailedError, match="ZeroDivisionError"):
        numbers.map(lambda n: 1 / 0).countApprox(forever)
    with pytest.raises(IllegalArgumentException, match="from 0 to 1"):
        numbers.countApprox(forever, 95)


def test_the_bounds_of_a_sum_are_sparks():
    total = estimate_sum([300, 925, 1550], 4, 0.95)
    assert (total, total.low, total.high) == pytest.approx((3700, -1471.517918146632, 8871.517918146632))


@pytest.mark.parametrize(
    ("count", "factor"), [(1, math.inf), (2, 12.7062), (4, 3.18245), (31, 2.04227), (101, 1.95996)]
)
def test_the_bounds_of_a_mean_follow_students_table(count, factor):
    seen = StatCounter(range(count))
    mean = estimate_mean([seen], 2, 0.95)
    error = seen.sampleStdev() / math.sqrt(count) if count > 1 else 1
    assert (mean, (mean.high - mean) / error) == pytest.approx((seen.mean(), factor), rel=1e-5)


def test_a_task_may_start_a_context_only_if_its_conf_allows_it(ctx):
    def nested(allowed):
        with SparkContext("local[1]", conf=SparkConf().set("spark.executor.allowSparkContext", allowed)) as inner:
            shared, seen = inner.broadcast(2), inner.accumulator(0)
            return inner.range(5).map(lambda n: seen.add(1) or n * shared.value).sum(), seen.value

    assert ctx.parallelize(["true"], 1).map(nested).collect() == [(20, 5)]
    with pytest.raises(JobFailedError, match="CONTEXT_ONLY_VALID_ON_DRIVER"):
        ctx.parallelize(["false"], 1).map(nested).collect()
