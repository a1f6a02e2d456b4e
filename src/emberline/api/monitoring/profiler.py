"""Profiles of the user's functions, taken in the executors and added up on the driver by an accumulator."""

from __future__ import annotations

import atexit
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from emberline.api.placeholders import Absent
from emberline.api.tasks.accumulators import AccumulatorParam

if TYPE_CHECKING:
    from pstats import Stats

PartitionFunction = Callable[[int, Iterable[Any]], Iterable[Any]]

_LARGEST_BATCH = 1 << 16


class Profiler:
    """Base of the classes that `SparkContext(profiler_cls=...)` takes. One is made for each profiled RDD."""

    def __init__(self, ctx: Any) -> None:
        pass

    def profile(self, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Call `func` and measure it. This runs in an executor, on a copy, once or more for each task."""
        raise NotImplementedError

    def stats(self) -> Any:
        """What has been measured so far."""
        raise NotImplementedError

    def show(self, id: int) -> None:
        """Print the profile of the RDD with this id."""
        raise NotImplementedError

    def dump(self, id: int, path: str) -> None:
        """Save the profile of the RDD with this id into the folder `path`."""
        raise NotImplementedError


class PStatsParam(AccumulatorParam["Stats | None"]):
    """Adds up `pstats.Stats`."""

    @staticmethod
    def zero(value: Stats | None) -> None:
        return None

    @staticmethod
    def addInPlace(value1: Stats | None, value2: Stats | None) -> Stats | None:
        if value1 is None or value2 is None:
            return value1 or value2
        return value1.add(value2)


class BasicProfiler(Profiler):
    """Measures with cProfile."""

    def __init__(self, ctx: Any) -> None:
        self._accumulator = ctx.accumulator(None, PStatsParam())

    def profile(self, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        import cProfile
        import pstats

        profile = cProfile.Profile()
        result = profile.runcall(func, *args, **kwargs)
        stats = pstats.Stats(profile).strip_dirs()
        vars(stats)["stream"] = None  # an open file cannot travel to the driver
        self._accumulator.add(stats)
        return result

    def stats(self) -> Stats | None:
        stats: Stats | None = self._accumulator.value
        return stats

    def show(self, id: int) -> None:
        if stats := self.stats():
            print(f"{'=' * 60}\nProfile of RDD<id={id}>\n{'=' * 60}")
            vars(stats)["stream"] = None  # `print` then looks up standard output afresh
            stats.sort_stats("time", "cumulative").print_stats()

    def dump(self, id: int, path: str) -> None:
        os.makedirs(path, exist_ok=True)
        if stats := self.stats():
            stats.dump_stats(os.path.join(path, f"rdd_{id}.pstats"))


class UDFBasicProfiler(Absent):
    """Profiles SQL's user-defined functions, so it has no work here."""


class MemoryProfiler(Absent):
    """Likewise only for SQL's user-defined functions."""


class ProfilerCollector:
    """A context's profilers. At exit it saves them into `dump_path`, or else prints those not yet shown."""

    def __init__(
        self,
        profiler_cls: type[Profiler],
        udf_profiler_cls: type | None,
        memory_profiler_cls: type | None,
        dump_path: str | None = None,
    ) -> None:
        self.profiler_cls = profiler_cls
        self.profile_dump_path = dump_path
        self.profilers: list[list[Any]] = []  # [RDD id, profiler, whether it was shown], as in PySpark
        atexit.register(self.show_profiles if dump_path is None else partial(self.dump_profiles, dump_path))

    def new_profiler(self, ctx: Any) -> Profiler:
        return self.profiler_cls(ctx)

    def add_profiler(self, id: int, profiler: Profiler) -> None:
        self.profilers.append([id, profiler, False])

    def wrap(self, sc: Any, rdd_id: int, function: PartitionFunction) -> PartitionFunction:
        """`function`, measured under the RDD's id. Pulling its input counts too, so the stage before it is included."""
        profiler = self.new_profiler(sc)
        self.add_profiler(rdd_id, profiler)
        return partial(_profiled, profiler, function)

    def show_profiles(self) -> None:
        """Print each profile that has not been printed."""
        for entry in self.profilers:
            rdd_id, profiler, shown = entry
            if not shown:
                profiler.show(rdd_id)
                entry[2] = True

    def dump_profiles(self, path: str) -> None:
        """Save each profile into the folder `path`, and forget it."""
        for rdd_id, profiler, _ in self.profilers:
            profiler.dump(rdd_id, path)
        self.profilers = []


class _Measuring(threading.local):
    now = False


_measuring = _Measuring()


def _profiled(profiler: Profiler, function: PartitionFunction, index: int, records: Iterable[Any]) -> Iterator[Any]:
    """Measures in doubling batches, so that `take` stays cheap and a partition need not fit in memory."""
    if _measuring.now:  # Python allows one profiler at a time, and the outer one sees these calls
        yield from function(index, records)
        return
    output, size = _lazily(function, index, records), 1
    while True:
        batch: list[Any] = []
        _measuring.now = True
        try:
            profiler.profile(partial(batch.extend, islice(output, size)))
        finally:
            _measuring.now = False
        yield from batch
        if len(batch) < size:
            return
        size = min(2 * size, _LARGEST_BATCH)


def _lazily(function: PartitionFunction, index: int, records: Iterable[Any]) -> Iterator[Any]:
    yield from function(index, records)
