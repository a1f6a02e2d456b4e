"""Web pages and Spark's REST routes."""
