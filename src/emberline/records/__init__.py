"""Batches of records: how they are chunked, measured, held in memory and encoded."""
