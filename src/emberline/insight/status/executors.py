"""Keeps what a log says of an executor besides its coming and going: its links, peak metrics and exclusions."""

from __future__ import annotations

from emberline.events import schema, types
from emberline.events.redaction import redact_settings, redact_urls
from emberline.insight.records import Application, Executor, Peaks, StageKey

EXCLUSION_LINES = (
    schema.ExecutorExcluded,
    schema.ExecutorExcludedForStage,
    schema.ExecutorUnexcluded,
    schema.ExecutorBlacklisted,
    schema.ExecutorBlacklistedForStage,
    schema.ExecutorUnblacklisted,
    schema.NodeExcluded,
    schema.NodeExcludedForStage,
    schema.NodeUnexcluded,
    schema.NodeBlacklisted,
    schema.NodeBlacklistedForStage,
    schema.NodeUnblacklisted,
)


class ExecutorTracker:
    def __init__(self, app: Application) -> None:
        self._app = app
        self._excluded_for_stage: set[tuple[str, StageKey]] = set()

    def describe(self, executor: Executor, log_urls: dict[str, str] | None, attributes: dict[str, str] | None) -> None:
        executor.log_urls = {name: redact_urls(url) for name, url in (log_urls or {}).items()}
        executor.attributes = redact_settings(attributes or {})

    def raise_peaks(self, executor_id: str, key: StageKey, readings: dict[str, int] | None) -> None:
        executor, stage = self._app.executors.get(executor_id), self._app.stages.get(key)
        if readings and executor:
            executor.peaks.raise_to(readings)
            if stage:
                if executor.id not in stage.peaks:
                    stage.peaks[executor.id] = Peaks()
                stage.peaks[executor.id].raise_to(readings)

    def stage_peaks(self, line: schema.StageExecutorMetrics) -> None:
        self.raise_peaks(line.executor_id, (line.stage_id, line.stage_attempt_id), line.executor_metrics)

    def heartbeat(self, line: schema.ExecutorMetricsUpdate) -> None:
        for update in line.executor_metrics_updated:
            self.raise_peaks(line.executor_id, (update.stage_id, update.stage_attempt_id), update.executor_metrics)

    def exclude(self, line: schema.ExecutorExcluded | schema.NodeExcluded) -> None:
        """Spark 3 logs each of these under its old name too, so a repeat changes nothing."""
        executors, stage = self._app.executors, None
        if isinstance(line, schema.NodeExcluded):
            alive = (each for each in executors.values() if each.removed is None and each.id != "driver")
            ids, failures = [each.id for each in alive if each.host == line.host_id], 0
            stage = None if line.stage_id is None else (line.stage_id, line.stage_attempt_id)
        else:
            ids, failures = [line.executor_id], line.task_failures
            if isinstance(line, schema.ExecutorExcludedForStage):
                stage = line.stage_id, line.stage_attempt_id
        is_lifted = isinstance(line, schema.ExecutorUnexcluded | schema.NodeUnexcluded)
        for executor_id in ids:
            was_excluded = False
            if stage:
                was_excluded = (executor_id, stage) in self._excluded_for_stage
                self._excluded_for_stage.add((executor_id, stage))
            elif executor := executors.get(executor_id):
                was_excluded, executor.is_excluded = executor.is_excluded, not is_lifted
            if not (was_excluded or is_lifted):
                self._app.exclusions.append(types.ExecutorExcluded(line.time / 1e3, executor_id, failures, stage))
