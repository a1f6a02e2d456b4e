"""Lays out a job's stages from left to right, each after all that it reads from. Units are pixels."""

from __future__ import annotations

from typing import NamedTuple

from emberline.insight.analysis.outcomes import Outcomes, StageOutcome
from emberline.insight.records import Application, Job, Rdd, Stage

_MOST_STAGES = 60
_MOST_RDDS = 6
_GAP_X, _GAP_Y = 84, 16
_FOOT = 8


class Card(NamedTuple):
    stage: Stage
    status: StageOutcome  # as this job saw it
    rdds: list[Rdd]  # in the order that records flow
    rdds_left_out: int
    x: int
    y: int
    height: int


class Edge(NamedTuple):
    path: str
    parent: Card


class StageGraph:
    card_width, head, row = 236, 66, 28

    def __init__(self, app: Application, job: Job) -> None:
        outcomes = Outcomes(app)
        stages = outcomes.last_attempts(job)
        self.stages_left_out = max(0, len(stages) - _MOST_STAGES)
        stages = stages[self.stages_left_out :]
        self.cards: dict[int, Card] = {}
        bottoms: dict[int, int] = {}  # by column
        for stage, column in zip(stages, _columns(stages), strict=True):
            status = outcomes.of_stage(stage, job)
            card = self.cards[stage.id] = self._card(app, stage, status, column, bottoms.get(column, 0))
            bottoms[column] = card.y + card.height + _GAP_Y
        self.has_cached_rdd = any(rdd.level for card in self.cards.values() for rdd in card.rdds)
        self.width = max((card.x for card in self.cards.values()), default=0) + self.card_width
        self.height = max(bottoms.values(), default=_GAP_Y) - _GAP_Y
        self.edges = [
            self._edge(self.cards[parent_id], card)
            for card in self.cards.values()
            for parent_id in card.stage.parent_ids
            if parent_id in self.cards
        ]

    @staticmethod
    def label(rdd: Rdd) -> str:
        """The name that the user gave it, or else the operations that made it."""
        if rdd.level and not rdd.name.endswith("RDD"):
            return rdd.name
        steps = dict.fromkeys(site.partition(" ")[0] for _, site in rdd.steps)
        return " → ".join(steps) or rdd.scope or rdd.name

    def _card(self, app: Application, stage: Stage, status: StageOutcome, column: int, y: int) -> Card:
        rdds = [app.rdds[rdd_id] for rdd_id in stage.rdd_ids if rdd_id in app.rdds]
        worth_showing = sorted(rdds, key=lambda rdd: (rdd.level is None, -rdd.id))[:_MOST_RDDS]
        left_out = len(rdds) - len(worth_showing)
        height = self.head + self.row * (len(worth_showing) + bool(left_out)) + _FOOT
        x = column * (self.card_width + _GAP_X)
        return Card(stage, status, sorted(worth_showing, key=lambda rdd: rdd.id), left_out, x, y, height)

    def _edge(self, parent: Card, child: Card) -> Edge:
        start_x, start_y, end_y = parent.x + self.card_width, parent.y + self.head // 2, child.y + self.head // 2
        bend = child.x - _GAP_X // 2
        curve = f"H{child.x - _GAP_X + 8}C{bend} {start_y} {bend} {end_y} {child.x - 8} {end_y}"
        return Edge(f"M{start_x} {start_y}{curve}m-1 -4l7 4l-7 4z", parent)


def _columns(stages: list[Stage]) -> list[int]:
    """As far right as its readers allow, which keeps edges short. A parent's id is lower than its readers'."""
    from_right = {stage.id: 0 for stage in stages}
    for stage in reversed(stages):
        for parent_id in stage.parent_ids:
            if parent_id in from_right:
                from_right[parent_id] = max(from_right[parent_id], from_right[stage.id] + 1)
    return [max(from_right.values()) - from_right[stage.id] for stage in stages]
