"""Says on the driver how much of a run a task would compile. It translates the functions, and runs none of them."""

from __future__ import annotations

from typing import Any

from emberline.frontend import SourceText
from emberline.fusion.choose import Choice
from emberline.fusion.native.prefix import longest_prefix
from emberline.fusion.plan import StagePlan
from emberline.records.batch import Batch, build_structs
from emberline.records.convert import filler, sampled_type, typed
from emberline.records.types import ListType, Never, Nullable, StructType, Type


def forecast(plan: StagePlan, records: Batch | None, source_text: SourceText) -> tuple[Batch | None, Choice]:
    """`records` are like its input, if that is known. It gives one that is like its output."""
    if not records:
        return None, Choice("native", "its functions are compiled if they can be for the records that turn up")
    prefix, blocker = longest_prefix(plan, records, (sampled_type(records), Never), source_text)
    if prefix is None:
        return None, Choice("inlined", "the ops cannot be compiled", blocker)
    choice = Choice("native", f"{prefix.extent(plan)} can be compiled, once the work left is worth it", blocker)
    return None if prefix.rest else _specimen(prefix.version.output_type), choice


def _specimen(type_: Type) -> Batch | None:
    return None if type_ is Never else typed([_example(type_)], type_)


def _example(type_: Type) -> Any:
    """As `filler`, but with an item in each list, since an empty one has no type."""
    if isinstance(type_, ListType) and type_.item is not Never:
        return type_.kind([_example(type_.item)])
    if isinstance(type_, StructType):
        return next(build_structs(type_.kind, type_.names, iter([tuple(map(_example, type_.fields))])))
    return _example(type_.item) if isinstance(type_, Nullable) else filler(type_)
