"""The shell that feeds the scheduler from a fake clock and network."""
