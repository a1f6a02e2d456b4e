"""Executors and hosts coming and going."""
