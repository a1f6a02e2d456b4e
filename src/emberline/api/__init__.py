"""PySpark's classes: a thin face over the engine, split by topic."""
