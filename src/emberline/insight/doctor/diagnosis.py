"""Runs every rule over an application."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from emberline.insight.doctor.case import Case
from emberline.insight.doctor.pricing import price_advice
from emberline.insight.doctor.report import Finding, Report
from emberline.insight.doctor.rules import balance, caching, failures, locality, reuse, sizes
from emberline.insight.records import Application
from emberline.insight.wording import one_line

_RULES: dict[str, Callable[[Case], Iterator[Finding]]] = {
    "job-failed": failures.job_failed,
    "executor-lost": failures.executor_lost,
    "poor-locality": locality.poor_locality,
    "locality-wait": locality.locality_wait,
    "host-mismatch": locality.host_mismatch,
    "cache-eviction": caching.cache_eviction,
    "cache-concentrated": caching.cache_concentrated,
    "uncached-reuse": reuse.uncached_reuse,
    "skew": balance.skew,
    "slow-host": balance.slow_host,
    "large-results": sizes.large_results,
    "tiny-tasks": sizes.tiny_tasks,
    "spill": sizes.spill,
}
FINDING_IDS = tuple(_RULES)


def diagnose(app: Application) -> Report:
    case = Case(app)
    findings = [finding for rule in _RULES.values() for finding in rule(case)]
    findings.sort(key=lambda finding: -finding.seconds_lost)
    price_advice(app, findings)
    return Report(
        findings=findings,
        blind_spots=[one_line(line) for line in _blind_spots(case)],
        app_id=one_line(app.id),
        app_name=one_line(app.name),
        engine="Emberline" if app.is_emberline else one_line(f"Spark {app.spark_version}"),
        running_s=round(case.running_s, 3),
        jobs=len(app.jobs),
        tasks=len(app.tasks),
    )


def _blind_spots(case: Case) -> Iterator[str]:
    app = case.app
    yield from app.notes
    if not app.tasks:
        yield "No task ran, so there is nothing to judge."
    if not app.has_block_updates and any(rdd.level for rdd in app.rdds.values()):
        yield (
            "The log has no block updates, so it does not say where partitions were cached or why one was missing. "
            "Set spark.eventLog.logBlockUpdates.enabled=true."
        )
    if app.is_emberline or not app.tasks:
        return
    if len({task.executor_id for task in app.tasks.values()}) > 1:
        yield (
            "Spark logs neither where a task wanted to run nor how long it waited, whatever the settings. "
            "Locality is judged from cached blocks, locality levels and idle cores."
        )
    if len(app.jobs) > 1 and any(rdd.name == "PythonRDD" for rdd in app.rdds.values()):
        yield (
            "PySpark logs a chain of narrow steps as one PythonRDD, so work that two jobs share can go unseen. "
            "An RDD that is cached shows by itself."
        )
