"""PySpark's classes that are plain values, and work with no context."""
