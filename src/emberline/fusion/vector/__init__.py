"""Runs steps that are pure arithmetic on whole columns at once, with NumPy, where that gives Python's exact answer."""
