"""An RDD job whose last step saves a table, with its schema made before the session."""

import tempfile

from pyspark.sql import SparkSession
from pyspark.sql.types import LongType, StringType, StructField, StructType

SCHEMA = StructType(
    [
        StructField("key", StringType()),
        StructField("val", StructType([StructField("uses", LongType()), StructField("pages", LongType())])),
    ]
)
with tempfile.TemporaryDirectory() as folder:
    spark = SparkSession.builder.master("local[2]").config("spark.sql.warehouse.dir", folder).getOrCreate()
    seen = spark.sparkContext.accumulator(0)

    def words(page):
        seen.add(1)
        return [(word, (page.split().count(word), 1)) for word in set(page.split())]

    counts = (
        spark.sparkContext.parallelize(["a b a", "b c", "a"] * 1000, 4)
        .flatMap(words)
        .reduceByKey(lambda x, y: (x[0] + y[0], x[1] + y[1]))
    )
    spark.createDataFrame(counts, schema=SCHEMA).coalesce(2).write.format("parquet").option(
        "compression", "gzip"
    ).saveAsTable("counts")
    print(seen.value, sorted(spark.table("counts").collect()))
    print(spark.sql("select key from counts where val.uses > 1500 order by key").rdd.map(lambda row: row.key).collect())
    spark.stop()
