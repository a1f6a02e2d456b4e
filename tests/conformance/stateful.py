"""Feeds reused records and functions with state to every consumer, and prints a line of JSON for each seed.

    python stateful.py FIRST_SEED END_SEED

It runs on either engine. Seeds take the consumers in turn, and the rest of the pipeline is random.

Where PySpark gathers records into batches (results, the cache, a shuffle's values), what a reused object shows depends
on the batch size. Consumers of that kind get copies of whatever would be left in the batch, and nothing else.
"""

# ruff: noqa: B008 - a default argument is the object that a function reuses

import hashlib
import json
import random
import sys
import tempfile
from operator import add
from pathlib import Path

import numpy as np
from pyspark import SparkConf, SparkContext, StorageLevel


class Box:
    """A number that can be changed in place."""

    def __init__(self, n=0):
        self.n = n

    def __repr__(self):
        return f"Box({self.n})"

    def __add__(self, other):
        return Box(self.n + getattr(other, "n", other))

    __radd__ = __add__

    def __lt__(self, other):
        return self.n < getattr(other, "n", other)

    def __gt__(self, other):
        return self.n > getattr(other, "n", other)


class Clock:
    """State that all the functions of a pipeline share. Every use changes it, so it shows the order of the calls."""

    def __init__(self):
        self.now = 0

    def see(self, record):
        self.now = (self.now * 31 + weight(record) + 1) % 1009
        return self.now

    def merge(self, a, b):
        return self.see((a, b))

    def key(self, record):
        return self.see(record) % 5


def weight(record):
    return sum(repr(record).encode()) % 97


def refilled(whole, contents):
    whole[:] = contents
    return whole


def updated(whole, **contents):
    (whole if isinstance(whole, dict) else vars(whole)).update(contents)
    return whole


# Each gives a function from a number to a pair.
FORMS = {
    "immutable": lambda: lambda n: (n % 7, n),
    "fresh list": lambda: lambda n: [n % 7, [n]],
    "reused pair": lambda: lambda n, pair=[]: refilled(pair, (n % 7, n)),
    "reused list": lambda: lambda n, value=[]: (n % 7, refilled(value, [n] * (n % 3))),
    "reused dict": lambda: lambda n, value={}: (f"k{n % 7}", updated(value, n=n)),
    "reused bytearray": lambda: lambda n, value=bytearray(): (n % 7, refilled(value, b"%d" % n)),
    "reused object": lambda: lambda n, value=Box(): ((n % 7, None), updated(value, n=n)),
    "reused deep inside": lambda: lambda n, value=[]: (n % 7, (1, ("a", refilled(value, [n])))),
}


def twice(make):
    def generate(n):
        yield make(n)
        yield make(n + 1)

    return generate


PRODUCERS = {
    "map": lambda r, make: r.map(make),
    "flatMap": lambda r, make: r.flatMap(twice(make)),
    "lazy flatMap": lambda r, make: r.flatMap(lambda n: (make(n + i) for i in range(n % 3))),
    "mapPartitions": lambda r, make: r.mapPartitions(lambda numbers: (make(n) for n in numbers)),
    "builtin map": lambda r, make: r.mapPartitionsWithIndex(lambda _, numbers: map(make, numbers)),
}


def skipping(records):
    while True:
        try:
            yield next(records)
        except StopIteration:
            return
        except ZeroDivisionError:
            continue


# Each takes pairs and gives pairs: (rdd, the clock).
STEPS = {
    "map": lambda r, c: r.map(lambda kv: kv),
    "filter": lambda r, c: r.filter(lambda kv: weight(kv) % 4),
    "filter with state": lambda r, c: r.filter(c.key),
    "mapValues": lambda r, c: r.mapValues(lambda v: (c.see(v), v)),
    "flatMapValues": lambda r, c: r.flatMapValues(lambda v: (v for _ in range(c.see(v) % 3))),
    "keyBy": lambda r, c: r.keyBy(c.key),
    "values": lambda r, c: r.values().keyBy(weight),
    "mapPartitions": lambda r, c: r.mapPartitions(lambda part: (kv for kv in part if c.key(kv))),
    "pass through": lambda r, c: r.mapPartitions(lambda part: part),
    "caught error": lambda r, c: r.filter(lambda kv: 1 / c.key(kv)).mapPartitions(skipping),
    "sample": lambda r, c: r.sample(False, 0.7, 1),
    "sample again": lambda r, c: r.sample(True, 1.2, 1),
    "zipWithUniqueId": lambda r, c: r.zipWithUniqueId().map(lambda p: (p[1] % 7, p[0])),
}


def copies(r):
    return r.map(lambda kv: (kv[0], weight(kv[1])))


def lists(r):
    return r.map(lambda kv: [kv[0], [weight(kv[1])]])


