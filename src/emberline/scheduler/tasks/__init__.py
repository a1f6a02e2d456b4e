"""From task sets to launches (Spark's TaskSchedulerImpl)."""
