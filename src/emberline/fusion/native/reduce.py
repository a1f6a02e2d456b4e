"""A fold, or a combine by key, as a kernel. Python folds until that is seen to pay, and whenever the kernel cannot."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from time import perf_counter, thread_time

from emberline.events.values import Execution
from emberline.frontend import SourceText
from emberline.fusion.engines import Input
from emberline.fusion.native.payoff import Account, why_unavailable
from emberline.fusion.plan import StagePlan
from emberline.fusion.sinks import Combine, Fold, functions_of
from emberline.records.batch import Batch

_FIRST_RECORDS = 32
_TRIAL_RECORDS = 1024
_SIGN_OF_MUCH_MORE = 1 << 12
"""A kernel that has made so long a batch has found the stage large."""
_RECORDS_PER_ENTRY = 16
"""How long Python goes on after a hand-back, to make up for moving the entries to and fro."""
_MOST_STARTS = 4


def reduce(
    plan: StagePlan,
    source_text: SourceText,
    is_worth: Callable[[float], bool],
    batches: Input,
    state: Fold | Combine,
    pause: Callable[[], None] | None,
    python: Callable[[Iterable[Batch]], None],
    execution: Execution,
) -> None:
    account, is_alone = Account(functions_of(state), plan.source, is_worth), not plan.ops
    if is_alone:
        execution.engine, execution.reason = "inlined", "there is too little work for compiling to pay"
    python(_some(batches, 1 if account.is_forced() else _FIRST_RECORDS))
    python(_until_it_pays(batches, account, is_alone))
    for _ in range(_MOST_STARTS):
        if (first := batches.peek()) is None or why_unavailable():
            break
        from emberline.compiler.values import Refused
        from emberline.fusion.native.states import NativeStates

        started = perf_counter()
        try:
            states = NativeStates(state, first, source_text)
        except Refused as refusal:
            execution.blocker = execution.blocker or refusal.report()
            execution.reason = "the function cannot be compiled" if is_alone else execution.reason
            break
        finally:
            execution.compile_s += perf_counter() - started
        done, is_whole = states.fold(batches, pause)
        if is_alone:
            execution.engine, execution.reason = "native", "the function can be compiled, and the work left is worth it"
            execution.compiled += done
        if is_whole:
            return
        execution.handed_back += 1
        python(_some(batches, 1 + (_RECORDS_PER_ENTRY * len(state.table) if isinstance(state, Combine) else 0)))
    python(batches)


def _until_it_pays(batches: Input, account: Account, is_alone: bool) -> Iterator[Batch]:
    if is_alone and not account.pays() and (sample := batches.take(_TRIAL_RECORDS)) is not None:
        started = thread_time()
        yield sample
        account.project(thread_time() - started, sample)
    if is_alone:
        yield from () if account.pays() else batches
        return
    while not account.pays() and (batch := batches.peek()) is not None and len(batch) < _SIGN_OF_MUCH_MORE:
        started = thread_time()
        yield next(batches)
        account.spend(thread_time() - started)


def _some(batches: Input, count: int) -> Iterator[Batch]:
    while count > 0 and (batch := batches.take(count)) is not None:
        count -= len(batch)
        yield batch
