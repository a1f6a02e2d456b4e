"""The one place that decides how a run of ops executes. No other code calls work small, or looks for a library."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from emberline.config.execution import COMPILE
from emberline.config.setting import Settings
from emberline.events.values import Execution
from emberline.fusion.engines import KernelsPay, Reduce, Transform
from emberline.fusion.plan import Source, StagePlan

_SMALL_RECORDS = 1024
_SMALL_BYTES = 8 << 10
_KERNEL_S = 0.1  # about what it takes to compile one
_LOADING_S = 0.2  # and to import the compiler
_LEAST_POOL_BYTES = 192 << 20  # The compiler takes about 90 MB, which have to fit beside the pool.


class Options(NamedTuple):
    partition: int
    inline: bool
    source_text: Callable[[str], str | None]
    """Gives the text of the file that a function's `co_filename` names."""
    settings: Settings | None = None
    executions: list[Execution] | None = None
    """Where each run says how it executed."""
    pool_bytes: int = sys.maxsize


class Choice(NamedTuple):
    """`engine` is "calls", "inlined" or "native". Unless it is "calls", the Python loop inlines what it can."""

    engine: str
    reason: str
    blocker: str = ""
    """The user's line that rules out a quicker engine."""
    transform: Transform | None = None
    reduce: Reduce | None = None
    """Only with a `transform`, or with no ops."""
    columns: KernelsPay | None = None

    @property
    def is_small(self) -> bool:
        return self is _SMALL


_SMALL = Choice("calls", "the partition is small")


def choose(plan: StagePlan, options: Options) -> Choice:
    """`plan` is one of a stage's `runs`. Nothing heavy is imported or compiled until the choice is used."""
    source = plan.source
    mode = options.settings[COMPILE] if options.settings else "never"
    if _is_small(source) and mode != "always":
        return _SMALL
    is_cramped = mode == "auto" and options.pool_bytes < _LEAST_POOL_BYTES
    from emberline.fusion.columns import PICKS, kernels_pay, pick

    is_worth = (lambda _: True) if mode == "always" else _is_worth_compiling
    columns = None if mode == "never" or is_cramped else partial(kernels_pay, plan, is_worth)
    if not options.inline:
        return Choice("calls", "spark.emberline.inline is false", columns=columns)
    if _is_traced():
        return Choice("calls", "a debugger, profiler or coverage tool expects to see each call", columns=columns)
    if mode == "never":
        return Choice("inlined", "spark.emberline.compile is never", columns=columns)
    if is_cramped:
        return Choice("inlined", "spark.executor.memory leaves no room for the compiler")
    if not source.batched:
        return Choice("inlined", "the records come one by one from an iterator", columns=columns)
    from emberline.fusion.native.effects import is_harmless
    from emberline.fusion.native.reduce import reduce
    from emberline.fusion.native.transform import transform

    arguments = plan, options.source_text, is_worth
    ops: Transform | None = partial(transform, *arguments) if plan.ops else None
    if ops and all(isinstance(op, PICKS) for op in plan.ops):
        ops = partial(pick, plan.steps, ops)
    folds = plan.sink.reduction in ("fold", "combine") and is_harmless(plan.sink)
    if not ops and not folds:
        return Choice("inlined", "there is no function to compile", columns=columns)
    reason = "its functions are compiled once the work left is worth it"
    return Choice("native", reason, "", ops, partial(reduce, *arguments) if folds else None, columns)


def _is_worth_compiling(python_seconds: float) -> bool:
    return python_seconds > _KERNEL_S + (0 if "llvmlite" in sys.modules else _LOADING_S)


def _is_small(source: Source) -> bool:
    """Whether writing a loop with its functions inlined would cost more than it saves."""
    if source.records is not None:
        return source.records <= _SMALL_RECORDS
    return source.bytes is not None and source.bytes <= _SMALL_BYTES


def _is_traced() -> bool:
    if sys.version_info >= (3, 12) and any(map(sys.monitoring.get_tool, range(6))):
        return True
    return sys.gettrace() is not None or sys.getprofile() is not None
