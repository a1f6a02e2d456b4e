"""Which lineages can run as a barrier stage."""

from __future__ import annotations

from emberline.config.scheduling import DYNAMIC_ALLOCATION
from emberline.config.setting import Settings
from emberline.scheduler.graph import NarrowDependency
from emberline.scheduler.jobs.stages import narrow_walk
from emberline.scheduler.model.work import Stage


def refusal(stage: Stage, settings: Settings) -> str | None:
    """Why this barrier stage cannot run, if it cannot."""
    if settings[DYNAMIC_ALLOCATION]:
        return f"barrier execution mode needs a fixed set of executors. Turn {DYNAMIC_ALLOCATION.key} off."
    for rdd in stage.rdds:
        if rdd.num_partitions != stage.num_outputs:
            return (
                f"barrier execution mode runs every partition at once, but this stage has {stage.num_outputs} tasks "
                f"and {rdd.name} ({rdd.call_site}) has {rdd.num_partitions} partitions. "
                "Avoid union(), coalesce(), first() and take() in a barrier stage, or shuffle before them."
            )
        parents = [dependency.parent for dependency in rdd.dependencies if isinstance(dependency, NarrowDependency)]
        if len(parents) > 1 and sum(any(up.barrier for up in narrow_walk(parent)[0]) for parent in parents) > 1:
            return (
                f"barrier execution mode allows one barrier parent, and {rdd.name} ({rdd.call_site}) has more. "
                "Shuffle all but one of them first."
            )
    return None
