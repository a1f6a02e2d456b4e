"""The recorded stages as they would be under another `spark.sql.shuffle.partitions`."""

from __future__ import annotations

from statistics import fmean, median, median_low

from msgspec.structs import replace

from emberline.errors import SettingError
from emberline.insight.analysis.origins import origin_of
from emberline.insight.analysis.setup import MIB, SHUFFLE_PARTITIONS, Setup
from emberline.insight.analysis.slots import Slots
from emberline.insight.records import Application, Stage
from emberline.insight.whatif.recording import StageCost, TaskCost

_MOST_TASKS = 2_000_000
_FIXED_RUN_S = 0.01  # at most this much of a task's own run time is taken not to depend on its data
_SKEWED = 3


def repartitioned(app: Application, stages: dict[int, StageCost], partitions: int) -> dict[int, StageCost]:
    firsts = (app.attempts(stage_id)[0] for stage_id in stages)
    slots = Slots(app)
    counts = {stage.id: count for stage in firsts if (count := _task_count(app, slots, stage, partitions))}
    if not counts:
        raise SettingError(
            f"No stage of this run takes its partitions from {SHUFFLE_PARTITIONS}, so it changes nothing."
        )
    if sum(counts.values()) > _MOST_TASKS:
        raise SettingError(f"That would make over {_MOST_TASKS:,} tasks, more than a replay takes. Ask for fewer.")
    changed = (app.attempts(stage_id)[0] for stage_id, count in counts.items() if count != len(stages[stage_id].tasks))
    return stages | {stage.id: _recut(stage, stages[stage.id], counts[stage.id]) for stage in changed if stage.tasks}


def _task_count(app: Application, slots: Slots, stage: Stage, partitions: int) -> int | None:
    """None for a stage that the setting does not decide."""
    setup = Setup(app, stage)
    key, written = setup.shuffle_partitions
    if not setup.is_sql or key != SHUFFLE_PARTITIONS:
        return None
    match origin_of(app, stage):
        case "adaptive":
            return min(stage.num_tasks, partitions)
        case "shuffle":
            count = partitions * (stage.num_tasks // max(1, written))
            if setup.is_adaptive and setup.flag("spark.sql.adaptive.coalescePartitions.enabled", True):
                advised = setup.size("spark.sql.adaptive.advisoryPartitionSizeInBytes", 64 * MIB)
                coalesced = max(
                    stage.num_tasks, slots.during(stage), stage.totals.shuffle_read_bytes // max(1, advised)
                )
                return min(count, coalesced)
            return count
    return None


def _recut(stage: Stage, cost: StageCost, count: int) -> StageCost:
    done = [task for task in stage.tasks if task.succeeded] or stage.tasks
    works = [task.work_s for task in cost.tasks]
    run_s = median(task.metrics.run_s for task in done)
    fixed_s = max(0.0, min(min(works), median(works) - run_s + _FIXED_RUN_S))
    if run_s < _FIXED_RUN_S:
        fixed_s = median(works)
    sizes = [task.metrics.shuffle_read_bytes for task in done]
    is_skewed = max(sizes) > _SKEWED * fmean(sizes)
    hot_key_s = max(works) - median_low(works) if is_skewed else 0.0
    each_s = fixed_s + max(0.0, sum(works) - hot_key_s - fixed_s * len(works)) / count
    fetch_s, written = median(task.fetch_s for task in cost.tasks), sum(task.shuffle_bytes for task in cost.tasks)
    tasks = [TaskCost(each_s, each_s, fetch_s, shuffle_bytes=written // count)] * count
    tasks[0] = replace(tasks[0], work_s=each_s + hot_key_s, copy_s=each_s + hot_key_s)
    return replace(cost, tasks=tasks)
