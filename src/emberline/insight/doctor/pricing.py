"""Prices advice by replaying the run under the settings advised."""

from __future__ import annotations

import contextlib

from emberline.errors import EmberlineError
from emberline.insight.doctor.report import Finding
from emberline.insight.records import Application

_MAX_REPLAYED_TASKS = 100_000  # over all replays, so that pricing never dominates the doctor's own time
# A replay has no failure, spill or garbage in it, so it cannot show what curing those would save.
_REPLAYABLE = ("locality-wait", "poor-locality", "slow-host", "straggler", "too-few-tasks", "tiny-tasks")


def price_advice(app: Application, findings: list[Finding]) -> None:
    """Give a prediction to each finding whose fix a replay can model, the costliest first."""
    advised = [finding for finding in findings if finding.settings and finding.id in _REPLAYABLE]
    if not advised:
        return
    from emberline.insight.whatif import WhatIf, can_model

    replays = _MAX_REPLAYED_TASKS // max(1, len(app.tasks)) - 1  # one goes on the unchanged run
    priced = [finding for finding in advised if all(map(can_model, finding.settings))][: max(0, replays)]
    if not priced:
        return
    with contextlib.suppress(EmberlineError):  # a log that cannot be replayed can still be diagnosed
        what_if = WhatIf(app)
        for finding in priced:
            prediction = what_if.predict(finding.settings)
            finding.prediction = prediction.sentence() if prediction.is_trustworthy else None
