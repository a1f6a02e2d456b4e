"""Runs DataFrames on Sail, and carries their data to and from RDDs as files that the executors write and read.

It is imported at a program's first DataFrame call. The executors run `decode`, `encode`, `lines` and `parts`, and
`sail_process` is Sail's process; the rest is the driver's.
"""
