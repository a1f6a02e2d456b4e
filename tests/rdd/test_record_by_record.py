"""A pipeline means what the same iterators, chained in plain Python, mean."""

from operator import add

import pytest


def reused_pairs(records):
    pair = [None, None]
    for number in records:
        pair[:] = number % 3, number
        yield pair


def fresh_pairs(records):
    return ([number % 3, number] for number in records)


class Total:
    value = 0

    def __radd__(self, other):
        return other + self.value


def skip_errors(records):
    while True:
        try:
            yield next(records)
        except StopIteration:
            return
        except ZeroDivisionError:
            continue


CONSUMERS = {
    "groupByKey": lambda rdd: rdd.groupByKey().mapValues(list),
    "partitionBy": lambda rdd: rdd.partitionBy(2),
    "partition function": lambda rdd: rdd.partitionBy(2, lambda key: key),
    "join": lambda rdd: rdd.join(rdd.context.parallelize([(0, "a"), (2, "b")])),
    "sortByKey": lambda rdd: rdd.sortByKey(numPartitions=2),
    "pipe": lambda rdd: rdd.pipe("cat"),
}


@pytest.mark.parametrize("size", [12, 6000])
@pytest.mark.parametrize("name", CONSUMERS)
def test_one_list_may_serve_for_every_pair(ctx, name, size):
    reused, fresh = (
        CONSUMERS[name](ctx.range(size, numSlices=2).mapPartitions(f)) for f in (reused_pairs, fresh_pairs)
    )
    assert reused.collect() == fresh.collect()


@pytest.mark.parametrize("size", [12, 6000])
def test_actions_and_functions_see_each_record_before_the_next_is_made(ctx, size):
    total = Total()

    def note(number):
        total.value = number
        return number

    numbers = ctx.range(size, numSlices=1).map(note)
    assert numbers.map(lambda _: total).sum() == sum(range(size))
    assert numbers.top(2, key=lambda _: -total.value) == [0, 1]
    placed = numbers.map(lambda number: ("key", number)).partitionBy(2, lambda _: total.value)
    assert placed.values().glom().collect() == [list(range(start, size, 2)) for start in (0, 1)]


def test_what_a_partition_function_returns_reaches_the_next_as_it_is(ctx):
    def kind(records):
        return [hasattr(records, "__len__")]

    lists = ctx.parallelize([1, 2], 1).mapPartitions(list)
    assert lists.mapPartitions(lambda records: [type(records)]).collect() == [list]
    assert lists.union(ctx.range(2, numSlices=1)).mapPartitions(kind).collect() == [False, False]
    assert lists.cache().mapPartitions(kind).collect() == [False]
    numbers = ctx.range(3, 6, numSlices=1)
    assert numbers.mapPartitions(lambda part: [sum(part), len(part), next(part), *part]).collect() == [12, 3, 3, 4, 5]


@pytest.mark.parametrize("size", [5, 6000])
def test_an_iterator_survives_an_error_that_is_caught(ctx, size):
    numbers = ctx.range(size, numSlices=1)
    expected = [number for number in range(size) if number % 4]
    assert numbers.filter(lambda x: 1 / (x % 4)).mapPartitions(skip_errors).collect() == expected
    expanded = numbers.flatMap(lambda x: [x - x % 4, x]).map(lambda x: x % 4 // (x % 4) * x)
    assert expanded.mapPartitions(skip_errors).collect() == expected


def test_any_number_of_partition_functions_may_be_chained(ctx):
    rdd = ctx.range(1100, numSlices=1)
    for _ in range(1200):
        rdd = rdd.mapPartitions(lambda records: (number + 1 for number in records))
    assert rdd.reduce(add) == sum(range(1200, 2300))
