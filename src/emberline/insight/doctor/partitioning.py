"""How to give a stage more tasks, or fewer. That depends on what decided their number."""

from __future__ import annotations

import math

from emberline.insight.analysis.origins import origin_of
from emberline.insight.analysis.setup import ADAPTIVE, MIB, Setup
from emberline.insight.analysis.slots import Slots
from emberline.insight.doctor.advice import Advice, power_of_two_below, size_value, spelled
from emberline.insight.records import Application, Stage
from emberline.insight.wording import size

ADVISORY_SIZE = "spark.sql.adaptive.advisoryPartitionSizeInBytes"
_COALESCING = "spark.sql.adaptive.coalescePartitions"
_SPLIT_SIZE, _OPEN_COST = "spark.sql.files.maxPartitionBytes", "spark.sql.files.openCostInBytes"


def more_partitions(app: Application, stage: Stage, count: int) -> Advice:
    setup, now, count = Setup(app, stage), stage.num_tasks, max(2, count)
    match origin_of(app, stage):
        case "coalesce":
            return Advice(
                f"coalesce({now}) narrows every step before it too. Call repartition({now}) in its place, "
                f"or coalesce({count})."
            )
        case "repartition":
            return Advice(f"The program asks for {now}: call repartition({count}) in place of repartition({now}).")
        case "single":
            return Advice(
                "The plan gathers all rows in one partition, as a window with no partitionBy, a limit or an aggregate "
                f"with no grouping does. Give the window a partitionBy, or call repartition({count}) after the limit."
            )
        case "adaptive":
            return _coalesce_less(setup, stage, count)
        case "shuffle" if setup.is_sql:
            key, _ = setup.shuffle_partitions
            settings = {key: str(max(count, setup.shuffle_partitions[1] + 1))}
            return Advice(f"Set {spelled(settings)}, in place of {setup.shuffle_partitions[1]}.", settings)
        case "shuffle":
            return Advice(f"Give the shuffle {count} partitions in place of {now}: pass it numPartitions={count}.")
        case "jdbc":
            return Advice(f"Read with the options partitionColumn, lowerBound, upperBound and numPartitions={count}.")
        case "files":
            return _split_more(setup, stage, count, Slots(app).during(stage))
    return Advice(f"Ask for {count} partitions at the source, or call repartition({count}) before the slow step.")


def _coalesce_less(setup: Setup, stage: Stage, count: int) -> Advice:
    key, written = setup.shuffle_partitions
    target = max(1024, power_of_two_below(stage.totals.shuffle_read_bytes / count))
    settings = {key: str(count)} if count > written else {}
    if stage.num_tasks < written or target < setup.size(ADVISORY_SIZE, 64 * MIB):
        settings[ADVISORY_SIZE] = size_value(min(target, setup.size(ADVISORY_SIZE, 64 * MIB) // 2))
    if target < setup.size(f"{_COALESCING}.minPartitionSize", MIB) and setup.has_least_partition_size:
        settings[f"{_COALESCING}.minPartitionSize"] = size_value(target)
    settings = settings or {key: str(2 * written)}
    why = f"Adaptive execution made {stage.num_tasks:,} partitions of the shuffle's {written:,}."
    return Advice(f"{why} For about {count:,}, set {spelled(settings)}.", settings)


def _split_more(setup: Setup, stage: Stage, count: int, cores: int) -> Advice:
    limit = setup.size(_SPLIT_SIZE, 128 * MIB)
    largest = max(task.metrics.input_bytes for task in stage.tasks)
    # Spark itself cuts files into a piece for each core, down to their cost of opening, wherever they can be cut.
    if largest > 1.25 * limit or (largest > 2 * setup.size(_OPEN_COST, 4 * MIB) and stage.num_tasks < cores / 2):
        return Advice(
            f"A task read {size(largest)} that Spark could not split, as with gzip, multi-line text or one large row "
            f"group. Store the data as Parquet or in {count} files, or call repartition({count}) after the read."
        )
    target = power_of_two_below(min(limit / 2, stage.totals.input_bytes / count))
    if target < MIB:
        return Advice(f"The input is too small to split further: call repartition({count}) straight after the read.")
    settings = {_SPLIT_SIZE: size_value(target)}
    return Advice(f"Cut the files into smaller pieces: set {spelled(settings)}.", settings)


def fewer_partitions(app: Application, stage: Stage, count: int) -> Advice:
    setup = Setup(app, stage)
    match origin_of(app, stage):
        case "listing":
            settings = setup.changes({"spark.sql.sources.parallelPartitionDiscovery.parallelism": str(count)})
            remedy = f"Set {spelled(settings)}, or read" if settings else "Read"
            return Advice(f"These tasks only list folders. {remedy} from a table that records its files.", settings)
        case "shuffle" | "adaptive" if setup.is_sql:
            return _shuffle_into_fewer(setup, count)
        case "shuffle":
            return Advice(f"Give the shuffle {count} partitions.")
        case "repartition":
            return Advice(f"Call repartition({count}) in place of repartition({stage.num_tasks}).")
        case "files":
            factor = math.ceil(stage.num_tasks / count)
            settings = {_SPLIT_SIZE: size_value(setup.size(_SPLIT_SIZE, 128 * MIB) * min(factor, 8))}
            return Advice(f"Compact the input into fewer files. Until then, set {spelled(settings)}.", settings)
    return Advice(f"Ask for {count} partitions at the source, or call coalesce({count}).")


def _shuffle_into_fewer(setup: Setup, count: int) -> Advice:
    key, written = setup.shuffle_partitions
    if count >= written:
        return Advice(f"The stage is a union of shuffles: call coalesce({count}) on it.")
    settings, other_way = {key: str(count)}, ""
    if setup.can_be_adaptive and not setup.is_adaptive:
        other_way = f" Or set {ADAPTIVE}=true, which merges small partitions for each shuffle."
    elif setup.is_adaptive and not setup.flag(f"{_COALESCING}.enabled", True):
        other_way = f" Or set {_COALESCING}.enabled=true, which merges small partitions for each shuffle."
    return Advice(f"Set {spelled(settings)}, in place of {written:,}.{other_way}", settings)
