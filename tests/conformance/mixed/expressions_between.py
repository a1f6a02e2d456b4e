"""Column expressions, a window and a UDF between two RDD steps."""

from pyspark import SparkContext
from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as F

sc = SparkContext("local[2]")
spark = SparkSession(sc)
names = sc.broadcast({0: "even", 1: "odd"})
scores = sc.range(1, 9, numSlices=3).map(lambda n: (n % 2, n * n)).toDF(["kind", "score"])
ranked = scores.withColumn("rank", F.row_number().over(Window.partitionBy("kind").orderBy(F.desc("score")))).where(
    "rank <= 2"
)
named = ranked.select(F.udf(lambda kind: names.value[kind])("kind").alias("name"), "score")
print(
    named.groupBy("name")
    .agg(F.sum("score").alias("total"))
    .orderBy("name")
    .rdd.map(lambda row: f"{row.name}={row.total}")
    .collect()
)
print(scores.orderBy(F.desc("score")).rdd.zipWithIndex().map(lambda pair: (pair[1], pair[0].score)).take(3))
spark.stop()
