"""Replays a recorded run through the real scheduler, under other settings."""

from emberline.insight.whatif.changes import can_model
from emberline.insight.whatif.prediction import Prediction, WhatIf

__all__ = ["Prediction", "WhatIf", "can_model"]
