"""The right to commit a partition's output (Spark's OutputCommitCoordinator).

At most one running attempt holds it, whichever attempt of the stage that belongs to, and nobody gets it once the
partition is done.
"""

from __future__ import annotations

from emberline.scheduler.jobs.stages import StageGraph
from emberline.scheduler.model.work import Attempt


def request(graph: StageGraph, attempt: Attempt) -> bool:
    stage, output = attempt.task_set.stage, attempt.task.output
    if attempt.kill_reason is not None or output in stage.committers or graph.has_output(stage, output):
        return False
    stage.committers[output] = attempt.info.id
    stage.has_committed = True
    return True


def release(attempt: Attempt) -> None:
    """For an attempt that has ended, well or not."""
    committers = attempt.task_set.stage.committers
    if committers.get(attempt.task.output) == attempt.info.id:
        del committers[attempt.task.output]
