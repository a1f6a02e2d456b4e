"""Stands in for the `py4j` package, of which RDD programs need only a few names."""
