"""One run: a storm of faults in which nothing wrong may happen, then a calm in which every job must finish."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial
from random import Random

from emberline.errors import EmberlineError
from emberline.simulation.cluster import FakeCluster
from emberline.simulation.faults import strike
from emberline.simulation.scenario import STORM_S, JobPlan, Rates, random_scenario

_PATIENCE_S = 300.0  # of simulated time; a healthy run takes a few seconds


class SimulationError(EmberlineError):
    """A seed broke an invariant, gave a wrong answer or hung."""


def run_seed(seed: int, trace: Callable[[str], None] | None = None) -> Counter[str]:
    """Returns how often the run reached each kind of outcome, placement and command."""
    random = Random(seed)
    scenario = random_scenario(random)
    cluster = FakeCluster(scenario, random, trace)
    cluster.note("settings", scenario.settings)
    for plan in scenario.jobs:
        cluster.at(plan.start_s, partial(cluster.submit, plan))
    for _ in range(scenario.num_faults):
        cluster.at(random.choice(scenario.jobs).start_s + random.uniform(0, STORM_S / 2), partial(strike, cluster))
    try:
        cluster.run(lambda: False, STORM_S)
        _heal(cluster)
        for job in list(cluster.checker.jobs):
            if job.error:
                _demand_success(cluster, job.plan)
        _demand_success(cluster, scenario.jobs[0])
        cluster.checker.check_end()
    except Exception as error:
        raise SimulationError(
            f"Seed {seed} failed at {cluster.now:.3f} s: {error!r}\n"
            f"Replay it with: python -m emberline.simulation --seeds {seed} --trace"
        ) from error
    return cluster.checker.marks


def _heal(cluster: FakeCluster) -> None:
    cluster.note("healing", "no more faults")
    cluster.rates = Rates()
    # Half of the partitions are left to end by themselves, so that some outlast the network timeout.
    for host in cluster.hosts.values():
        if cluster.happens(0.5):
            host.link.mend()
    _settle(cluster)


def _settle(cluster: FakeCluster) -> None:
    checker, links = cluster.checker, [host.link for host in cluster.hosts.values()]

    def quiet() -> bool:
        return not checker.running and all(job.ended for job in checker.jobs) and not any(x.is_cut for x in links)

    if not cluster.run(quiet, _PATIENCE_S):
        jobs = [job_id for job_id, job in enumerate(checker.jobs) if not job.ended]
        raise AssertionError(f"jobs {jobs} and tasks {sorted(checker.running)} hang on a healthy cluster")


def _demand_success(cluster: FakeCluster, plan: JobPlan) -> None:
    """A damaged disk is found only when it is read, and a stage that cannot be retried fails its job in finding it."""
    for _ in range(2 + len(cluster.hosts)):
        cluster.after(0, partial(cluster.submit, plan))
        cluster.run(lambda: False, 0.001)
        _settle(cluster)
        job = cluster.checker.jobs[-1]
        if job.error is None:
            return
    raise AssertionError(f"a job keeps failing on a healthy cluster: {job.error}")
