"""Files are read as a DataFrame and worked on as an RDD, and the result goes back."""

import tempfile
from pathlib import Path

from pyspark.sql import SparkSession

spark = SparkSession.builder.master("local[2]").getOrCreate()
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "sales.csv").write_text('shop,units,note\nnorth,3,"late, wet"\nsouth,5,\nnorth,4,ok\n')
    sales = spark.read.csv(f"{folder}/sales.csv", header=True, inferSchema=True)
    print(sales.rdd.first().asDict())
    totals = sales.rdd.map(lambda row: (row.shop, row["units"])).reduceByKey(lambda a, b: a + b)
    totals.toDF(["shop", "units"]).write.parquet(f"{folder}/totals")
    print(sorted(spark.read.parquet(f"{folder}/totals").rdd.map(tuple).collect()))
    print(
        spark.read.json(spark.sparkContext.parallelize(['{"a": 1, "b": {"c": "x"}}', '{"a": 2}']))
        .orderBy("a")
        .collect()
    )
    print(spark.range(10).rdd.map(lambda row: row.id).sum())
spark.stop()
