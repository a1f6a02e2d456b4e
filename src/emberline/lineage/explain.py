"""The plans of a lineage, as the driver can tell them before anything runs, each with the choice of how it will run."""

from __future__ import annotations

import linecache
from collections.abc import Iterator

from emberline.config.execution import INLINE
from emberline.config.setting import Settings
from emberline.fusion.choose import Options, choose
from emberline.fusion.plan import CACHE, COLLECT, ITERATE, Batches, Op, Sink, Source, StagePlan, describe
from emberline.fusion.run import opened
from emberline.lineage.dataset import Dataset
from emberline.lineage.pipeline import Pipeline
from emberline.lineage.shuffled import Shuffled
from emberline.records.batch import Batch, Nulls


def plans_of(last: Dataset) -> dict[int, tuple[StagePlan, Dataset]]:
    """By the id of its last dataset: the plan of each stage, and of each input that a stage caches or combines.

    Each has the dataset that it starts from, and comes after those that it reads.
    """
    plans: dict[int, tuple[StagePlan, Dataset]] = {}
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
        plans[end.id] = StagePlan(source, tuple(ops), sink or ITERATE), start
    return dict(sorted(plans.items()))


def explain(last: Dataset, settings: Settings) -> Iterator[str]:
    options = Options(0, settings[INLINE], lambda name: "".join(linecache.getlines(name)) or None, settings)
    outputs: dict[int, Batch | None] = {}
    for number, (plan, start) in plans_of(last).items():
        yield f"[{number}] {plan.source}"
        records = outputs[start.id] if start.id in outputs else _specimen(start, outputs)
        for run in _runs(plan, options):
            yield from (f"    {describe(op)}" for op in (*run.ops, run.sink))
            choice = choose(run, options)
            if choice.transform is not None:
                from emberline.fusion.native.forecast import forecast

                records, choice = forecast(run, records, options.source_text)
            elif run.ops:
                records = None
            if run.ops or run.sink.functions:
                unsure = run.source.records is None and run.source.bytes is None
                yield f"      -> {choice.engine}{', unless the partition is small' * unsure}: {choice.reason}"
                if choice.blocker:
                    yield f"         in the way: {choice.blocker}"
            records = records if run.sink.keeps_type else None
        outputs[number] = records


def _runs(plan: StagePlan, options: Options) -> Iterator[StagePlan]:
    """As `plan.runs`, but not cut at the functions of whole partitions that a task would find to be `Piecewise`."""
    first = next((index for index, op in enumerate(plan.ops) if isinstance(op, Sink)), len(plan.ops))
    sink = (*plan.ops, plan.sink)[first]
    assert isinstance(sink, Sink)
    steps, _ = opened(plan.steps[:first], Batches([Nulls(1)], plan.source), sink, options)
    return StagePlan(plan.source, (*steps, *plan.ops[first:]), plan.sink).runs()


def _specimen(dataset: Dataset, outputs: dict[int, Batch | None]) -> Batch | None:
    if isinstance(dataset, Shuffled):
        return outputs.get(dataset.upstream()[0].id)
    return dataset.specimen() if dataset.num_partitions else None


def _source_of(dataset: Dataset) -> Source:
    if dataset.checkpoint_folder is not None or dataset.cut_locally:
        return Source("checkpoint")
    if dataset.num_partitions and (source := dataset.source(0)):
        return source
    inputs = ", ".join(f"[{each.id}]" for each in dataset.upstream())
    return Source(f"{dataset.node.name} of {inputs}" if inputs else dataset.node.name)


def _input_sink(reader: Dataset, parent: Dataset) -> Sink:
    return CACHE if parent.level else reader.input_sink
