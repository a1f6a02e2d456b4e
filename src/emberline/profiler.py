"""The names of `pyspark.profiler`."""

from emberline.api.monitoring.profiler import (
    BasicProfiler,
    MemoryProfiler,
    Profiler,
    ProfilerCollector,
    PStatsParam,
    UDFBasicProfiler,
)

__all__ = ["BasicProfiler", "MemoryProfiler", "PStatsParam", "Profiler", "ProfilerCollector", "UDFBasicProfiler"]
