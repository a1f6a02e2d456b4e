"""Blocks: each executor's manager and stores, and the driver's directory of them."""
