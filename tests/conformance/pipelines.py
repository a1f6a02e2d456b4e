"""Builds a random RDD pipeline from each seed, and prints a line of JSON about it. Runs on either engine.

    python pipelines.py FIRST_SEED END_SEED

Partitions are compared record by record, in order, except after the few last steps whose layout is a known departure.
"""

import json
import random
import sys
from collections import namedtuple
from datetime import date
from decimal import Decimal
from fractions import Fraction
from operator import add

from pyspark import SparkConf, SparkContext, StorageLevel

Point = namedtuple("Point", "x y")

KEY_POOLS = [
    range(-3, 12),
    [0, 0.0, -0.0, False, 1, 1.0, True, Decimal(1), Fraction(1, 2), 0.5, -1, -2, float("inf")],
    [2**31 - 1, 2**31, -(2**31), 2**61 - 1, 2**61, 2**63, -(2**63), 10**30],
    ["", " ", "a", "A", "ab", "é", "e\u0301", "日本", "😀", "a\0b", "\n"],
    [None, "a", b"a", b"", 0, (), date(2024, 2, 29), frozenset({1, "a"}), 2.5],
    [(), (None,), (1, None), (1, 2), Point(1, 2), (1.0, 2), ((1, 2), "a"), ("a", ("b", (None,))), (-1, -1), (2**64, 0)],
]
VALUE_POOLS = [
    range(100),
    [0.1, 0.2, 0.3, 1e16, -1e16, 3],
    [None, "", 0, False, (), "x", b"\xff", 1.5, float("nan")],
    [[], [1, [2]], {"k": [1]}, {1, 2}, bytearray(b"ab"), Point(0, [1]), 1j],
]
SIZES = [0, 1, 2, 7, 30, 30, 120, 2500]

