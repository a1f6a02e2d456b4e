"""A run's ops as a kernel: Python does the first records, and the kernel takes over once that is seen to pay."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from time import thread_time
from typing import Any

from emberline.events.values import Execution
from emberline.frontend import SourceText
from emberline.fusion.engines import Input, Part
from emberline.fusion.native.payoff import Account, why_unavailable
from emberline.fusion.piecewise import can_cut_after
from emberline.fusion.plan import StagePlan
from emberline.fusion.steps import Map
from emberline.records.types import Never, Type, common_type, type_of

_TRIAL_RECORDS = (8, 120)
_LONGEST_TRIAL_S = 0.05
_TYPED_OUTPUTS = 32
_SINK_S_PER_RECORD = 1e-7
"""About what a sink saves by getting columns in place of objects."""


def transform(
    plan: StagePlan, source_text: SourceText, is_worth: Callable[[float], bool], batches: Input, execution: Execution
) -> Iterator[Part]:
    account = Account([op.function for op in plan.ops if hasattr(op, "function")], plan.source, is_worth)
    execution.engine, execution.reason = "inlined", "there is too little work for compiling to pay"
    if not account.pays():
        yield from _trial(plan, batches, account)
    if not account.pays():
        return
    if problem := why_unavailable():
        execution.reason = problem
        return
    from emberline.fusion.native.steps import CompiledSteps

    yield from CompiledSteps(plan, source_text, execution, account).run(batches)


def _trial(plan: StagePlan, batches: Input, account: Account) -> Iterator[Part]:
    """Times the Python loop on a few records, and notes the type of its outputs. The first few only warm it up."""
    observer = _Observer()
    steps = (*plan.steps, Map(observer))
    for count in _TRIAL_RECORDS:
        if (sample := batches.take(count)) is None:
            return
        if not can_cut_after(plan.steps, sample):
            batches.give_back(sample)
            return
        started, before = thread_time() - observer.seconds, observer.count
        yield Part(steps, sample, is_short=True)
        seconds = thread_time() - observer.seconds - started + (observer.count - before) * _SINK_S_PER_RECORD
        if count == _TRIAL_RECORDS[-1] or seconds > _LONGEST_TRIAL_S:
            account.project(seconds, sample)
            account.note_output(observer.type)
            return


class _Observer:
    def __init__(self) -> None:
        self.count, self.seconds = 0, 0.0
        self.type: Type = Never

    def __call__(self, record: Any) -> Any:
        self.count += 1
        if self.count <= _TYPED_OUTPUTS:
            started = thread_time()
            self.type = common_type([self.type, type_of(record)])
            self.seconds += thread_time() - started
        return record
