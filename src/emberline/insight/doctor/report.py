"""What the doctor says."""

from __future__ import annotations

from msgspec import Struct

from emberline.insight.analysis.account import Account
from emberline.insight.wording import counted, duration, named


class Finding(Struct, kw_only=True):
    """One problem. `seconds_lost` estimates wall time; findings that share a cause may count the same seconds."""

    id: str
    title: str
    seconds_lost: float
    evidence: list[str]
    fix: str
    source: str | None = None  # the user's line: "collect at /app/job.py:15"; for SQL, the query and operator
    stage_ids: tuple[int, ...] = ()
    job_ids: tuple[int, ...] = ()
    task_ids: tuple[int, ...] = ()  # the worst few
    executor_ids: tuple[str, ...] = ()
    rdd_ids: tuple[int, ...] = ()
    settings: dict[str, str] = {}  # the fix, where it is a change of settings; an empty value unsets its key
    prediction: str | None = None  # what a replay under those settings gave
    stage_attempts: tuple[tuple[int, int], ...] = ()  # the id and the attempt of each stage meant
    query_ids: tuple[int, ...] = ()  # SQL executions

    @property
    def place(self) -> str:
        return " · ".join(filter(None, (named("stage", self.stage_ids) if self.stage_ids else None, self.source)))


class CriticalStage(Struct):
    stage_id: int
    attempt: int
    seconds: float  # for which it was the stage that the run waited on
    source: str


class Suggestion(Struct):
    """A better size for the cluster."""

    about: str  # "executors" or "memory"
    advice: str
    settings: dict[str, str]


class Report(Struct, kw_only=True):
    findings: list[Finding]  # the costliest first
    blind_spots: list[str]  # what this log cannot tell, and which setting would
    app_id: str
    app_name: str
    engine: str
    running_s: float  # the time during which a job was running
    jobs: int
    tasks: int
    sql_executions: int = 0
    account: Account = Account(0, 0, 0, 0, 0, 0, 0)
    critical_path: list[CriticalStage] = []  # its longest stages
    wasted_s: float = 0.0  # what the findings cost together, with no second counted twice
    sizing: list[Suggestion] = []

    @property
    def summary(self) -> str:
        work = f"{counted(self.jobs, 'job')} and {counted(self.tasks, 'task')}"
        return f"{self.engine} · {work} in {duration(self.running_s)}"
