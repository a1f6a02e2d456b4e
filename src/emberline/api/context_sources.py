"""Making RDDs and shared variables from what the driver has."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, TypeVar, cast

from emberline.api import accumulators
from emberline.api.accumulators import Accumulator, AccumulatorParam
from emberline.api.broadcast import Broadcast
from emberline.api.call_site import call_site
from emberline.api.context_base import ContextBase
from emberline.api.partitioner import partition_count
from emberline.api.rdd import RDD
from emberline.api.rdd_base import RDDBase
from emberline.lineage.collections import ListDataset, RangeDataset, encode_slices
from emberline.lineage.combinations import AlignedUnion, Union

if TYPE_CHECKING:
    from emberline.api.context import SparkContext

T = TypeVar("T")

_BATCH = 1024
_accumulator_ids = count()  # of the process, because an accumulator can outlive its context


class Sources(ContextBase):
    _batchSize = 0

    def emptyRDD(self) -> RDD[Any]:
        """An RDD with no partitions."""
        return self._rdd(ListDataset(self._new_rdd_id(), call_site(), [], 0))

    def parallelize(self, c: Iterable[T], numSlices: int | None = None) -> RDD[T]:
        """An RDD of the items that `c` has now. A `range` is never expanded on the driver."""
        slices = self.defaultParallelism if numSlices is None else partition_count(int(numSlices), "numSlices")
        if isinstance(c, range):
            return self._rdd(RangeDataset(self._new_rdd_id(), call_site(), c, slices))
        records = c if type(c) is list else list(c)
        frames = encode_slices(records, slices, self._batchSize or _BATCH)
        dataset = ListDataset(self._new_rdd_id(), call_site(), frames, len(records))
        if dataset.slices is None:
            self._driver.put_slices(dataset.id, frames)
            self._when_dropped(dataset, partial(self._driver.drop_slices, dataset.id))
        return self._rdd(dataset)

    def makeRDD(self, seq: Iterable[tuple[T, Sequence[str]]]) -> RDD[T]:
        """A partition for each `(record, hosts)`, whose tasks prefer those hosts. It comes from Spark's Scala API.

        A place is a host's name or address, or `executor_<host>_<id>`.
        """
        items = list(seq)
        if any(isinstance(hosts, str) for _, hosts in items):
            raise TypeError('makeRDD takes each record with a list of hosts, as in [(record, ["host-1"])].')
        rdd = self.parallelize([record for record, _ in items], len(items)) if items else self.emptyRDD()
        rdd._dataset.node.source_hosts = [tuple(hosts) for _, hosts in items]
        return rdd

    def range(self, start: int, end: int | None = None, step: int = 1, numSlices: int | None = None) -> RDD[int]:
        """An RDD of the numbers that Python's `range` gives."""
        return self.parallelize(range(0, start, step) if end is None else range(start, end, step), numSlices)

    def union(self, rdds: Sequence[RDDBase[T]]) -> RDD[T]:
        """The records of all the RDDs. If they have the same partitioner, so has the result."""
        datasets = self._datasets(*rdds)
        partitioner = self._common_partitioner(rdds)
        if partitioner is None:
            return self._rdd(Union(self._new_rdd_id(), call_site(), datasets))
        filled = [dataset for dataset in datasets if dataset.num_partitions]
        return self._rdd(AlignedUnion(self._new_rdd_id(), call_site(), filled), partitioner)

    def broadcast(self, value: T) -> Broadcast[T]:
        """A read-only value that each executor fetches once. Tasks read it as `.value`."""
        self._check_running()
        return Broadcast(cast("SparkContext", self), value)

    def accumulator(self, value: T, accum_param: AccumulatorParam[T] | None = None) -> Accumulator[T]:
        """A variable that tasks add to and the driver reads. Types other than numbers need an `accum_param`."""
        return Accumulator(next(_accumulator_ids), value, accum_param or _param_for(value))


def _param_for(value: object) -> AccumulatorParam[Any]:
    if isinstance(value, int):
        return accumulators.INT_ACCUMULATOR_PARAM
    if isinstance(value, float):
        return accumulators.FLOAT_ACCUMULATOR_PARAM
    if isinstance(value, complex):
        return accumulators.COMPLEX_ACCUMULATOR_PARAM
    raise TypeError(f"No default accumulator param for type {type(value).__name__}. Pass an AccumulatorParam.")
