"""The one place that decides how a run of ops executes. No other code calls work small, or looks for a library."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

from emberline.config.setting import Settings
from emberline.events.values import Execution
from emberline.fusion.engines import Columns, Reduce, Transform
from emberline.fusion.plan import Source, StagePlan

_SMALL_RECORDS = 1024
_SMALL_BYTES = 8 << 10
_WORTH_NUMPY_RECORDS = 1 << 19  # about as long in the loop as the import takes
_WORTH_NUMPY_BYTES = 2 << 20


class Options(NamedTuple):
    partition: int
    inline: bool
    source_text: Callable[[str], str | None]
    """Gives the text of the file that a function's `co_filename` names."""
    settings: Settings | None = None
    executions: list[Execution] | None = None
    """Where each run says how it executed."""


class Choice(NamedTuple):
    """`engine` is "calls", "inlined" or "numpy". Unless it is "calls", the Python loop inlines what it can."""

    engine: str
    reason: str
    blocker: str = ""
    """The user's line that rules out a quicker engine."""
    transform: Transform | None = None
    reduce: Reduce | None = None
    """Only with a `transform`, or with no ops."""
    columns: Columns | None = None

    @property
    def is_small(self) -> bool:
        return self is _SMALL


_SMALL = Choice("calls", "the partition is small")


def choose(plan: StagePlan, options: Options) -> Choice:
    """`plan` is one of a stage's `runs`. Nothing heavy is imported or compiled until the choice is used."""
    source = plan.source
    if _is_small(source):
        return _SMALL
    columns = None
    if _numpy_pays(source):
        from emberline.fusion.vector.keys import NumpyColumns

        columns = NumpyColumns()
    if not options.inline:
        return Choice("calls", "spark.emberline.inline is false", columns=columns)
    if _is_traced():
        return Choice("calls", "a debugger, profiler or coverage tool expects to see each call", columns=columns)
    if not source.batched:
        return Choice("inlined", "the records come one by one from an iterator", columns=columns)
    if not plan.sink.takes_all:
        return Choice("inlined", "the records are pulled one by one", columns=columns)
    if columns is None:
        return Choice("inlined", "NumPy is missing, or the stage is not known to be worth importing it")
    from emberline.fusion.vector.arithmetic import reduce_for, transform_for
    from emberline.fusion.vector.screening import Refused

    reduce = reduce_for(plan.sink, options.source_text)
    if not plan.ops:
        return Choice("inlined", "there are no ops before the sink", reduce=reduce, columns=columns)
    try:
        transform = transform_for(plan, options.source_text)
    except Refused as refusal:
        return Choice("inlined", "the ops are not arithmetic alone", str(refusal), columns=columns)
    return Choice("numpy", "the ops are arithmetic alone, and the stage is large", "", transform, reduce, columns)


def _is_small(source: Source) -> bool:
    """Whether writing a loop with its functions inlined would cost more than it saves."""
    if source.records is not None:
        return source.records <= _SMALL_RECORDS
    return source.bytes is not None and source.bytes <= _SMALL_BYTES


def _is_traced() -> bool:
    if sys.version_info >= (3, 12) and any(map(sys.monitoring.get_tool, range(6))):
        return True
    return sys.gettrace() is not None or sys.getprofile() is not None


def _numpy_pays(source: Source) -> bool:
    if "numpy" in sys.modules:
        return hasattr(sys.modules["numpy"], "ndarray")
    large = (source.stage_records or 0) > _WORTH_NUMPY_RECORDS or (source.stage_bytes or 0) > _WORTH_NUMPY_BYTES
    return large and _is_installed("numpy")


@cache
def _is_installed(library: str) -> bool:
    return find_spec(library) is not None
