"""RDD: PySpark's class, put together from its topics."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any, Generic, NoReturn, Self, TypeVar

from emberline.api.call_site import call_site
from emberline.api.file_outputs import FileOutputs
from emberline.api.rdd_base import RDDBase, T_co
from emberline.api.rdd_joins import Joins
from emberline.api.rdd_sampling import Sampling
from emberline.api.rdd_sorting import Sorting
from emberline.api.rdd_statistics import Statistics
from emberline.api.rdd_storage import Storage
from emberline.errors.scope import outside_core
from emberline.fusion.steps import MapPartition
from emberline.lineage.flow import AnyStep

U = TypeVar("U")

_serials = count()


class RDD(Joins[T_co], Sorting[T_co], Sampling[T_co], Statistics[T_co], Storage[T_co], FileOutputs[T_co]):
    """A partitioned collection that is computed on demand, and computed again if part of it is lost.

    Transformations give a new RDD and run nothing. Actions run a job.
    """

    def barrier(self) -> RDDBarrier[T_co]:
        """Start a stage whose tasks all run at once, and can wait for each other."""
        return RDDBarrier(self)

    def withResources(self, profile: Any) -> Self:
        """Record a resource profile. It has no effect: every executor has one core."""
        self._resource_profile = profile
        return self

    def getResourceProfile(self) -> Any:
        """The profile given to `withResources`, or None."""
        return self._resource_profile

    @property
    def has_resource_profile(self) -> bool:
        return self._resource_profile is not None

    def _reserialize(self, serializer: object = None) -> Self:
        """Programs call this to make `zip` work in PySpark, whose two sides must be batched alike. Here it does."""
        return self

    def _is_barrier(self) -> bool:
        return self._dataset.node.barrier

    def toDF(self, schema: Any = None, sampleRatio: float | None = None) -> NoReturn:
        """DataFrames are not part of Spark Core."""
        raise outside_core("RDD.toDF")


class PipelinedRDD(RDD[T_co]):
    """One step on top of another RDD."""

    def __init__(
        self,
        prev: RDDBase[Any],
        func: AnyStep | Callable[[int, Iterator[Any]], Iterable[Any]],
        preservesPartitioning: bool = False,
        isFromBarrier: bool = False,
    ) -> None:
        self._make = None
        self._parent = prev
        self._step = MapPartition(func) if callable(func) else func
        self._site = call_site()
        self._serial = next(_serials)
        self._barrier = isFromBarrier
        self._num_partitions = prev._num_partitions
        self.ctx = prev.ctx
        self.partitioner = prev.partitioner if preservesPartitioning else None


class RDDBarrier(Generic[T_co]):
    """An RDD whose next step runs as a barrier stage. Its tasks meet through `BarrierTaskContext`."""

    def __init__(self, rdd: RDD[T_co]) -> None:
        self.rdd = rdd

    def __repr__(self) -> str:
        return f"<pyspark.core.rdd.RDDBarrier object at {id(self):#x}>"

    def mapPartitions(self, f: Callable[[Iterator[T_co]], Iterable[U]], preservesPartitioning: bool = False) -> RDD[U]:
        """`RDD.mapPartitions` in a barrier stage."""
        return _as_barrier(self.rdd.mapPartitions(f, preservesPartitioning))

    def mapPartitionsWithIndex(
        self, f: Callable[[int, Iterator[T_co]], Iterable[U]], preservesPartitioning: bool = False
    ) -> RDD[U]:
        """`RDD.mapPartitionsWithIndex` in a barrier stage."""
        return _as_barrier(self.rdd.mapPartitionsWithIndex(f, preservesPartitioning))


def _as_barrier(rdd: RDD[U]) -> RDD[U]:
    rdd._barrier = True
    return rdd
