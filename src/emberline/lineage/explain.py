"""The plans of a lineage, as the driver can tell them before anything runs, each with the choice of how it will run."""

from __future__ import annotations

import linecache
from collections.abc import Iterator

from emberline.config.execution import INLINE
from emberline.config.setting import Settings
from emberline.fusion.choose import Options, choose
from emberline.fusion.plan import CACHE, COLLECT, ITERATE, Op, Sink, Source, StagePlan, describe
from emberline.lineage.dataset import Dataset
from emberline.lineage.pipeline import Pipeline
from emberline.lineage.shuffled import Shuffled


def plans_of(last: Dataset) -> dict[int, StagePlan]:
    """By the id of its last dataset: the plan of each stage, and of each input that a stage caches or combines.

    Each comes after those that it reads.
    """
    plans: dict[int, StagePlan] = {}
    wanted: list[tuple[Dataset, Sink | None]] = [(last, CACHE if last.level else COLLECT)]
    while wanted:
        end, sink = wanted.pop()
        if end.id in plans:
            continue
        start, ops = end, list[Op]()
        while isinstance(start, Pipeline) and start.parents and (start is end or start.level is None):
            ops[:0], start = start.steps, start.parents[0]
        if start is not end and start.level is not None:
            source = Source(f"cache of [{start.id}]")
            wanted.append((start, CACHE))
        else:
            source = _source_of(start)
            # A shuffle's writer ends in its own sink.
            wanted += [
                (each, None if isinstance(start, Shuffled) else _input_sink(start, each)) for each in start.upstream()
            ]
        if sink is None and isinstance(writer := ops[-1], Sink):
            sink, ops = writer, ops[:-1]
        plans[end.id] = StagePlan(source, tuple(ops), sink or ITERATE)
    return dict(sorted(plans.items()))


def explain(last: Dataset, settings: Settings) -> Iterator[str]:
    options = Options(0, settings[INLINE], lambda name: "".join(linecache.getlines(name)) or None, settings)
    for number, plan in plans_of(last).items():
        yield f"[{number}] {plan.source}"
        for run in plan.runs():
            yield from (f"    {describe(op)}" for op in (*run.ops, run.sink))
            if run.ops or run.sink.functions:
                choice = choose(run, options)
                unsure = run.source.records is None and run.source.bytes is None
                yield f"      -> {choice.engine}{', unless the partition is small' * unsure}: {choice.reason}"
                if choice.blocker:
                    yield f"         in the way: {choice.blocker}"


def _source_of(dataset: Dataset) -> Source:
    if dataset.checkpoint_folder is not None or dataset.cut_locally:
        return Source("checkpoint")
    if dataset.num_partitions and (source := dataset.source(0)):
        return source
    inputs = ", ".join(f"[{each.id}]" for each in dataset.upstream())
    return Source(f"{dataset.node.name} of {inputs}" if inputs else dataset.node.name)


def _input_sink(reader: Dataset, parent: Dataset) -> Sink:
    return CACHE if parent.level else reader.input_sink
