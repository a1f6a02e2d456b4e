"""As much of `pyspark.sql` as RDD programs need."""
