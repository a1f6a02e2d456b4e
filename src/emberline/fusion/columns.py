"""Work on whole columns that involves none of the user's code: when kernels pay for it, and the ops that need none."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING

from emberline.compiler.context import spare_work
from emberline.events.values import Execution
from emberline.fusion.engines import Input, Part, Transform
from emberline.fusion.native.payoff import why_unavailable
from emberline.fusion.plan import StagePlan
from emberline.fusion.savings import Work
from emberline.fusion.steps import AsText, FirstTwo, Item, Pair, Step
from emberline.records.batch import Batch, Structs
from emberline.records.tuples import columns_of

if TYPE_CHECKING:
    from emberline.compiler.library import Library

PICKS = (Item, Pair, FirstTwo, AsText)

_MOST_TASKS_AHEAD = 4
_SIGN_OF_MUCH_MORE = 1 << 13
"""Only a kernel makes so long a batch."""
_SIGN_FROM_A_SOURCE = 1 << 10
"""With no op to drop any, the sink gets all that the source has."""
_BYTES_PER_RECORD = 64
_CALLS_S = 5e-5  # about what Python takes to give one batch to kernels
_LIBRARIES_PER_KERNEL = 2
"""A library takes as long to compile as a user's kernel, but the executors of a host share them out."""
_saved: defaultdict[str, float] = defaultdict(float)
"""For each set of libraries, the seconds that they would have saved this process."""
_in_use: set[str] = set()


def kernels_pay(plan: StagePlan, is_worth: Callable[[float], bool], records: int, work: Work) -> bool:
    """Until the books show that compiling pays, it books the records. Many at once are taken as a sign of more."""
    source, seconds = plan.source, records * work.saved_s
    if not (missing := [name for name in work.libraries.split() if not _is_at_hand(name)]):
        return seconds > _CALLS_S or is_worth(0.0)
    _saved[work.libraries] += seconds
    ahead = 0.0
    if records >= (_SIGN_OF_MUCH_MORE if plan.ops else _SIGN_FROM_A_SOURCE):
        size, stage = (source.records, source.stage_records) if source.records else (source.bytes, source.stage_bytes)
        tasks = min(max((stage or 0) / (size or 1) / 2, 1), _MOST_TASKS_AHEAD)
        ahead = tasks * max(records, source.records or (source.bytes or 0) // _BYTES_PER_RECORD) - records
    saved = _saved[work.libraries] + ahead * work.saved_s
    share = _LIBRARIES_PER_KERNEL / len(missing) if "llvmlite" in sys.modules else 1
    if not is_worth(saved * share) or why_unavailable():
        return False
    expect(work)
    _in_use.update(missing)
    return True


def _is_at_hand(name: str) -> bool:
    is_loaded = "emberline.compiler.backend.llvm" in sys.modules and not why_unavailable()
    if name not in _in_use and is_loaded and _library(name).is_compiled():
        _in_use.add(name)
    return name in _in_use


@cache
def expect(work: Work) -> None:
    """Lets this process compile the work's libraries, if ever it would otherwise wait."""
    spare_work.extend([partial(_compile, name) for name in work.libraries.split()])


def _compile(name: str) -> None:
    _library(name).entry()
    _in_use.add(name)


def _library(name: str) -> Library:
    library: Library = import_module(f"emberline.compiler.kernels.{name}").library
    return library


def pick(steps: Sequence[Step], otherwise: Transform, batches: Input, execution: Execution) -> Iterator[Part]:
    """The `Transform` for steps that are all `PICKS`, for as long as the batches have the columns that they want."""
    execution.engine, execution.reason = "columns", "the ops only pick columns"
    for batch in batches:
        if (picked := _picked(steps, batch)) is None:
            batches.give_back(batch)
            yield from otherwise(batches, execution)
            return
        yield Part((), picked)


def _picked(steps: Sequence[Step], batch: Batch) -> Batch | None:
    for step in steps:
        columns = columns_of(batch)
        if isinstance(step, Item) and step.index < len(columns):
            batch = columns[step.index]
        elif (isinstance(step, Pair) and len(columns) == 2) or (isinstance(step, FirstTwo) and len(columns) >= 2):
            batch = Structs(columns[:2])
        elif not (isinstance(step, AsText) and batch.type in (str, bytes)):
            return None
    return batch
