"""Typed settings under Spark's keys. Each topic module declares the settings of one part of the engine."""
