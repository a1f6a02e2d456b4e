"""The records that the other parts act on: executors, and work from jobs down to attempts."""
