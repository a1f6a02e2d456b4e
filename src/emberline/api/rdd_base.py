"""What an RDD is underneath, and when its closures are captured.

An RDD is either a dataset, or one step on top of another RDD. Steps stay as live functions until something needs them:
`cache()`, a shuffle or an action. Then the run of steps back to the nearest dataset is pickled as one `Pipeline`.
PySpark captures at the same moments, which matters when a closure's variable is later rebound.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeVar

from emberline.api.call_site import call_site
from emberline.api.labels import label
from emberline.api.partitioner import Partitioner
from emberline.errors import PySparkRuntimeError
from emberline.errors.scope import UnsupportedAttributeError, outside_core
from emberline.events.values import CallSite
from emberline.lineage.dataset import Dataset
from emberline.lineage.flow import AnyStep, Consume, Flow
from emberline.lineage.pipeline import Pipeline

if TYPE_CHECKING:
    from emberline.api.context import SparkContext
    from emberline.api.rdd import RDD

T_co = TypeVar("T_co", covariant=True)

_MOST_NAMED_STEPS = 6


class RDDBase(Generic[T_co]):
    """The state that the topics of the RDD API share."""

    _parent: RDDBase[Any] | None = None
    _step: AnyStep
    _site: CallSite
    _serial: int  # lets a log show that two pipelines share a step
    _barrier = False
    _made: Dataset | None = None
    _num_partitions: int | None = None
    _name: str | None = None
    _resource_profile: Any = None
    _jrdd_deserializer: Any = None
    is_checkpointed = False

    def __init__(self, jrdd: Callable[[], Dataset], ctx: SparkContext, jrdd_deserializer: Any = None) -> None:
        """`jrdd` makes the dataset when it is first needed. Another RDD's `_jrdd` will do."""
        self._make: Callable[[], Dataset] | None = jrdd
        self.ctx = ctx
        self.partitioner: Partitioner | None = None

    @property
    def context(self) -> SparkContext:
        """The context that made this RDD."""
        return self.ctx

    def id(self) -> int:
        """A number that no other RDD of this context has."""
        return self._dataset.id

    def getNumPartitions(self) -> int:
        """How many partitions there are."""
        if self._num_partitions is None:
            rdd: RDDBase[Any] = self
            while rdd._parent is not None and rdd._num_partitions is None:
                rdd = rdd._parent
            self._num_partitions = rdd._num_partitions or rdd._dataset.num_partitions
        return self._num_partitions

    def __repr__(self) -> str:
        return label(self._dataset)

    def __getnewargs__(self) -> NoReturn:
        raise PySparkRuntimeError(
            "An RDD is used inside a task, or is being broadcast. Only the driver can transform an RDD or run an "
            "action on it (SPARK-5063). Join the two RDDs, or collect this one first and broadcast the result.",
            errorClass="RDD_TRANSFORM_ONLY_VALID_ON_DRIVER",
        )

    @property
    def _jrdd(self) -> _Handle:
        return _Handle(self._dataset)

    @property
    def _dataset(self) -> Dataset:
        """This RDD's own dataset. Asking for it fixes the closures for good."""
        if self._made is None:
            made = self._capture() if self._make is None else self._make()
            made.node.name = self._name or made.node.name
            with self.ctx._lineage_lock:  # two threads must not end up caching different datasets
                self._made = self._made or made
        return self._made

    def _then(self, step: AnyStep, keeps_partitioner: bool = False) -> RDD[Any]:
        """This RDD with one more step."""
        return self.ctx._pipelined(self, step, keeps_partitioner)

    def _consumed(self, function: Callable[..., Iterable[Any]], *arguments: Any, keeps: bool = False) -> RDD[Any]:
        """Each partition becomes `function(*arguments, flow)`."""
        return self._then(Consume(partial(function, *arguments)), keeps)

    def _summaries(self, function: Callable[..., Iterable[Any]], *arguments: Any) -> list[Any]:
        """Runs a job that gives the records of `function(*arguments, flow)` for every partition, in order."""
        return self.ctx._jobs.collect(self._capture(Consume(partial(function, *arguments))))

    def _capture(self, last: AnyStep | None = None, site: CallSite | None = None) -> Dataset:
        """A new dataset of this RDD's steps as they are now, and then `last`."""
        run: list[RDDBase[Any]] = []
        rdd: RDDBase[Any] = self
        while rdd._parent is not None and (rdd._made is None or rdd._made.level is None):
            run.append(rdd)
            rdd = rdd._parent
        run.reverse()
        sites = [each._site for each in run]
        if site is not None or not sites:
            sites.append(site or call_site())
        steps = [each._step for each in run] + ([] if last is None else [last])
        parent, rdd_id = rdd._dataset, self.ctx._new_rdd_id()
        if self.ctx.profiler_collector is not None:
            steps = [_profiled(self.ctx, rdd_id, steps)]
        pipeline = Pipeline(rdd_id, (run and self._name) or _name_of(sites), sites[-1], parent, steps)
        pipeline.node.barrier = any(each._barrier for each in run)
        pipeline.node.steps = tuple([(each._serial, each._site) for each in run])
        return pipeline


class _Handle:
    """Stands where PySpark has the JVM's RDD, so that a library can wrap one RDD in its own subclass."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    def __call__(self) -> Dataset:
        return self._dataset

    def __getattr__(self, name: str) -> NoReturn:
        raise outside_core(f"JVM access (rdd._jrdd.{name})", UnsupportedAttributeError)


def _name_of(sites: Sequence[CallSite]) -> str:
    """The methods that made a pipeline, such as `flatMap > map > reduceByKey`."""
    methods = [site.method for index, site in enumerate(sites) if not index or site != sites[index - 1]]
    if len(methods) > _MOST_NAMED_STEPS:
        methods[2:-2] = ["..."]
    return " > ".join(methods)


def _profiled(ctx: SparkContext, rdd_id: int, steps: Sequence[AnyStep]) -> Consume:
    assert ctx.profiler_collector is not None
    return Consume(partial(_with_index, ctx.profiler_collector.wrap(ctx, rdd_id, partial(_apply, steps))))


def _with_index(function: Callable[[int, Flow], Iterable[Any]], flow: Flow) -> Iterable[Any]:
    return function(flow.partition, flow)


def _apply(steps: Sequence[AnyStep], index: int, flow: Flow) -> Iterable[Any]:
    return iter(flow.then(steps))
