"""From jobs to stage attempts (Spark's DAGScheduler)."""