def one_pair(r):
    return r.map(lambda kv, pair=[]: refilled(pair, (kv[0], weight(kv[1]))))


def one_box(r):
    return r.map(lambda kv, box=Box(): updated(box, n=weight(kv)))


def one_array(r):
    return r.map(lambda kv, array=np.zeros(1): refilled(array, weight(kv)))


def parts(r):
    return r.glom().collect()


def groups(r):
    return parts(r.mapValues(lambda values: [list(v) if hasattr(v, "data") else v for v in values]))


def names(r):
    return r.context.parallelize([(0, "a"), (1, "b"), ("k2", "c"), ((3, None), "d"), (9, "e")], 2)


def grow(kv):
    kv[1].append(len(kv[1]))
    return repr(kv)


def mutated_twice(r):
    return r.map(grow).collect(), r.map(grow).collect(), r.collect()


def saved(save, read):
    with tempfile.TemporaryDirectory() as folder:
        save(path := str(Path(folder, "out")))
        return read(path)


def text_of(path):
    return [part.read_text() for part in sorted(Path(path).glob("part-*"))]


def accumulated(r, act):
    total = r.context.accumulator(0)
    return act(total.add), total.value


def checkpointed(r):
    r.localCheckpoint()
    r.count()
    return r


# (rdd of pairs, the clock, a partition count)
CONSUMERS = {
    # Actions
    "collect": lambda r, c, n: r.map(c.see).collect(),
    "toLocalIterator": lambda r, c, n: list(r.map(c.see).toLocalIterator()),
    "count": lambda r, c, n: r.filter(c.key).count(),
    "take": lambda r, c, n: accumulated(r, lambda note: r.map(lambda kv: note(1) or c.see(kv)).take(n)),
    "foreach": lambda r, c, n: accumulated(r, lambda note: r.foreach(lambda kv: note(c.see(kv)))),
    "foreachPartition": lambda r, c, n: accumulated(
        r, lambda note: r.foreachPartition(lambda part: note(sum(map(c.see, part))))
    ),
    "reduce": lambda r, c, n: r.reduce(c.merge),
    "treeReduce": lambda r, c, n: one_box(r).treeReduce(add),
    "fold": lambda r, c, n: r.fold(0, c.merge),
    "fold with an operator": lambda r, c, n: one_box(r).fold(0, add),
    "aggregate": lambda r, c, n: r.aggregate(0, c.merge, add),
    "treeAggregate": lambda r, c, n: r.treeAggregate(0, c.merge, add),
    "sum": lambda r, c, n: one_box(r).sum(),
    "mean": lambda r, c, n: one_array(r).mean().round(6).tolist(),
    "max and min": lambda r, c, n: (weight(r.max(c.see)), weight(r.min(weight)), one_box(r).max()),
    "top": lambda r, c, n: (one_box(r).top(n), r.map(c.see).top(n, lambda x: (x == c.now, x))),
    "takeOrdered": lambda r, c, n: r.map(lambda kv: (c.see(kv),)).takeOrdered(n, lambda t: (c.now - t[0], t)),
    "histogram": lambda r, c, n: r.map(c.see).histogram([0, 100, 500, 1009]),
    "countByKey": lambda r, c, n: sorted(r.countByKey().items(), key=repr),
    "countByValue": lambda r, c, n: sorted(r.map(c.key).countByValue().items()),
    "reduceByKeyLocally": lambda r, c, n: one_pair(r).reduceByKeyLocally(c.merge),
    "lookup": lambda r, c, n: one_pair(r.keyBy(c.key)).lookup(n),
    "glom": lambda r, c, n: r.glom().map(repr).collect(),
    "zipWithIndex": lambda r, c, n: r.zipWithIndex().map(c.see).collect(),
    # Shuffles
    "partitionBy": lambda r, c, n: parts(one_pair(r).partitionBy(n)),
    "partition function": lambda r, c, n: parts(copies(r).partitionBy(n, c.see)),
    "partition function of a reused key": lambda r, c, n: parts(
        r.map(lambda kv: (kv, weight(kv))).partitionBy(n, weight).values()
    ),
    "sort within partitions": lambda r, c, n: parts(
        one_pair(r).repartitionAndSortWithinPartitions(n, c.see, keyfunc=repr)
    ),
    "reduceByKey": lambda r, c, n: parts(one_pair(r).reduceByKey(add, n)),
    "reduceByKey with state": lambda r, c, n: parts(copies(r).reduceByKey(c.merge, n).map(c.see)),
    "reduceByKey of a reused value": lambda r, c, n: parts(one_box(r).keyBy(c.key).reduceByKey(add, n)),
    "reduceByKey's partition function": lambda r, c, n: parts(copies(r).reduceByKey(add, n, c.see)),
    "foldByKey": lambda r, c, n: parts(r.foldByKey(0, c.merge, n)),
    "aggregateByKey": lambda r, c, n: parts(r.aggregateByKey(0, c.merge, add, n)),
    "combineByKey": lambda r, c, n: parts(r.combineByKey(c.see, c.merge, add, n)),
    "groupByKey": lambda r, c, n: groups(one_pair(r).groupByKey(n)),
    "groupByKey's partition function": lambda r, c, n: parts(copies(r).groupByKey(n, c.see).mapValues(len)),
    "groupBy": lambda r, c, n: parts(r.groupBy(c.key, n).mapValues(len)),
    "distinct": lambda r, c, n: parts(r.map(c.see).distinct(n)),
    "join": lambda r, c, n: parts(one_pair(r).join(names(r), n)),
    "outer join": lambda r, c, n: parts(names(r).fullOuterJoin(one_pair(r), n)),
    "cogroup": lambda r, c, n: groups(one_pair(r).cogroup(names(r), n)),
    "self join": lambda r, c, n: groups(one_pair(r).cogroup(copies(r), n)),
    "subtractByKey": lambda r, c, n: parts(one_pair(r).subtractByKey(names(r), n)),
    "sortBy": lambda r, c, n: copies(r).sortBy(c.see, numPartitions=n).collect(),
    "sortBy of reused records": lambda r, c, n: r.sortBy(weight, numPartitions=n).count(),
    "sortByKey": lambda r, c, n: one_pair(r.keyBy(c.see)).sortByKey(numPartitions=n + 1).collect(),
    "repartition": lambda r, c, n: sorted(r.map(c.see).repartition(n).collect()),
    "a shuffle's records mutated": lambda r, c, n: mutated_twice(lists(r).partitionBy(n)),
    # Saves and pipes
    "saveAsTextFile": lambda r, c, n: saved(r.saveAsTextFile, text_of),
    "saveAsPickleFile": lambda r, c, n: saved(
        lists(r).saveAsPickleFile, lambda path: sorted(map(repr, r.context.pickleFile(path).collect()))
    ),
    "saveAsSequenceFile": lambda r, c, n: saved(
        r.map(lambda kv: (c.see(kv), repr(kv))).saveAsSequenceFile,
        lambda path: sorted(r.context.sequenceFile(path).collect()),
    ),
    "pipe": lambda r, c, n: r.pipe("cat").collect(),
    # PySpark sends the functions on the two sides of these separately, so each side has its own copy of the state.
    "cache": lambda r, c, n: [cached.map(c.see).collect() for cached in [copies(r).cache()] * 2],
    "persist": lambda r, c, n: copies(r).persist(StorageLevel.DISK_ONLY).map(c.see).collect(),
    "cached records mutated": lambda r, c, n: mutated_twice(lists(r).cache()),
    "localCheckpoint": lambda r, c, n: mutated_twice(checkpointed(lists(r))),
    "union": lambda r, c, n: copies(r).union(names(r)).map(c.see).collect(),
    "coalesce": lambda r, c, n: copies(r).coalesce(1).map(c.see).collect(),
    "zip": lambda r, c, n: r.map(weight).zip(r.map(repr)).map(c.see).collect(),
    "cartesian": lambda r, c, n: sorted(copies(r).cartesian(names(r)).map(repr).collect()),
}


