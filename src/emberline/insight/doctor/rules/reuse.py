"""Work that was done again because nothing cached it.

A log shows which stages computed an RDD, but not how much of their time it took. The cheapest of those stages bounds
that from above, and is the estimate. The bound is tight when a stage does nothing more, and then two uses make a
finding; otherwise it takes three.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from emberline.insight.analysis.cache_reads import is_persisted_in
from emberline.insight.analysis.operators import stage_label
from emberline.insight.doctor.advice import Advice
from emberline.insight.doctor.case import Case
from emberline.insight.doctor.report import Finding
from emberline.insight.records import Rdd, Stage
from emberline.insight.wording import duration, listed, named

_PREPARATORY = ("sortBy", "sortByKey", "zipWithIndex", "takeSample", "histogram", "checkpoint")
_SPARK_TASK_OVERHEAD_S = 0.1


class _Work(NamedTuple):
    """An RDD, or one of the steps fused onto it. Both numbers grow down a lineage."""

    rdd_id: int
    step: int
    call_site: str


def uncached_reuse(case: Case) -> Iterator[Finding]:
    passes: dict[_Work, list[Stage]] = defaultdict(list)
    for stage in filter(lambda stage: _is_full_pass(case, stage), case.stages):
        for work in _computed(case, stage):
            passes[work].append(stage)
    costs = {work: _pass_s(case, work, stages) for work, stages in passes.items() if len(stages) > 1}
    explained: set[int] = set()
    # Among equals, the last thing that the stages share comes first. That is the one to cache.
    for work in sorted(costs, key=lambda work: (costs[work] * (len(passes[work]) - 1), work), reverse=True):
        stages = [stage for stage in passes[work] if stage.id not in explained]
        is_tight = any(_work_of(case.app.rdds[stage.rdd_ids[0]])[-1] == work for stage in stages)
        is_hidden = _feeds_python_rdds(case, work, stages)
        if len(stages) < (2 if is_tight else 3) or (_is_driver_data(case, work) and not is_hidden):
            continue
        if case.matters(costs[work] * (len(stages) - 1), share=0.15, at_least_s=0.5 if case.app.is_emberline else 1.0):
            explained |= {stage.id for stage in stages}
            yield _finding(case, work, stages, costs[work], is_hidden)


def _finding(case: Case, work: _Work, stages: list[Stage], pass_s: float, is_hidden: bool) -> Finding:
    site = stage_label(case.app, stages[0], work.call_site)
    subject = f"The result of {site.partition(' ')[0]}" if work.step >= 0 else case.rdd_name(work.rdd_id)
    title, target, caveat = f"{subject} was computed", f"the RDD made by {site}", ""
    if is_hidden:
        title, target = f"The steps after {subject} seem to have been computed", "the last RDD that these lines share"
        caveat = (
            "PySpark logs each chain of narrow steps as a new RDD, so the log cannot show how many steps they share."
        )
    if case.setup(stages[0]).is_sql and not is_hidden:
        target = "the DataFrame that these stages share"
    return case.finding(
        "uncached-reuse",
        f"{title} {len(stages)} times and never cached",
        pass_s * (len(stages) - 1),
        evidence=[
            f"{named('Stage', (stage.id for stage in stages))} each computed it, "
            f"for {listed(map(case.source, stages), 4)}.",
            f"The cheapest pass took {duration(pass_s)}, which is the most that caching can save each time.",
            caveat,
        ],
        advice=Advice(f"Call cache() on {target}, and unpersist() after its last use."),
        stages=stages,
        rdd_ids=[work.rdd_id],
        source=None if is_hidden else site,
    )


def _is_full_pass(case: Case, stage: Stage) -> bool:
    """Retries, `take` and the sampling that a sort does for itself are not uses that the program asked for."""
    if stage.attempt or stage.status != "COMPLETE" or not stage.rdd_ids:
        return False
    if stage.name.partition(" ")[0] in _PREPARATORY and not any(task.is_map for task in stage.tasks):
        return False
    return stage.num_tasks == case.app.rdds[stage.rdd_ids[0]].num_partitions


def _work_of(rdd: Rdd) -> list[_Work]:
    """Each job gets a pipeline of its own, so fused steps are known by the RDD that they start from."""
    steps = [_Work(rdd.parent_ids[0], step, site) for step, site in rdd.steps] if rdd.parent_ids else []
    return steps or [_Work(rdd.id, -1, rdd.call_site)]


def _computed(case: Case, stage: Stage) -> set[_Work]:
    """All in the stage that no cache stands in front of."""
    unseen, ahead, computed = set(stage.rdd_ids), [stage.rdd_ids[0]], set()
    while ahead:
        rdd = case.app.rdds[ahead.pop()]
        if not is_persisted_in(rdd, stage):
            computed.update(_work_of(rdd))
            ahead += unseen.intersection(rdd.parent_ids)
            unseen.difference_update(rdd.parent_ids)
    return computed


def _pass_s(case: Case, work: _Work, stages: list[Stage]) -> float:
    overhead_s = 0.0 if case.app.is_emberline else _SPARK_TASK_OVERHEAD_S
    partitions = case.app.rdds[work.rdd_id].num_partitions
    return min(
        max(0.0, stage.totals.run_s - stage.totals.shuffle_write_s - overhead_s * stage.num_tasks)
        * min(1.0, partitions / stage.num_tasks)
        / case.width(stage)
        for stage in stages
    )


def _feeds_python_rdds(case: Case, work: _Work, stages: list[Stage]) -> bool:
    """Whether this is only where PySpark's separate pipelines start, so that any shared steps are hidden in them."""
    if case.app.rdds[work.rdd_id].name == "PythonRDD":
        return False
    rdds = (case.app.rdds[rdd_id] for stage in stages for rdd_id in stage.rdd_ids)
    return any(child.name == "PythonRDD" and work.rdd_id in child.parent_ids for child in rdds)


def _is_driver_data(case: Case, work: _Work) -> bool:
    rdd = case.app.rdds[work.rdd_id]
    is_collection = rdd.scope in ("parallelize", "range") or rdd.name.startswith("ParallelCollection")
    return is_collection and work.step < 0 and not rdd.parent_ids
