"""repartition(n) should spread records evenly."""

from pyspark import SparkContext

sc = SparkContext("local[2]", "repartition_skew")
sizes = lambda r: r.glom().map(len).collect()
print("8 records over 4:", sizes(sc.parallelize(range(8), 1).repartition(4)))
print("40 records over 8, each 4 to 6:", all(4 <= n <= 6 for n in sizes(sc.parallelize(range(40), 2).repartition(8))))
print("coalesce cannot grow:", sc.parallelize(range(8), 2).coalesce(4).getNumPartitions())
print("list slicing:", sizes(sc.parallelize(list(range(10)), 4)), "range slicing:", sizes(sc.parallelize(range(10), 4)))
print("list of 3000 in 2:", sizes(sc.parallelize(list(range(3000)), 2)))
sc.stop()
