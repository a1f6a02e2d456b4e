"""Drives the kernel of a run's ops: it works until a record that it cannot do, and Python does that one."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from time import perf_counter

from emberline.compiler import ir
from emberline.compiler.columns import BatchBuilder
from emberline.compiler.context import Context, meanwhile
from emberline.compiler.inputs import Inputs
from emberline.compiler.kernel import Call, Rows
from emberline.compiler.values import Refused
from emberline.events.values import Execution
from emberline.frontend import SourceText
from emberline.fusion.engines import Input, Part
from emberline.fusion.native.payoff import Account
from emberline.fusion.native.prefix import Prefix, longest_prefix, shape_of
from emberline.fusion.piecewise import can_cut_after, python_loop
from emberline.fusion.plan import StagePlan
from emberline.fusion.segment import Segment
from emberline.records.batch import Batch
from emberline.records.convert import Misfit, sampled_type, typed
from emberline.records.lines import TextLines
from emberline.records.types import Never, StructType, Type, common_type, type_of

_ROWS = 1 << 15
_MOST_ROWS = 1 << 21
_MOST_APPENDED = 256
_MOST_VERSIONS = 3
_PATIENCE = 32
_DONE_PER_HAND_BACK = 10
"""With fewer records done for each that is handed back, Python alone is as quick."""


class CompiledSteps:
    def __init__(self, plan: StagePlan, source_text: SourceText, execution: Execution, account: Account) -> None:
        self._plan, self._source_text, self._execution, self._account = plan, source_text, execution, account
        self._python = python_loop(plan.steps, lambda _: False, source_text)
        self._types: tuple[Type, Type] = Never, account.output_type()
        """Of the input, and of what Python has made of it."""
        self._versions = 0
        self._is_other_shape = False

    def run(self, batches: Input) -> Iterator[Part]:
        while (first := batches.peek()) is not None and self._start(first):
            types = self._types
            yield from self._run_version(batches)
            yield from self._flush()
            if self._given_up:
                self._execution.reason = f"the ops were compiled, until {self._given_up}"
                return
            if batches.peek() is not None and not self._could_improve(types):
                self._execution.reason = "the ops were compiled, until too many records were handed back"
                return

    def _start(self, batch: Batch) -> bool:
        execution, started = self._execution, perf_counter()
        self._types = common_type([self._types[0], sampled_type(batch)]), self._types[1]
        self._versions += 1
        renew = self._versions > 1
        prefix, blocker = longest_prefix(self._plan, batch, self._types, self._source_text, renew, self._link)
        execution.blocker = blocker
        execution.compile_s += perf_counter() - started
        if prefix is None:
            execution.reason = "the ops cannot be compiled"
            return False
        why = "spark.emberline.compile is always" if self._account.is_forced() else "the work left is worth it"
        execution.engine, execution.reason = "native", f"{prefix.extent(self._plan)} can be compiled, and {why}"
        self._prefix: Prefix = prefix
        self._output = BatchBuilder(prefix.version.output_type, _ROWS)
        self._handed_back, self._given_up, self._compiled_for = 0, "", self._types
        self._is_other_shape = False
        return True

    def _link(self, prefix: Prefix) -> None:
        with meanwhile(partial(self._compile_for_sink, prefix)):
            self._call = Call(prefix.version)
        self._inputs = Inputs(self._call, prefix.functions)

    def _compile_for_sink(self, prefix: Prefix) -> None:
        pairs = prefix.version.output_type
        if (
            self._plan.sink.reduction == "combine"
            and not prefix.rest
            and isinstance(pairs, StructType)
            and pairs.fields
        ):
            from emberline.compiler.kernels.keys import KeyTable

            with suppress(Refused):
                KeyTable(pairs.fields[0])

    def _run_version(self, batches: Input) -> Iterator[Part]:
        for whole in batches:
            batch, fits = self._first_part(whole, batches)
            if not fits and not self._can_hand_back(batch):
                batches.give_back(batch)
            elif not fits:
                self._types = common_type([self._types[0], sampled_type(batch)]), self._types[1]
                yield from self._hand_back(batch)
            elif (position := (yield from self._run_batch(batch))) is not None:
                batches.give_back(
                    TextLines(batch.data[position:]) if isinstance(batch, TextLines) else batch[position:]
                )
            if self._must_stop():
                return
            if not self._prefix.runs_ahead:
                yield from self._flush()

    def _first_part(self, batch: Batch, batches: Input) -> tuple[Batch, bool]:
        """Some records of the kernel's type, or else one that is not. The others are given back."""
        shape = self._prefix.shape
        if not isinstance(shape, Rows):
            if shape_of(batch, self._compiled_for[0]) is shape:
                return batch, True
            batches.give_back(batch[1:])
            self._is_other_shape = True
            return batch[:1], False
        while True:
            try:
                return typed(batch, shape.type), True
            except Misfit:
                if len(batch) == 1:
                    return batch, False
            batches.give_back(batch[len(batch) // 2 :])
            batch = batch[: len(batch) // 2]

    def _run_batch(self, batch: Batch) -> Generator[Part, None, int | None]:
        """Gives its position in the batch, if it stops before the end."""
        call, output, position, records = self._call, self._output, 0, 0
        call.bind(batch, output)
        while True:
            before = call.words[Context.DONE]
            status = call.run(position, output.rows)
            position, output.rows, done = call.position, call.rows, call.words[Context.DONE] - before
            self._execution.compiled += done
            records += done
            if status == ir.OK:
                if isinstance(batch, TextLines):
                    batch.length = records
                return None
            if status == ir.FULL and output.rows:
                yield from self._flush()
            elif status == ir.FULL and output.capacity < _MOST_ROWS:
                output.grow(8)
                call.bind(None, output)
            else:
                record, after = _record_at(batch, position)
                if not self._can_hand_back(record):
                    return position
                position, records = after, records + 1
                yield from self._hand_back(record)
                if self._must_stop():
                    return position

    def _can_hand_back(self, record: Batch) -> bool:
        if not can_cut_after(self._plan.steps, record):
            self._given_up = "a row of CSV went on in the next line"
        return not self._given_up

    def _hand_back(self, record: Batch) -> Iterator[Part]:
        self._handed_back += 1
        self._execution.handed_back += 1
        if self._prefix.runs_ahead:
            try:
                yield from self._add_from_python(record)
            except Exception:  # The sink must see all that came before.
                yield from self._flush()
                raise
        else:
            yield from self._flush()
            yield Part(self._plan.steps, record, is_short=True)
        if self._inputs.have_changed():
            self._given_up = "a value that they read changed"

    def _add_from_python(self, record: Batch) -> Iterator[Part]:
        """Into the kernel's own output where they fit, so that odd records do not cut the batches short."""
        outputs = self._python.stream(record)
        for output in islice(outputs, _MOST_APPENDED):
            if not self._output.append(None if self._prefix.only_counts else output):
                self._types = self._types[0], common_type([self._types[1], type_of(output)])
                outputs = chain([output], outputs)
                break
        for output in outputs:
            yield from self._flush()
            for batch in Segment((), lambda _: False, self._source_text).batches(chain([output], outputs)):
                yield Part((), batch)

    def _must_stop(self) -> bool:
        done = self._call.words[Context.DONE]
        if self._given_up or self._handed_back < _PATIENCE or done >= _DONE_PER_HAND_BACK * self._handed_back:
            return bool(self._given_up)
        return not self._account.is_forced() or self._could_improve(self._compiled_for)

    def _could_improve(self, types: tuple[Type, Type]) -> bool:
        return self._versions < _MOST_VERSIONS and (self._types != types or self._is_other_shape)

    def _flush(self) -> Iterator[Part]:
        if self._output.rows:
            yield Part(self._prefix.rest, self._output.finish())


def _record_at(batch: Batch, position: int) -> tuple[Batch, int]:
    """And the position of the next."""
    if isinstance(batch, TextLines):
        return batch.line_at(position)
    return batch.slice(position, position + 1), position + 1
