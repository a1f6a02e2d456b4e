"""A partition's iterator goes on after a map or filter has raised, so a later step can skip bad records."""

from pyspark import SparkContext

sc = SparkContext("local[2]", "resume_after_error")


def skip_bad(records):
    while True:
        try:
            yield next(records)
        except StopIteration:
            return
        except ValueError:
            continue


few = sc.parallelize(["1", "2", "oops", "4", "5"], 1)
print("map:", few.map(int).mapPartitions(skip_bad).collect())
print("filter:", few.filter(lambda s: int(s) > 1).mapPartitions(skip_bad).collect())
many = sc.parallelize(["oops" if n % 1000 == 10 else str(n) for n in range(20000)], 2)
print("20 bad among 20000:", many.map(lambda s: int(s)).mapPartitions(skip_bad).count())
sc.stop()
