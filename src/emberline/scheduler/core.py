"""The state machine for a caller on one thread, with the chores that have to stay outside it."""

from __future__ import annotations

from collections.abc import Callable

from msgspec.structs import replace

from emberline.config.pool_file import read_pools
from emberline.config.setting import Settings
from emberline.events.types import Event, TraceStep
from emberline.scheduler.commands import Command, FailJob
from emberline.scheduler.graph import snapshot
from emberline.scheduler.inputs import Input, JobSubmitted
from emberline.scheduler.state import SchedulerState


class Scheduler(SchedulerState):
    """Reads the allocation file, takes a snapshot of each job's lineage, and hands events to `publish`.

    `trace` gets each step's name, detail, job id and stage id.
    """

    def __init__(
        self,
        settings: Settings,
        publish: Callable[[Event], None],
        *,
        max_task_failures: int,
        seed: int = 0,
        trace: Callable[..., None] | None = None,
    ) -> None:
        pools = read_pools(settings)
        super().__init__(settings, pools, max_task_failures=max_task_failures, seed=seed, tracing=trace is not None)
        self._publish = publish
        self._trace = trace

    def handle(self, happened: Input, now: float) -> list[Command]:
        if isinstance(happened, JobSubmitted):
            try:
                happened = replace(happened, rdd=snapshot(happened.rdd))
            except Exception as error:
                return [FailJob(happened.job_id, f"The lineage of job {happened.job_id} cannot be read: {error!r}")]
        events, commands = self.step(happened, now)
        for event in events:
            if self._trace and isinstance(event, TraceStep):
                self._trace(event.step, event.detail, event.job_id, event.stage_id)
            else:
                self._publish(event)
        return commands
