"""The names of `pyspark.profiler`."""

from emberline.api.profiler import BasicProfiler, Profiler, ProfilerCollector, PStatsParam

__all__ = ["BasicProfiler", "PStatsParam", "Profiler", "ProfilerCollector"]
