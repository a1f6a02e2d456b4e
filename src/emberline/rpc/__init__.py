"""Framed, authenticated connections between the driver, agents and executors."""
