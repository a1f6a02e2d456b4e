"""What decided the number of a stage's tasks: the program, a setting, adaptive execution or the input."""

from __future__ import annotations

import re
from typing import Literal

from emberline.insight.analysis.operators import exchanges_read, scopes_of
from emberline.insight.analysis.setup import Setup
from emberline.insight.records import Application, Stage

Origin = Literal["coalesce", "repartition", "single", "adaptive", "shuffle", "jdbc", "files", "listing", "source"]

_BY_NUMBER = re.compile(r"(?i)REPARTITION_(?:BY|WITH)_NUM|RoundRobinPartitioning(?!.*REBALANCE)")
_SHUFFLE_READERS = ("AQEShuffleRead", "CustomShuffleReader")


def origin_of(app: Application, stage: Stage) -> Origin:
    setup, scopes = Setup(app, stage), scopes_of(app, stage)
    names = [app.rdds[rdd_id].name for rdd_id in stage.rdd_ids]
    reads_shuffle = bool(stage.totals.shuffle_read_bytes or stage.totals.shuffle_read_records) or (
        bool(stage.parent_ids) and not stage.totals.input_bytes
    )
    if (stage.description or "").startswith("Listing leaf files"):
        return "listing"
    if not setup.is_sql:
        return "shuffle" if reads_shuffle else "coalesce" if "coalesce" in scopes else "source"
    if any(scope.removeprefix("Gpu") == "Coalesce" for scope in scopes):
        return "coalesce"
    if not reads_shuffle:
        return "jdbc" if "JDBCRDD" in names else "files" if any("FileScanRDD" in name for name in names) else "source"
    exchanges = " ".join(exchange.detail for exchange in exchanges_read(app, stage))
    if _BY_NUMBER.search(exchanges):
        return "repartition"
    if any(scope.removeprefix("Gpu") in _SHUFFLE_READERS for scope in scopes):
        return "adaptive"
    if stage.num_tasks == 1 and ("singlepartition" in exchanges.lower() or setup.shuffle_partitions[1] > 1):
        return "single"
    # A union of shuffles has a multiple of the setting. Any other count was given in the program.
    return "repartition" if stage.num_tasks % max(1, setup.shuffle_partitions[1]) else "shuffle"
