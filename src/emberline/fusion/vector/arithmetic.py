"""A `Transform` for ops that are arithmetic alone, and a `Reduce` for sinks that only add integers."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
from typing import cast

from emberline.events.values import Execution
from emberline.fusion.engines import Input, Reduce, Transform
from emberline.fusion.inline.bodies import SourceText, template_of
from emberline.fusion.plan import Sink, StagePlan, describe
from emberline.fusion.sinks import Combine, Fold, State
from emberline.fusion.steps import RECORDWISE, Step
from emberline.fusion.vector.keys import load
from emberline.fusion.vector.screening import Refused, summarise
from emberline.records.batch import Batch, Numbers, Objects, concatenate
from emberline.records.shapes import types_of
from emberline.records.tuples import columns_of, fields_of, is_typed

_WORTH_CONVERTING = 3  # operations
_WORTH_A_BATCH = 1024
_MOST_KEYS_PER_RECORD = 0.5


def transform_for(plan: StagePlan, source_text: SourceText) -> Transform:
    """Raises `Refused`, with the op that is in the way, if no batch could be evaluated."""
    operations, reads_outer_names = 0, False
    for op in plan.ops:
        try:
            if not isinstance(op, RECORDWISE):
                raise Refused
            if hasattr(op, "function"):
                summary = summarise(op.function, source_text)
                operations += summary.operations
                reads_outer_names |= summary.reads_outer_names
        except Refused:
            raise Refused(describe(op)) from None
    # A sink's loop has to make an object of each number after all, unless they are added up first.
    least = 2 if plan.sink.runs_user_code and not _adds(plan.sink, source_text) else int(plan.sink.reduction != "sum")
    if operations < least:
        raise Refused
    for function in plan.sink.functions if reads_outer_names else ():
        summarise(function, source_text)  # it must not rebind one of those names between two records
    return partial(_evaluate, plan, source_text, operations >= _WORTH_CONVERTING)


def reduce_for(sink: Sink, source_text: SourceText) -> Reduce | None:
    return presum if sink.reduction == "sum" or _adds(sink, source_text) else None


def presum(
    batches: Iterator[Batch], state: State | None, pause: Callable[[], None] | None, execution: Execution
) -> Iterator[Batch]:
    """Shorter batches with the same effect, for as long as that is exact and pays."""
    for batch in batches:
        shorter = _summed(batch, state) if is_typed(batch) and type(fields_of(batch)[-1]) is Numbers else None
        yield shorter or batch
        if shorter is None:
            yield from batches


def _evaluate(
    plan: StagePlan,
    source_text: SourceText,
    convert: bool,
    batches: Input,
    python: Callable[[Batch], Iterator[Batch]],
    execution: Execution,
) -> Iterator[Batch]:
    evaluator, held = None, list[Batch]()
    for batch in batches:
        try:
            numeric = (_holds_numbers(field, convert) for field in fields_of(batch))
            if not (any(numeric) and load()):
                raise Refused
            from emberline.fusion.vector.evaluate import Evaluator

            evaluator = evaluator or Evaluator(cast("tuple[Step, ...]", plan.ops), source_text, convert)
            held += filter(None, [evaluator.run(batch, plan.sink.reduction == "count")])
        except Refused:  # the next batch is likely to be no different
            batches.give_back(batch)
            break
        # A filter may leave only a few records of each batch, and every later reader would pay for each.
        if sum(map(len, held)) >= _WORTH_A_BATCH:
            yield concatenate(held)
            held = []
    if held:
        yield concatenate(held)


def _holds_numbers(field: Batch, convert: bool) -> bool:
    return type(field) is Numbers or (convert and type(field) is Objects and type(field[0]) in (int, float))


def _adds(sink: Sink, source_text: SourceText) -> bool:
    """Whether all that the sink does with its values is `a + b`."""
    if sink.reduction in ("fold", "combine") and len(sink.functions) == 1:
        template = template_of(sink.functions[0], source_text)
        match template and template.only_expression:
            case ast.BinOp(ast.Name(a), ast.Add(), ast.Name(b)):
                return template is not None and template.positional in ([a, b], [b, a])
    return False


def _summed(batch: Batch, state: State | None) -> Batch | None:
    if not load():
        return None
    from emberline.fusion.vector.ordering import sums_by_key
    from emberline.fusion.vector.vectors import summable

    # A float that is there already would be rounded at each addition.
    if isinstance(state, Combine):
        columns = columns_of(batch)
        most = int(_MOST_KEYS_PER_RECORD * len(batch))
        sums = sums_by_key(columns[0], columns[1], most) if len(columns) == 2 else None
        olds = list(map(state.table.get, columns_of(sums)[0], repeat(0))) if sums else []
        return sums if types_of(olds) == {int} else None
    vector = summable(batch)
    if vector is None or (isinstance(state, Fold) and not state.empty and type(state.value) is not int):
        return None
    return Objects([int(vector.sum())])
