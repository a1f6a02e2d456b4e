"""What the engine reports about itself: event types, the bus, and the log in Spark's format."""
