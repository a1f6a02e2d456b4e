"""The names of `pyspark.profiler`."""

from emberline.api.profiler import (
    BasicProfiler,
    MemoryProfiler,
    Profiler,
    ProfilerCollector,
    PStatsParam,
    UDFBasicProfiler,
)

__all__ = ["BasicProfiler", "MemoryProfiler", "PStatsParam", "Profiler", "ProfilerCollector", "UDFBasicProfiler"]
