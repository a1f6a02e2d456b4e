"""The shell that feeds the scheduler from real processes."""
