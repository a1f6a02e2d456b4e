"""The driver's event loop, and all that runs on it around the scheduler."""
