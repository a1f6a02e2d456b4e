"""Finds an event log and streams it into the status store."""
