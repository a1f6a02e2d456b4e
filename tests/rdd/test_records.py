"""Operations on plain records."""

import pickle
import sys
import time

import pytest

from emberline.errors import JobFailedError
from emberline.fusion.tracebacks import LOOP_FILE


def test_pipe_streams_more_than_a_pipe_holds(ctx):
    assert ctx.range(100_000, numSlices=2).pipe("cat").map(int).sum() == sum(range(100_000))


def test_pipe_allows_a_command_to_stop_reading(ctx):
    assert ctx.range(500_000, numSlices=1).pipe("head -n 2").collect() == ["0", "1"]


def test_pipe_reports_failures_on_either_side(ctx):
    with pytest.raises(JobFailedError, match="status 1"):
        ctx.range(3).pipe("grep nothing", checkCode=True).collect()
    with pytest.raises(JobFailedError, match="ZeroDivisionError"):
        ctx.range(3).map(lambda x: 1 / x).pipe("cat").collect()


def test_zip_refuses_unequal_partitions(ctx):
    with pytest.raises(JobFailedError, match="same number of records"):
        ctx.range(4, numSlices=2).zip(ctx.range(5, numSlices=2)).collect()


def test_repartition_is_even(ctx):
    assert ctx.range(9, numSlices=3).repartition(9).glom().map(len).collect() == [1] * 9


@pytest.mark.parametrize("depth", [1, 2, 5])
def test_trees(ctx, depth):
    numbers = ctx.range(100, numSlices=30)
    assert numbers.treeReduce(max, depth) == 99
    assert numbers.treeAggregate(0, lambda total, _: total + 1, int.__add__, depth) == 100


def test_an_rdd_with_no_partitions(ctx):
    empty = ctx.emptyRDD()
    assert empty.reduceByKey(max).collect() == empty.sortByKey().collect() == empty.repartition(2).collect() == []
    assert empty.join(empty).collect() == empty.coalesce(1).zipWithIndex().collect() == []
    assert (empty.count(), empty.sum(), empty.isEmpty(), empty.stats().count()) == (0, 0, True, 0)
    with pytest.raises(ValueError, match="empty RDD"):
        empty.max()


@pytest.mark.parametrize("prefetch", [False, True])
def test_a_local_iterator_runs_only_the_partitions_it_reaches(ctx, prefetch):
    records = ctx.parallelize([4, 2, 1, 0], 4).map(lambda x: 4 // x).toLocalIterator(prefetch)
    assert [next(records) for _ in range(3)] == [1, 2, 4]
    with pytest.raises(JobFailedError, match="ZeroDivisionError"):
        next(records)


@pytest.mark.parametrize("distinct", [1, 500, 60_000])
def test_approximate_distinct_count(ctx, distinct):
    estimate = ctx.range(120_000, numSlices=3).map(lambda n: (n % distinct, "x")).countApproxDistinct(0.05)
    assert estimate == pytest.approx(distinct, rel=0.05)


def test_histogram(ctx):
    values = ctx.parallelize([0, 1, 4.9, 5, 10, None, float("nan")], 2)
    assert values.histogram(2) == ([0, 5, 10], [3, 2])
    assert values.histogram([1, 2, 5]) == ([1, 2, 5], [1, 2])
    with pytest.raises(ValueError, match="rising order"):
        values.histogram([2, 1])


@pytest.mark.parametrize(("size", "inlined"), [(10, False), (50_000, True)])
def test_only_a_partition_of_some_size_is_worth_inlining(ctx, tmp_path, size, inlined):
    def caller():
        return sys._getframe(1).f_code.co_name

    opaque = [caller]
    (tmp_path / "lines").write_text("line\n" * size)
    numbers = ctx.range(size, numSlices=1)
    for rdd in (numbers, numbers.map(str).cache(), ctx.textFile(str(tmp_path / "lines"), 1), numbers.repartition(1)):
        assert rdd.map(lambda _: opaque[0]()).take(200)[-1] == (LOOP_FILE if inlined else "<lambda>")


@pytest.mark.parametrize("count", [1, 3000])
def test_a_c_function_may_import_a_module(ctx, count):
    """The import looks for the builtins among the globals of its caller, which is a generated loop."""
    assert ctx.parallelize([pickle.dumps(range(2))] * count, 1).map(pickle.loads).collect() == [range(2)] * count
    dates = ctx.parallelize(["Mon Jan 1 00:00:00 2001"] * count, 1).map(time.strptime)
    assert dates.map(lambda date: date.tm_year).sum() == 2001 * count
