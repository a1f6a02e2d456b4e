"""The parts of `pyspark.testing` that do not need DataFrames."""
