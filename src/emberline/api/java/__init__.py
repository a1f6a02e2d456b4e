"""Stand-ins for the Java classes that ordinary programs reach through `sc._jvm`. They are imported on first use."""
