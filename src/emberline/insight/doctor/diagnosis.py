"""Runs every rule over an application."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from emberline.insight.doctor.case import Case
from emberline.insight.doctor.pricing import price_advice
from emberline.insight.doctor.report import CriticalStage, Finding, Report
from emberline.insight.doctor.rules import (
    caching,
    compiling,
    failures,
    locality,
    losses,
    parallelism,
    queries,
    reuse,
    sizes,
    skew,
    stragglers,
    waiting,
)
from emberline.insight.doctor.sizing import LONG_ENOUGH_S, peak_of, right_size
from emberline.insight.records import Application, StageKey
from emberline.insight.wording import one_line

_RULES: dict[str, Callable[[Case], Iterator[Finding]]] = {
    "job-failed": failures.job_failed,
    "executor-lost": losses.executor_lost,
    "poor-locality": locality.poor_locality,
    "locality-wait": locality.locality_wait,
    "host-mismatch": locality.host_mismatch,
    "cache-eviction": caching.cache_eviction,
    "cache-concentrated": caching.cache_concentrated,
    "uncached-reuse": reuse.uncached_reuse,
    "skew": skew.skew,
    "slow-host": stragglers.slow_host,
    "large-results": sizes.large_results,
    "tiny-tasks": sizes.tiny_tasks,
    "spill": sizes.spill,
    "executor-wait": waiting.executor_wait,
    "driver-time": waiting.driver_time,
    "too-few-tasks": parallelism.too_few_tasks,
    "straggler": stragglers.straggler,
    "task-retries": failures.task_retries,
    "repeated-scan": queries.repeated_scan,
    "exploding-join": queries.exploding_join,
    "not-compiled": compiling.not_compiled,
}
FINDING_IDS = (*_RULES, "idle-cores")  # which is what the others leave unexplained
_CRITICAL_STAGES = 10


def diagnose(app: Application) -> Report:
    case = Case(app)
    findings = [finding for rule in _RULES.values() for finding in rule(case)]
    findings += list(parallelism.idle_cores(case, findings))
    findings.sort(key=lambda finding: -finding.seconds_lost)
    price_advice(app, findings)
    return Report(
        findings=findings,
        blind_spots=[one_line(line) for line in _blind_spots(case)],
        app_id=one_line(app.id),
        app_name=one_line(app.name),
        engine=one_line(app.engine),
        running_s=round(case.running_s, 3),
        jobs=len(app.jobs),
        tasks=len(app.tasks),
        sql_executions=len(app.queries),
        account=case.account,
        critical_path=_critical_path(case),
        wasted_s=round(_wasted_s(case, findings), 3),
        sizing=right_size(case, findings),
    )


def _critical_path(case: Case) -> list[CriticalStage]:
    longest = sorted(case.stages, key=case.time.critical_s, reverse=True)[:_CRITICAL_STAGES]
    return [
        CriticalStage(stage.id, stage.attempt, round(seconds, 3), one_line(case.source(stage)))
        for stage in longest
        if (seconds := case.time.critical_s(stage))
    ]


def _wasted_s(case: Case, findings: list[Finding]) -> float:
    """Findings that name one stage may count the same seconds, so each stage is charged only its largest share."""
    outside_stages_s, charged = 0.0, dict[StageKey, float]()
    for finding in findings:
        if finding.id in ("driver-time", "executor-wait"):
            outside_stages_s += finding.seconds_lost
        elif finding.id != "idle-cores":
            keys = list(finding.stage_attempts)
            if (
                finding.id == "job-failed"
            ):  # all that its jobs did was for nothing, and so was the rest of their queries
                jobs = (
                    job
                    for job in case.app.jobs.values()
                    if job.id in finding.job_ids or job.query_id in finding.query_ids
                )
                keys += [key for job in jobs for key in job.ran_stages]
            times = {key: case.time.critical_s(case.app.stages[key]) for key in keys}
            share = min(1.0, finding.seconds_lost / (sum(times.values()) or 1))
            charged |= {key: max(share * seconds, charged.get(key, 0.0)) for key, seconds in times.items()}
    return min(case.account.wall_s, outside_stages_s + sum(charged.values()))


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
    if case.account.stages_s >= LONG_ENOUGH_S and not peak_of(case, "JVMHeapMemory"):
        how = "spark.executor.metrics.pollingInterval=1s" if app.version >= (3, 0) else "Spark 3.0 or later"
        yield f"The log has no readings of the executors' memory, so it cannot be sized. That takes {how}."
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
