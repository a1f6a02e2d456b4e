"""What the tasks of a stage take: that of its RDDs' resource profiles, or else that of the settings."""

from __future__ import annotations

from emberline.config.resources import MERGE_PROFILES, PLAIN, Demand, default_demand
from emberline.config.setting import Settings
from emberline.scheduler.model.executors import Executors
from emberline.scheduler.model.resources import shortfall
from emberline.scheduler.model.work import Stage


class Demands:
    def __init__(self, settings: Settings, executors: Executors) -> None:
        self._executors = executors
        self._default = default_demand(settings)
        self._merges = settings[MERGE_PROFILES]
        executors.metered = self._default != PLAIN

    def settle(self, stage: Stage) -> str | None:
        """Sets the stage's demand, and says why it cannot be met, if it cannot."""
        asked = [demand for rdd in stage.rdds for demand in rdd.demands]
        if not asked and not self._executors.metered:
            return None
        if len(distinct := list(dict.fromkeys(asked))) > 1 and not self._merges:
            return (
                f"its RDDs have multiple ResourceProfiles: {'; '.join(map(str, distinct))}. Put a shuffle between "
                f"them, or set {MERGE_PROFILES.key}=true to take the most of each resource."
            )
        stage.demand = _most_of(distinct) if asked else self._default
        self._executors.metered |= stage.demand != PLAIN
        known = list(self._executors.supplies.values())
        return shortfall(stage.demand, known) if known else None


def _most_of(demands: list[Demand]) -> Demand:
    amounts = dict(sorted(pair for demand in demands for pair in demand.amounts))  # the largest of a name comes last
    return Demand(max(demand.cpus for demand in demands), tuple(amounts.items()))
