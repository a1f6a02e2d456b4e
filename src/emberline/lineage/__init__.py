"""Datasets: what each partition is made from, and how a task computes it."""
