"""How often an accumulator inside map() counts each of 10 records."""

from pyspark import SparkContext

sc = SparkContext("local[2]", "accumulator_recount")


def measure(label, use):
    seen = sc.accumulator(0)

    def tick(x):
        seen.add(1)
        return x

    use(sc.parallelize(range(10), 2).map(tick))
    print(label, seen.value)


measure("one action:", lambda r: r.count())
measure("two actions:", lambda r: (r.count(), r.count()))
measure("cached, two actions:", lambda r: (r.cache().count(), r.count()))
measure("shuffle reused by two actions:", lambda r: [(d.count(), d.count()) for d in [r.distinct()]])
measure("sortBy, one action:", lambda r: r.sortBy(lambda x: -x).collect())
measure("zipWithIndex, one action:", lambda r: r.zipWithIndex().collect())
measure("take(2):", lambda r: r.take(2))
sc.stop()
