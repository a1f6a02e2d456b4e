"""Emberline: Spark Core in Python, with no JVM."""
