"""Compiles as many of a run's ops as can be, from the first on, where the code after them cannot tell."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from emberline.compiler.kernel import Fixed, Given, Output, Rows, Shape, Version
from emberline.compiler.kernels import steps as kernels
from emberline.compiler.primitives.iteration import Range
from emberline.compiler.primitives.records import Lines
from emberline.compiler.types import OUTER, Container, walk
from emberline.compiler.values import Refused
from emberline.frontend import SourceText
from emberline.fusion import steps
from emberline.fusion.native.effects import is_harmless, keep_to_themselves
from emberline.fusion.plan import StagePlan
from emberline.fusion.steps import Step
from emberline.records.batch import Batch, Numbers
from emberline.records.lines import TextLines
from emberline.records.types import Never, StructType, Type, is_mutable

_GENERATORS: dict[object, Any] = {
    steps.Map: kernels.mapped,
    steps.Filter: kernels.filtered,
    steps.FlatMap: kernels.flattened,
    steps.Piecewise: kernels.piecewise,
    steps.MapValues: kernels.with_mapped_value,
    steps.FlatMapValues: kernels.with_each_value,
    steps.KeyBy: kernels.keyed,
    steps.Item(0): kernels.first,
    steps.Item(1): kernels.second,
    steps.Pair: kernels.as_pair,
    steps.FirstTwo: kernels.first_two,
    steps.AsText: kernels.as_text,
    steps.CrossValues: kernels.crossed,
}
_FANNING_OUT = (steps.FlatMap, steps.Piecewise, steps.FlatMapValues, steps.CrossValues)
_SAMPLES = 64


class Prefix(NamedTuple):
    version: Version
    functions: list[Any]
    shape: Shape
    rest: tuple[Step, ...]
    """The ops that stay in Python."""
    runs_ahead: bool
    """Whether Python too may do a record before the sink has seen those before it."""
    only_counts: bool

    def extent(self, plan: StagePlan) -> str:
        total = len(plan.ops)
        return f"the first {total - len(self.rest)} of {total} ops" if self.rest else "the ops"


def longest_prefix(
    plan: StagePlan,
    batch: Batch,
    types: tuple[Type, Type],
    source_text: SourceText,
    renew: bool = False,
    prepare: Callable[[Prefix], object] = bool,
) -> tuple[Prefix | None, str]:
    """And what is in the way of the rest. `prepare` may refuse one too.

    `types` are those of the input, and of what Python has made of such records.
    """
    count, blocker = len(plan.ops), ""
    while count:
        try:
            prepare(prefix := _translate(plan, count, batch, types, source_text, renew))
            return prefix, blocker
        except Refused as refusal:
            blocker = blocker or refusal.report()
            count = min(count - 1, refusal.step) if refusal.step >= 0 else count - 1
            while count and not hasattr(plan.ops[count - 1], "function"):
                count -= 1
    return None, blocker


def _translate(
    plan: StagePlan, count: int, batch: Batch, types: tuple[Type, Type], source_text: SourceText, renew: bool
) -> Prefix:
    ops, rest, shape = plan.steps[:count], plan.steps[count:], shape_of(batch, types[0])
    generators, functions = list(map(_generator, ops)), [getattr(op, "function", None) for op in ops]
    if only_counts := not rest and plan.sink.reduction == "count":
        generators, functions = [*generators, kernels.counted], [*functions, None]
    shapes = Fixed(tuple(generators)), Given(), shape, Output(Never if rest or only_counts else types[1])
    version = kernels.transform.version(shapes, functions, source_text, lambda: _samples(batch), renew)
    return Prefix(version, functions, shape, rest, _check_neighbours(version, plan, count), only_counts)


def shape_of(batch: Batch, type_: Type) -> Shape:
    if isinstance(batch, TextLines) and batch.delimiter is None and type_ is str:
        return Lines
    return Range if isinstance(batch, Numbers) and isinstance(batch.values, range) and type_ is int else Rows(type_)


def _generator(op: Step) -> Any:
    if (generator := _GENERATORS.get(op if isinstance(op, steps.Item) else type(op))) is None:
        raise Refused(type(op).__name__)
    return generator


def _samples(batch: Batch) -> list[Any]:
    return list(batch.split_at(_SAMPLES)[0])


def _check_neighbours(version: Version, plan: StagePlan, count: int) -> bool:
    """A kernel runs ahead of the Python code after it, and gives it copies. Gives `Prefix.runs_ahead`."""
    ops, rest = plan.steps[:count], plan.steps[count:]
    later = [op.function for op in rest if hasattr(op, "function")]
    is_quiet = is_harmless(plan.sink) and keep_to_themselves(later)
    if any(isinstance(op, steps.Piecewise) and op.can_cut_after for op in rest):
        raise Refused("rows of CSV that may go on in the next line")
    if version.effects and not (is_quiet and plan.sink.takes_all):
        raise Refused(
            "an accumulator or random numbers, where the code after these ops could tell how far they have got"
        )
    if not is_quiet and version.has_changeable_inputs():
        raise Refused("a value from outside that the code after these ops could change")
    if (later or plan.sink.runs_user_code) and _may_share(version, ops):
        raise Refused("records that may share a list or dict, which the code after these ops could change")
    is_costly = any(isinstance(part, Container) for part in walk(version.output))
    if rest and is_costly and not isinstance(ops[-1], steps.Filter):
        raise Refused("lists that Python makes as quickly by itself")
    return not rest and is_quiet and plan.sink.takes_all and not _may_share(version, ops)


def _may_share(version: Version, ops: Sequence[Step]) -> bool:
    """Whether two parts of the output could be one object in Python."""
    mutable = [part for part in walk(version.output) if _is_mutable(part)]
    is_repeated = max(Counter(mutable).values(), default=0) > 1
    is_outer = any(OUTER in getattr(part, "sites", ()) for part in mutable)
    return is_repeated or is_outer or (bool(mutable) and any(isinstance(op, _FANNING_OUT) for op in ops))


def _is_mutable(part: Any) -> bool:
    if isinstance(part, Container):
        return part.kind is not tuple
    return isinstance(part, StructType) and is_mutable(StructType((), part.kind))
