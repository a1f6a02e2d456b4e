"""Batches of records: how they are laid out, measured, held in memory and encoded."""