# Every fifth pipeline has thousands of records of one form, which take the paths that work on whole columns.
FORMS = [
    lambda i: i,
    lambda i: (i - 50) * 2**40,
    lambda i: i / 8,
    lambda i: (i % 90, -i // 90),
    lambda i: f"key{i}",
    lambda i: (i % 90, str(i // 90)),
    lambda i: ((i % 7, -i), i % 2 == 0, None),
    lambda i: Point(i, b"y"),
    lambda i: date.fromordinal(1 + i),
]
MUTABLE_FORMS = [lambda i: [i, "a"], lambda i: {"n": i, "word": str(i % 9)}]


def spelled(value):
    """Like repr, but the same in every process."""
    if isinstance(value, set | frozenset):
        return f"{type(value).__name__}{sorted(map(spelled, value))}"
    if isinstance(value, list | tuple):
        return f"{type(value).__name__}({', '.join(map(spelled, value))})"
    if isinstance(value, dict):
        return f"dict{spelled(list(value.items()))}"
    return repr(value)


def weight(value):
    return sum(spelled(value).encode()) % 97


def lists(groups):
    return tuple(map(list, groups))


def scaled(index, records):
    return ((key, (index, value)) for key, value in records)


# Each step takes pairs and gives pairs: (rdd, a source of other RDDs, a partition count, a small number).
STEPS = {
    "map": lambda r, other, n, k: r.map(lambda kv: (weight(kv) % (k + 1), kv)),
    "filter": lambda r, other, n, k: r.filter(lambda kv: weight(kv) % 3 != k % 3),
    "flatMap": lambda r, other, n, k: r.flatMap(lambda kv: [kv] * (weight(kv) % 3)),
    "mapValues": lambda r, other, n, k: r.mapValues(lambda v: [v, k]),
    "flatMapValues": lambda r, other, n, k: r.flatMapValues(lambda v: (v for _ in range(weight(v) % 3))),
    "keyBy": lambda r, other, n, k: r.values().keyBy(weight),
    "mapPartitionsWithIndex": lambda r, other, n, k: r.mapPartitionsWithIndex(scaled, k % 2 == 0),
    "glom": lambda r, other, n, k: r.glom().map(lambda part: (len(part), part[:2])),
    "zipWithIndex": lambda r, other, n, k: r.keys().zipWithIndex(),
    "zipWithUniqueId": lambda r, other, n, k: r.keys().zipWithUniqueId(),
    "zip": lambda r, other, n, k: r.keys().zip(r.values().map(weight)),
    "sample": lambda r, other, n, k: r.sample(k % 2 == 0, 0.6, k),
    "randomSplit": lambda r, other, n, k: r.randomSplit([1, 2, 3], k)[k % 3],
    "sampleByKey": lambda r, other, n, k: r.keyBy(lambda kv: weight(kv) % 2).sampleByKey(k > 4, {0: 0.3, 1: 0.9}, k),
    "union": lambda r, other, n, k: r.union(other()),
    "regroup": lambda r, other, n, k: r.map(lambda kv: ((kv[0], k), (kv[1], 1))).map(lambda kv: (kv[0][0], kv[1])),
    "selfUnion": lambda r, other, n, k: r + r,
    "cache": lambda r, other, n, k: r.map(tuple).cache(),
    "persist": lambda r, other, n, k: r.mapValues(lambda v: v).persist(StorageLevel.DISK_ONLY),
    "partitionBy": lambda r, other, n, k: r.partitionBy(n),
    "partitionByWeight": lambda r, other, n, k: r.partitionBy(n, weight),
    "reduceByKey": lambda r, other, n, k: r.mapValues(weight).reduceByKey(lambda a, b: (3 * a + b) % 1009, n),
    "foldByKey": lambda r, other, n, k: r.mapValues(lambda v: [v]).foldByKey([], add, n),
    "aggregateByKey": lambda r, other, n, k: r.aggregateByKey(k, lambda a, v: a + weight(v), max, n),
    "combineByKey": lambda r, other, n, k: r.combineByKey(lambda v: [v], lambda a, v: [*a, v], add, n),
    "groupByKey": lambda r, other, n, k: r.groupByKey(n).mapValues(list),
    "groupBy": lambda r, other, n, k: r.groupBy(lambda kv: weight(kv) % 4, n).mapValues(list),
    "distinct": lambda r, other, n, k: r.mapValues(lambda v: weight(v) % 3).distinct(n),
    "join": lambda r, other, n, k: r.join(other(), n),
    "leftOuterJoin": lambda r, other, n, k: r.leftOuterJoin(other(), n),
    "rightOuterJoin": lambda r, other, n, k: r.rightOuterJoin(other(), n),
    "fullOuterJoin": lambda r, other, n, k: r.fullOuterJoin(other(), n),
    "coPartitionedJoin": lambda r, other, n, k: r.partitionBy(n or 2).join(other().partitionBy(n or 2), n),
    "cogroup": lambda r, other, n, k: r.cogroup(other(), n).mapValues(lists),
    "groupWith": lambda r, other, n, k: r.groupWith(other(), other()).mapValues(lists),
    "subtractByKey": lambda r, other, n, k: r.subtractByKey(other(), n),
    "subtract": lambda r, other, n, k: r.keys().subtract(other().keys(), n).map(lambda key: (key, k)),
    "intersection": lambda r, other, n, k: r.keys().intersection(other().keys()).map(lambda key: (key, k)),
    "sortBy": lambda r, other, n, k: r.sortBy(weight, k % 2 == 0, n),
    "sortByKey": lambda r, other, n, k: r.map(lambda kv: (spelled(kv[0]), kv[1])).sortByKey(k % 2 == 0, n),
    "sortByNumber": lambda r, other, n, k: r.zipWithIndex().sortBy(lambda p: p[1] * 31 % 997 - k, k % 2 == 0, n).keys(),
    "arithmetic": lambda r, other, n, k: r.zipWithIndex().values().map(lambda i: (i * 7919 % 3001 - k, f"{i / 8}")),
    "sortByTuple": lambda r, other, n, k: r.sortBy(lambda kv: (weight(kv[0]) / 2, spelled(kv[1])), k % 2 == 0, n),
    "sortWithin": lambda r, other, n, k: r.keyBy(weight).repartitionAndSortWithinPartitions(n, ascending=k % 2 == 0),
}


def in_order(rdd):
    return rdd.glom().collect()


def by_partition(rdd):
    return [sorted(map(spelled, part)) for part in rdd.glom().collect()]


def as_a_whole(rdd):
    return rdd.getNumPartitions(), sorted(map(spelled, rdd.collect()))


ENDINGS = {
    "cartesian": lambda r, other, n, k: by_partition(r.cartesian(other())),
    "repartition": lambda r, other, n, k: as_a_whole(r.repartition(n or 3)),
    "coalesce": lambda r, other, n, k: as_a_whole(r.coalesce(n or 1)),
    "count": lambda r, other, n, k: (r.count(), r.isEmpty()),
    "take": lambda r, other, n, k: r.take(k * k),
    "first": lambda r, other, n, k: r.first(),
    "top": lambda r, other, n, k: (r.map(spelled).top(k), r.takeOrdered(k, weight)),
    "takeSample": lambda r, other, n, k: r.takeSample(k % 2 == 0, k * 3, k),
    "reduce": lambda r, other, n, k: r.map(weight).reduce(lambda a, b: (3 * a + b) % 1009),
    "fold": lambda r, other, n, k: r.map(weight).fold(k, add),
    "aggregate": lambda r, other, n, k: r.aggregate((), lambda a, kv: (*a[-2:], kv), add),
    "treeAggregate": lambda r, other, n, k: r.map(weight).treeAggregate(0, add, add, k % 3 + 1),
    "treeReduce": lambda r, other, n, k: r.map(weight).treeReduce(max),
    "sum": lambda r, other, n, k: r.map(lambda kv: weight(kv) / 7).sum(),
    "extremes": lambda r, other, n, k: (r.min(weight), r.max(weight)),
    "stats": lambda r, other, n, k: [float(x) for x in r.map(weight).stats().asDict().values()],
    "histogram": lambda r, other, n, k: r.map(weight).histogram(k + 1),
    "countByKey": lambda r, other, n, k: dict(r.countByKey()),
    "collectAsMap": lambda r, other, n, k: r.collectAsMap(),
    "reduceByKeyLocally": lambda r, other, n, k: r.mapValues(weight).reduceByKeyLocally(add),
    "lookup": lambda r, other, n, k: r.keyBy(lambda kv: weight(kv) % 5).partitionBy(n or 2).lookup(k % 5),
    "toLocalIterator": lambda r, other, n, k: list(r.toLocalIterator()),
}


def run(sc, seed):
    rng = random.Random(seed)
    keys, values = list(rng.choice(KEY_POOLS)), list(rng.choice(VALUE_POOLS))
    in_bulk, key_form, value_form = seed % 5 == 4, rng.choice(FORMS), rng.choice(FORMS + MUTABLE_FORMS)

    def source(size, keys=keys):
        return sc.parallelize([(rng.choice(keys), rng.choice(values)) for _ in range(size)], rng.choice([1, 2, 3, 5]))

    def bulk(key_counts):
        count = rng.choice(key_counts)
        numbers = rng.sample(range(count), 6000) if count > 6000 else rng.choices(range(count), k=6000)
        return sc.parallelize([(key_form(i), value_form(j)) for j, i in enumerate(numbers)], rng.choice([1, 2]))

    def other():
        if in_bulk and not story[-1].startswith("cartesian"):
            return bulk([6000, 9000])
        return source(rng.choice([0, 3, 8]), rng.sample(keys, 5))

    def apply(table, name, rdd):
        n, k = rng.choice([None, 1, 2, 3, 4, 7]), rng.randrange(10)
        story.append(f"{name}(n={n}, k={k})")
        return table[name](rdd, other, n, k)

    rdd, story, report = bulk([40, 3000, 9000]) if in_bulk else source(rng.choice(SIZES)), [], {"seed": seed}
    for name in rng.choices(list(STEPS), k=rng.randint(1, 4)):
        rdd = apply(STEPS, name, rdd)
    report["partitions"] = spelled(in_order(rdd))
    report["partitioned"] = rdd.partitioner is not None
    try:
        report["ending"] = spelled(apply(ENDINGS, rng.choice(list(ENDINGS)), rdd))
    except ValueError:
        report["ending"] = "ValueError"  # such as `first` of nothing
    return report | {"story": story}


def main(first, end):
    conf = SparkConf().set("spark.ui.enabled", False).set("spark.ui.showConsoleProgress", False)
    with SparkContext("local[2]", "pipelines", conf=conf) as sc:
        for seed in range(int(first), int(end)):
            if seed == (3 * int(first) + int(end)) // 4:  # from here on, Emberline's executors have NumPy to help them
                sc.range(4_000_000).map(lambda x: x + 1).count()
            print(json.dumps(run(sc, seed)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
