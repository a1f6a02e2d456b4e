"""Work that was done again because nothing cached it.

A log shows which stages computed an RDD, but not how much of their time it took. The cheapest of those stages bounds
that from above, and is used as the estimate.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from emberline.insight.cache_reads import is_persisted_in
from emberline.insight.doctor.case import Case
from emberline.insight.doctor.report import Finding
from emberline.insight.records import Rdd, Stage
from emberline.insight.wording import duration, listed, named

_PREPARATORY = ("sortBy", "sortByKey", "zipWithIndex", "takeSample", "histogram", "RangePartitioner", "checkpoint")
_PYSPARK_TASK_OVERHEAD_S = 0.1


def uncached_reuse(case: Case) -> Iterator[Finding]:
    passes: dict[int, list[Stage]] = defaultdict(list)
    for stage in filter(lambda stage: _is_full_pass(case, stage), case.stages):
        for rdd_id in _computed_rdds(case, stage):
            passes[rdd_id].append(stage)
    costs = {
        rdd_id: _pass_s(case, case.app.rdds[rdd_id], stages) for rdd_id, stages in passes.items() if len(stages) > 1
    }
    explained: set[int] = set()
    # Ids grow down a lineage, so among equals the last RDD that the stages share comes first. That is the one to cache.
    for rdd_id in sorted(costs, key=lambda rdd_id: (-costs[rdd_id] * (len(passes[rdd_id]) - 1), -rdd_id)):
        rdd, stages = case.app.rdds[rdd_id], [stage for stage in passes[rdd_id] if stage.id not in explained]
        lost_s = costs[rdd_id] * (len(stages) - 1)
        is_hidden = _feeds_only_pipelines(case, rdd, stages)
        if len(stages) < (3 if is_hidden else 2) or (_is_driver_data(rdd) and not is_hidden):
            continue
        if case.matters(lost_s, share=0.15, at_least_s=0.5 if case.app.is_emberline else 1.0):
            explained |= {stage.id for stage in stages}
            yield _finding(case, rdd, stages, costs[rdd_id], is_hidden)


def _finding(case: Case, rdd: Rdd, stages: list[Stage], pass_s: float, is_hidden: bool) -> Finding:
    sites = [case.source(stage) for stage in stages]
    subject = (
        f"The steps after {case.rdd_name(rdd.id)} seem to have been" if is_hidden else f"{case.rdd_name(rdd.id)} was"
    )
    target = (
        "the last RDD that these lines share"
        if is_hidden
        else f"the RDD made by {case.source(stages[0], rdd.call_site)}"
    )
    return case.finding(
        "uncached-reuse",
        f"{subject} computed {len(stages)} times and never cached",
        pass_s * (len(stages) - 1),
        evidence=[
            f"{named('Stage', (stage.id for stage in stages))} each computed it, for {listed(sites, limit=4)}.",
            f"The cheapest pass took {duration(pass_s)}, which is the most that caching can save each time.",
            "PySpark logs each chain of narrow steps as a new RDD, so the log cannot show how many steps they share."
            if is_hidden
            else "",
        ],
        fix=f"Call cache() on {target}, and unpersist() after its last use.",
        stages=stages,
        rdd_ids=[rdd.id],
        source=None if is_hidden else rdd.call_site,
    )


def _is_full_pass(case: Case, stage: Stage) -> bool:
    """Retries, `take` and the sampling that a sort does for itself are not uses that the program asked for."""
    if stage.attempt or stage.status != "COMPLETE" or not stage.rdd_ids:
        return False
    if stage.name.partition(" ")[0] in _PREPARATORY and not any(task.is_map for task in stage.tasks):
        return False
    return stage.num_tasks == case.app.rdds[stage.rdd_ids[0]].num_partitions


def _computed_rdds(case: Case, stage: Stage) -> set[int]:
    """The stage's RDDs that no cache stands in front of."""
    in_stage, ahead, computed = set(stage.rdd_ids), [stage.rdd_ids[0]], set()
    while ahead:
        rdd = case.app.rdds[ahead.pop()]
        if rdd.id not in computed and not is_persisted_in(rdd, stage):
            computed.add(rdd.id)
            ahead += in_stage.intersection(rdd.parent_ids)
    return computed


def _pass_s(case: Case, rdd: Rdd, stages: list[Stage]) -> float:
    overhead_s = 0.0 if case.app.is_emberline else _PYSPARK_TASK_OVERHEAD_S
    return min(
        max(0.0, stage.totals.run_s - stage.totals.shuffle_write_s - overhead_s * stage.num_tasks)
        * min(1.0, rdd.num_partitions / stage.num_tasks)
        / case.width(stage)
        for stage in stages
    )


def _feeds_only_pipelines(case: Case, rdd: Rdd, stages: list[Stage]) -> bool:
    """Whether this is only where PySpark's separate pipelines start, so that any shared steps are hidden in them."""
    if case.app.is_emberline or rdd.name == "PythonRDD":
        return False
    rdds = (case.app.rdds[rdd_id] for stage in stages for rdd_id in stage.rdd_ids)
    return any(child.name == "PythonRDD" and rdd.id in child.parent_ids for child in rdds)


def _is_driver_data(rdd: Rdd) -> bool:
    return not rdd.parent_ids and (rdd.scope in ("parallelize", "range") or rdd.name.startswith("ParallelCollection"))
