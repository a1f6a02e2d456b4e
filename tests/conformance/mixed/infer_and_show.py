"""An RDD of Rows, tuples or dicts becomes a DataFrame, with Spark's inferred types and its way of printing."""

import datetime
from decimal import Decimal

from pyspark.sql import Row, SparkSession

spark = SparkSession.builder.master("local[2]").getOrCreate()
sc = spark.sparkContext
books = sc.parallelize(["Dune,412,9.5", "Émile,501,7.25", "Kim,368,"], 2).map(lambda line: line.split(","))
frame = books.map(lambda f: Row(title=f[0], pages=int(f[1]), price=float(f[2]) if f[2] else None)).toDF()
frame.printSchema()
frame.orderBy("pages").show()
print(sc.parallelize([(1, ["a"], {"k": 2.0})]).toDF(["id", "tags", "scores"]).dtypes)
print(spark.createDataFrame(sc.parallelize([{"b": True, "a": b"x"}])).collect())
print(
    spark.createDataFrame(
        sc.parallelize([(datetime.date(2020, 2, 29), Decimal("1.50"))]), "day date, fee decimal(5,2)"
    ).first()
)
print(spark.createDataFrame(sc.emptyRDD(), "n int").count())
try:
    spark.createDataFrame(sc.parallelize([("one",)]), "n int").collect()
except Exception:
    print("a value of the wrong type is refused")
spark.stop()
