"""The benchmark that checks memory, at a size that suits a test."""

import resource

import pytest

from benchmarks.beyond_memory import OPERATIONS, measure
from emberline import SparkConf, SparkContext, StorageLevel

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_executor_stays_near_its_memory(name):
    assert measure(name, data_mb=400, executor_mb=128, record_bytes=2000) <= 1.5 * 128


def uneven(ctx):
    return ctx.range(12_000, numSlices=1).map(lambda i: (i, f"{i:010}" * (50_000 if 9000 < i < 9800 else 1)))


def huge_group(ctx):
    groups = ctx.range(200_000, numSlices=4).map(lambda i: ("k", f"{i:010}" * 100)).groupByKey(2)
    groups.persist(StorageLevel.MEMORY_AND_DISK).count()
    return groups.flatMap(lambda pair: pair[1])


@pytest.mark.parametrize(
    ("job", "count"),
    [
        (lambda ctx: uneven(ctx).partitionBy(2), 12_000),
        (lambda ctx: uneven(ctx).reduceByKey(max), 12_000),
        (lambda ctx: uneven(ctx).sortByKey(), 12_000),
        (huge_group, 200_000),
    ],
    ids=["uneven shuffle", "uneven table", "uneven sort", "persisted group"],
)
def test_memory_is_bounded_whatever_the_mix_of_sizes(job, count):
    with SparkContext("local[1]", conf=SparkConf().set("spark.executor.memory", "128m")) as ctx:
        assert job(ctx).count() == count
        peak_kb = ctx.range(1).map(lambda _: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss).first()
    assert peak_kb >> 10 <= 1.5 * 128
