"""Operations that bring several RDDs together by key."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from emberline.api.call_site import call_site
from emberline.api.partitioner import Partitioner, partition_count
from emberline.api.rdd_base import T_co
from emberline.api.rdd_by_key import ByKey
from emberline.config.execution import DEFAULT_PARALLELISM
from emberline.operators import map_side
from emberline.operators.reduce_side import CoGrouped, JoinKind
from emberline.records.groups import ResultIterable
from emberline.shuffle.hashing import portable_hash

if TYPE_CHECKING:
    from emberline.api.rdd import RDD

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
W = TypeVar("W")


class Joins(ByKey[T_co]):
    def join(
        self: Joins[tuple[K, V]], other: Joins[tuple[K, W]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[V, W]]]:
        """`(key, (mine, theirs))` for every two pairs that share a key."""
        return _together([self, other], numPartitions, "inner")

    def leftOuterJoin(
        self: Joins[tuple[K, V]], other: Joins[tuple[K, W]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[V, W | None]]]:
        """As `join`, with `(key, (mine, None))` for my pairs that have no match."""
        return _together([self, other], numPartitions, "left")

    def rightOuterJoin(
        self: Joins[tuple[K, V]], other: Joins[tuple[K, W]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[V | None, W]]]:
        """As `join`, with `(key, (None, theirs))` for their pairs that have no match."""
        return _together([self, other], numPartitions, "right")

    def fullOuterJoin(
        self: Joins[tuple[K, V]], other: Joins[tuple[K, W]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[V | None, W | None]]]:
        """As `join`, with the unmatched pairs of both sides too."""
        return _together([self, other], numPartitions, "full")

    def cogroup(
        self: Joins[tuple[K, V]], other: Joins[tuple[K, W]], numPartitions: int | None = None
    ) -> RDD[tuple[K, tuple[ResultIterable[V], ResultIterable[W]]]]:
        """For each key of either RDD, `(key, (my values, their values))`."""
        return _together([self, other], numPartitions, "cogroup")

    def groupWith(
        self: Joins[tuple[K, Any]], other: Joins[tuple[K, Any]], *others: Joins[tuple[K, Any]]
    ) -> RDD[tuple[K, tuple[ResultIterable[Any], ...]]]:
        """`cogroup` for any number of RDDs."""
        return _together([self, other, *others], None, "cogroup")

    def subtractByKey(
        self: Joins[tuple[K, V]], other: Joins[tuple[K, Any]], numPartitions: int | None = None
    ) -> RDD[tuple[K, V]]:
        """My pairs whose key is not in the other RDD."""
        return self.cogroup(other, numPartitions).flatMapValues(lambda sides: () if sides[1] else sides[0])

    def subtract(self, other: Joins[Any], numPartitions: int | None = None) -> RDD[T_co]:
        """My records that are not in the other RDD. Duplicates stay."""
        return _as_keys(self).subtractByKey(_as_keys(other), numPartitions).keys()

    def intersection(self, other: Joins[Any]) -> RDD[T_co]:
        """The distinct records that are in both RDDs."""
        return _as_keys(self).cogroup(_as_keys(other)).filter(lambda pair: pair[1][0] and pair[1][1]).keys()


def _as_keys(rdd: Joins[Any]) -> RDD[tuple[Any, None]]:
    return rdd.map(lambda record: (record, None))


def _together(rdds: Sequence[Joins[Any]], numPartitions: int | None, kind: JoinKind) -> RDD[Any]:
    """Shuffles only those of the RDDs that are not partitioned as the result will be."""
    ctx = rdds[0].ctx
    ctx._check_own(rdds)
    if numPartitions is not None:
        count = partition_count(numPartitions)
    elif (parallelism := ctx._settings[DEFAULT_PARALLELISM]) is not None:
        count = parallelism
    else:  # as many as the RDDs' union would have
        aligned = ctx._common_partitioner(rdds)
        count = aligned.numPartitions if aligned else sum(rdd.getNumPartitions() for rdd in rdds)
    partitioner = Partitioner(count, portable_hash)
    placed = [rdd._placed(partitioner, partial(map_side.write_groups, exact=False)) for rdd in rdds]
    parents = [rdd._dataset if rdd._parent is None or rdd.is_cached else rdd._capture() for rdd in placed]
    return ctx._rdd(CoGrouped(ctx._new_rdd_id(), call_site(), parents, kind), partitioner)
