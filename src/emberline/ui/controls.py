"""The UI's one way to reach the engine, other than by its events."""

from typing import Protocol


class Controls(Protocol):
    """What the pages may ask of the running application. Any thread may call these, and they may block."""

    def cancel_job(self, job_id: int, /) -> None: ...

    def cancel_stage(self, stage_id: int, /) -> None: ...

    def thread_dump(self, executor_id: str, /) -> str: ...

    def waiting_tasks(self, stage_id: int, most: int, /) -> dict[int, str] | None: ...

    def pending_reason(self, stage_id: int, partition: int, /) -> str | None: ...