def run(sc, seed):
    rng, clock = random.Random(seed), Clock()
    form, producer, ticks = rng.choice(list(FORMS)), rng.choice(list(PRODUCERS)), rng.random() < 0.7
    steps, consumer = rng.choices(list(STEPS), k=rng.choice([0, 0, 1, 2])), list(CONSUMERS)[seed % len(CONSUMERS)]
    size, slices, n = rng.choice([30, 300, 6000]), rng.choice([1, 2]), rng.choice([1, 2, 3])
    make = FORMS[form]()
    rdd = PRODUCERS[producer](sc.range(size, numSlices=slices), (lambda i: make(clock.see(i))) if ticks else make)
    for step in steps:
        rdd = STEPS[step](rdd, clock)
    answer = repr(CONSUMERS[consumer](rdd, clock, n))
    story = f"range({size}, {slices}), {producer} of {form}{' with state' * ticks}, {steps}, {consumer}({n})"
    return {"seed": seed, "story": story, "answer": answer[:120], "digest": hashlib.sha256(answer.encode()).hexdigest()}


def main(first, end):
    conf = SparkConf().set("spark.ui.enabled", False).set("spark.ui.showConsoleProgress", False)
    with SparkContext("local[2]", "stateful", conf=conf) as sc:
        for seed in range(int(first), int(end)):
            print(json.dumps(run(sc, seed)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
